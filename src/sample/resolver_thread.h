/*
 * resolver_thread.h - a thread that finishes another's work, on another processor.
 *
 * Waking a thread would cost the caller as much as the work. So the clerk is told when the next
 * piece is to be expected, and comes by itself.
 */
#ifndef LUATOP_SAMPLE_RESOLVER_THREAD_H
#define LUATOP_SAMPLE_RESOLVER_THREAD_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

struct clerk;

/* Its thread blocks all signals, and runs on `cpus`. NULL on failure. */
struct clerk *clerk_start(void (*job)(void *), void *context, const cpu_set_t *cpus);

/* Whether the job is yet to be finished. Until it is, the job's data belong to the clerk. */
bool clerk_is_busy(struct clerk *clerk);

/* Has a clerk that is not busy do the job once, and not on the caller's processor. */
void clerk_hand_over(struct clerk *clerk, uint64_t next_expected_ns);

/* Lets it finish any job, then ends and frees it. NULL is ignored. */
void clerk_finish(struct clerk *clerk);

#endif
