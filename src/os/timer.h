/*
 * timer.h - wakes one thread at a series of moments, by a timer on the processor where it sleeps.
 *
 * The following moment is always set as well. The kernel then programs the hardware once for each,
 * not twice, which in a virtual machine is a good part of what a sample costs.
 */
#ifndef LUATOP_OS_TIMER_H
#define LUATOP_OS_TIMER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct alarm {
    int fds[2];
    unsigned turn; /* which of them is set for the following moment */
    uint64_t following_ns;
    int cpu; /* where that was set */
    atomic_bool is_cancelled;
};

/* False, with errno, on failure. Call alarm_close afterwards, whatever the result. */
bool alarm_open(struct alarm *alarm);
void alarm_close(struct alarm *alarm);

/* Sleeps until `due_ns`. False once the alarm is cancelled. */
bool alarm_wait(struct alarm *alarm, uint64_t due_ns, uint64_t following_ns);

/* From any thread. */
void alarm_cancel(struct alarm *alarm);

#endif
