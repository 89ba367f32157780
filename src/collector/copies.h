/*
 * copies.h - what the copies of the collector in one process share.
 *
 * The collector's library is bound to one Lua. So a process with several, such as a host with
 * plug-ins for 5.3 and 5.4, loads a copy for each. All use the structure that the first
 * one was given.
 */
#ifndef LUATOP_COLLECTOR_COPIES_H
#define LUATOP_COLLECTOR_COPIES_H

#include <signal.h>
#include <stdatomic.h>

enum {
    MOST_COPIES = 8
};

struct collector_copies {
    atomic_uint states; /* how many have been numbered */
    /* For the resume signal; see pause.c. */
    atomic_size_t signal_holders; /* groups */
    struct sigaction script_action;
    void (*_Atomic wakers[MOST_COPIES])(void); /* up to the first NULL */
};

#endif
