/* thread_sampler.h - a thread that samples one thread of a process, and accounts for its time. */
#ifndef LUATOP_SAMPLE_THREAD_SAMPLER_H
#define LUATOP_SAMPLE_THREAD_SAMPLER_H

#include "os/tasks.h"
#include "sample/batch.h"
#include "sample/gate.h"

struct thread_sampler {
    struct task task;
    struct batch batch; /* the samples that are not in the profile yet; under the sampling's lock */
};

/*
 * Its thread blocks all signals. `is_root` is for the first thread of a process that the user
 * named. NULL, with errno, on failure.
 */
struct thread_sampler *thread_sampler_start(struct state_tracks *states, struct sample_gate *gate,
                                            const struct task *task, bool is_root);

/* Tells its thread to end. */
void thread_sampler_interrupt(struct thread_sampler *thread);

/* The same, and waits for that. The caller must not hold the sampling's lock. */
void thread_sampler_join(struct thread_sampler *thread);

/* The caller of the rest holds the sampling's lock. */

/* Brings the profile up to date. */
void thread_sampler_flush(struct thread_sampler *thread);

/*
 * The same, only if another thread now runs this one's state. A track shows the stack that was
 * flushed last, so such threads must come first.
 */
void thread_sampler_flush_if_handed_over(struct thread_sampler *thread);

/* After thread_sampler_join: flushes for the last time, and frees it. */
void thread_sampler_finish(struct thread_sampler *thread);

#endif
