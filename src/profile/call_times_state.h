/* call_times_state.h - what call_times.h keeps for each frame, thread, track and function. */
#ifndef LUATOP_PROFILE_CALL_TIMES_STATE_H
#define LUATOP_PROFILE_CALL_TIMES_STATE_H

#include "profile/slices.h"
#include "profile/slow_calls.h"
#include "profile/strips.h"

/* A reading of the wall clock. Elapsed time is the difference of moments, less that of stops. */
struct wall_time {
    uint64_t moment_ns;
    uint64_t stopped_ns; /* by job control, so far */
};

static inline uint64_t wall_time_between(struct wall_time from, struct wall_time to)
{
    const uint64_t ns = to.moment_ns - from.moment_ns, stopped_ns = to.stopped_ns - from.stopped_ns;
    return to.moment_ns > from.moment_ns && ns > stopped_ns ? ns - stopped_ns : 0;
}

/* How things stood when a call began. */
struct call_start {
    struct wall_time at;
    uint64_t suspended_ns, preempted_ns; /* its thread's */
    uint32_t log_count;
    uint32_t begun; /* its function's, with this call */
};

struct thread_times {
    uint64_t suspended_ns, preempted_ns; /* so far */
    uint64_t resumed_ns;                 /* the moment at which its present run began */
    struct wall_time left;               /* when it last stopped running */
    uint32_t pauses;                     /* its track's, at that time */
    uint32_t base_depth;                 /* how many frames its resumers have */
    bool is_away; /* it has left without an event, so its frames are still the running ones */
    struct call_log log;
};

struct track_times {
    uint32_t id;
    uint32_t pauses;
    struct wall_time now;
    uint64_t earlier_ns; /* the moment before `now` */
    uint64_t edge_ns;    /* the latest start or end of a slice; no later one starts before it */
    struct slice gc;     /* the latest pause, which may go on; `ns` is 0 for none */
};

struct function_times {
    uint32_t first_bucket; /* the place of its bucket 0; 0 until it has one */
    uint32_t begun;        /* its timed calls; it may wrap around */
    uint32_t last_node;    /* see `earlier_nodes` */
    struct strip_claim strip;
};

/* Zeroed, it is empty and off. */
struct call_times {
    bool is_on, is_sampled;
    uint32_t gc_function;

    /* Bucket 0 is a dummy, which takes the figures for which none could be added. */
    struct bucket *buckets;
    size_t bucket_count, bucket_capacity;
    struct map buckets_by_key;

    /* By node, the one before it with the same function. It is extended only when needed. */
    uint32_t *earlier_nodes;
    size_t linked_count, linked_capacity;

    struct call_log_index log_index;
    struct slow_calls slow_calls;
    struct strips strips;
    struct slices slices;
};

#endif
