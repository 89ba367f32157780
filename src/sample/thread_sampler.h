/* thread_sampler.h - a thread that samples one thread of the process, and accounts for its time. */
#ifndef LUATOP_SAMPLE_THREAD_SAMPLER_H
#define LUATOP_SAMPLE_THREAD_SAMPLER_H

#include "os/tasks.h"
#include "sample/sampling.h"

struct thread_sampler {
    struct task task;
    /* Under the sampling's lock: the state that ran last, and its heap then. */
    uintptr_t main_thread;
    uint64_t heap_bytes;
};

/* Its thread blocks all signals. NULL, with errno, on failure. */
struct thread_sampler *thread_sampler_start(struct sampling *sampling, const struct task *task);

/* Ends and frees it. The caller must not hold the sampling's lock. */
void thread_sampler_finish(struct thread_sampler *thread);

#endif
