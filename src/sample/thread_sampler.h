/* thread_sampler.h - a thread of luatop that samples one thread of the process, and accounts for
 * its time. */
#ifndef LUATOP_SAMPLE_THREAD_SAMPLER_H
#define LUATOP_SAMPLE_THREAD_SAMPLER_H

#include "os/tasks.h"
#include "sample/sampling.h"

struct lane {
    struct course *course;
    struct task task;
    pthread_t thread;
    /* Under the course's lock: the state that ran last, and its heap then. */
    uintptr_t main_thread;
    uint64_t heap_bytes;
};

/* Its thread blocks all signals. NULL, with errno, on failure. */
struct lane *lane_start(struct course *course, const struct task *task);

/* Ends and frees it. The caller must not hold the course's lock. */
void lane_finish(struct lane *lane);

#endif
