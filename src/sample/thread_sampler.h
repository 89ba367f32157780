/* thread_sampler.h - a thread that samples one thread of the process, and accounts for its time. */
#ifndef LUATOP_SAMPLE_THREAD_SAMPLER_H
#define LUATOP_SAMPLE_THREAD_SAMPLER_H

#include "os/tasks.h"
#include "sample/batch.h"
#include "sample/sampling.h"

struct thread_sampler {
    struct task task;
    /* The rest is under the sampling's lock. */
    uintptr_t main_thread; /* of the state that ran last */
    uint64_t heap_bytes;   /* of that state, then */
    struct batch batch;    /* the samples that are not in the profile yet */
};

/* Its thread blocks all signals. NULL, with errno, on failure. */
struct thread_sampler *thread_sampler_start(struct sampling *sampling, const struct task *task);

/* Ends and frees it. The caller must not hold the sampling's lock. */
void thread_sampler_finish(struct thread_sampler *thread);

#endif
