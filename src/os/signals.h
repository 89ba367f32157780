/* signals.h - what signals do by default, and reading them from a descriptor instead. */
#ifndef LUATOP_OS_SIGNALS_H
#define LUATOP_OS_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

struct received_signal {
    int number;
    bool from_terminal; /* a key or a hangup, rather than another process */
};

/* Whether the kernel sends this signal for a faulty instruction, as it does SIGSEGV. */
bool signals_is_fault(int number);

/* Whether a signal could be caught, and with its present action would kill this process. */
bool signals_would_kill_us(int number);

/* Whether another process handles or blocks a signal. */
bool signals_is_expected_by(pid_t pid, int number);

/*
 * Blocks the signals, and returns a descriptor that is readable while one is pending, or -1. A
 * signal such as SIGSEGV is read like the rest if a process sent it. After a real fault,
 * `before_crash` is called and the process dies.
 */
int signals_open(const sigset_t *signals, void (*before_crash)(void));

/* False if none is pending. */
bool signals_read(int fd, struct received_signal *signal);

#endif
