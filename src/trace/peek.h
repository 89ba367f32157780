/*
 * peek.h - looks into the writer's process while it sends nothing.
 *
 * Three things happen without an event: C code catches an error and runs on, a C function yields to
 * a scheduler in C, or C code takes the hook away. Reading a few words of the script's memory tells
 * them from a slow function. Where the system forbids that, nothing is found.
 */
#ifndef LUATOP_TRACE_PEEK_H
#define LUATOP_TRACE_PEEK_H

#include <sys/types.h>

#include "ring/ring.h"

#define PEEK_WHOLE_THREAD UINT32_MAX

struct peek {
    bool gone; /* the process has ended */
    bool hook_lost;
    uint32_t frames_gone; /* from the top of the running thread; or PEEK_WHOLE_THREAD */
};

/*
 * What has changed since the last record. `pid` is the writer's, or 0. Finds nothing if the ring's
 * head has moved from `head`.
 */
struct peek peek_at_writer(const struct ring *ring, pid_t pid, uint64_t head);

/* The size of the current state's heap now, or else as the writer last reported it. */
uint64_t peek_heap_bytes(const struct ring *ring, pid_t pid);

#endif
