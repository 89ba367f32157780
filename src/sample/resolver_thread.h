/*
 * resolver_thread.h - finishes each split reading (reading.h) on another processor.
 *
 * Waking the resolver from the sampler would keep the sampled thread stopped for about as long as
 * splitting saves. So the resolver is told when the next reading is due, and its own timer wakes it
 * just after that.
 */
#ifndef LUATOP_SAMPLE_RESOLVER_THREAD_H
#define LUATOP_SAMPLE_RESOLVER_THREAD_H

#include <stdbool.h>
#include <stdint.h>

#include "os/cpus.h"

struct resolver_thread;

/* Its thread blocks all signals, and runs on `cpus`. NULL on failure. */
struct resolver_thread *resolver_thread_start(void (*job)(void *), void *context,
                                              const struct cpus *cpus);

/* Whether the job is yet to be finished. Until it is, the job's data belong to the resolver. */
bool resolver_thread_is_busy(struct resolver_thread *resolver);

/*
 * Makes an idle resolver run the job once, on another processor than the caller's. If it
 * `is_urgent`, the caller keeps its own processor until the job has begun; false if that took too
 * long. With `may_be_urgent`, the resolver wakes ahead of the next job and watches for it.
 */
struct hand_over {
    uint64_t next_due_ns;
    bool is_urgent, may_be_urgent;
};

bool resolver_thread_hand_over(struct resolver_thread *resolver, struct hand_over terms);

/* Lets it finish any job, then ends and frees it. NULL is ignored. */
void resolver_thread_finish(struct resolver_thread *resolver);

#endif
