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

struct timer {
    int fds[2];
    unsigned turn; /* which of them is set for the following moment */
    uint64_t following_ns;
    int cpu; /* where that was set */
    atomic_bool is_cancelled;
};

/* False, with errno, on failure. Call timer_close afterwards, whatever the result. */
bool timer_open(struct timer *timer);
void timer_close(struct timer *timer);

/* Sleeps until `due_ns`. False once the alarm is cancelled. */
bool timer_wait(struct timer *timer, uint64_t due_ns, uint64_t following_ns);

/* From any thread. */
void timer_cancel(struct timer *timer);

#endif
