/*
 * resolver_thread.h - a thread that finishes another's work, on another processor.
 *
 * Waking a thread would cost the caller as much as the work. So the resolver is told when the next
 * piece is to be expected, and comes by itself.
 */
#ifndef LUATOP_SAMPLE_RESOLVER_THREAD_H
#define LUATOP_SAMPLE_RESOLVER_THREAD_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

struct resolver_thread;

/* Its thread blocks all signals, and runs on `cpus`. NULL on failure. */
struct resolver_thread *resolver_thread_start(void (*job)(void *), void *context,
                                              const cpu_set_t *cpus);

/* Whether the job is yet to be finished. Until it is, the job's data belong to the resolver. */
bool resolver_thread_is_busy(struct resolver_thread *resolver);

/* Has a resolver that is not busy do the job once, and not on the caller's processor. */
void resolver_thread_hand_over(struct resolver_thread *resolver, uint64_t next_expected_ns);

/* Lets it finish any job, then ends and frees it. NULL is ignored. */
void resolver_thread_finish(struct resolver_thread *resolver);

#endif
