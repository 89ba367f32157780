/* signals.h - signals that are read from a descriptor instead of being handled. */
#ifndef LUATOP_OS_SIGNALS_H
#define LUATOP_OS_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

struct received_signal {
    int number;
    bool from_terminal; /* a key or a hangup, rather than another process */
};

/* A descriptor that is readable while one of these blocked signals is pending, or -1. */
int signals_open(const sigset_t *signals);

/* False if none is pending. */
bool signals_read(int fd, struct received_signal *signal);

#endif
