/*
 * process_sampler.h - follows the threads and the Lua states of one process.
 *
 * It keeps a thread sampler for every thread whose C stack points to a Lua state. Only the
 * sampler's watcher thread calls the functions here, without holding the sampling's lock.
 */
#ifndef LUATOP_SAMPLE_PROCESS_SAMPLER_H
#define LUATOP_SAMPLE_PROCESS_SAMPLER_H

#include "sample/thread_sampler.h"

/* Zeroed, with the first group set, it is ready. */
struct process_sampler {
    struct sampling *sampling;
    pid_t pid;
    /* The user named it. With SAMPLER_ALL, its first thread is sampled even without Lua. */
    bool is_root;
    uint64_t inherited_ns; /* see state_tracks_create */

    struct tasks tasks;
    bool is_missed;          /* it has been counted as left out */
    struct sample_gate gate; /* the caller renews it for a new program */
    bool is_undecided;       /* it has Lua that may be traced, so it needs another update */

    /* These change only under the sampling's lock. */
    struct state_tracks *states; /* NULL until a thread is sampled */
    struct thread_sampler **threads;
    size_t thread_count, thread_capacity;
};

/*
 * Starts and ends thread samplers, and finishes the tracks of closed states. Without `has_room`, a
 * process that is not being sampled yet is left out. False if luatop ran out of resources.
 */
bool process_sampler_update(struct process_sampler *process, struct memory_cache *cache,
                            bool has_room);

/* Tells its thread samplers to end, so that those of many processes can do so at once. */
void process_sampler_interrupt(struct process_sampler *process);

/*
 * Ends its thread samplers, frees its memory and leaves it ready for another program. With
 * `has_ended`, the tracks are finished too.
 */
void process_sampler_clear(struct process_sampler *process, bool has_ended);

#endif
