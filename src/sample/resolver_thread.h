/*
 * resolver_thread.h - a thread that does the second half of each split reading on another
 * processor.
 *
 * Waking a thread would stop the process for as long as that half takes. So the resolver is told
 * when the next reading is due, and wakes by itself just after it.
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

/* Has a resolver that is not busy do the job once, and not on the caller's processor. */
void resolver_thread_hand_over(struct resolver_thread *resolver, uint64_t next_expected_ns);

/* Lets it finish any job, then ends and frees it. NULL is ignored. */
void resolver_thread_finish(struct resolver_thread *resolver);

#endif
