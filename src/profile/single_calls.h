/*
 * single_calls.h - what a snapshot says of single calls: how long they took, and when.
 *
 * A call's *elapsed* time is from its start to its end by the wall clock. It includes the
 * suspensions of its coroutine, luatop's overhead and preemption, but no stop by job control, and
 * it is the same on both of a snapshot's clocks. Only calls that have ended count, each level of a
 * recursion for itself. A call whose coroutine is abandoned ends where that last ran.
 *
 * A *moment* is in nanoseconds of the wall clock since the run's start or its last reset, also in a
 * recent window. Each list is bounded, whatever the length of the run, and is empty without
 * CONTENT_ELAPSED. Sampled tracks have no buckets and no suspensions; the rest of theirs is
 * estimated from runs of samples within one function, which may have been several calls.
 */
#ifndef LUATOP_PROFILE_SINGLE_CALLS_H
#define LUATOP_PROFILE_SINGLE_CALLS_H

#include <stdbool.h>
#include <stdint.h>

/* A `track` below is an index into the snapshot's tracks, or this for one that has been folded. */
#define TRACK_UNKNOWN UINT32_MAX

enum {
    SHORTEST_BUCKETED_NS = 1 << 18, /* a shorter call may pass between two readings of the clock */
    SHORTEST_SLOW_NS = 1000000,
};

/*
 * The calls of one function whose elapsed times are within 3% of each other. Buckets add up and
 * subtract like lines. Read them with histogram.h, which also counts the short calls.
 */
struct bucket {
    uint32_t function;
    uint32_t index; /* 0 is for all calls shorter than SHORTEST_BUCKETED_NS */
    uint64_t count; /* in bucket 0, only of the calls that were timed */
    uint64_t total_ns;
    uint64_t begun; /* only in bucket 0: the timed calls of any length, open ones included */
};

/*
 * A point of a function's strip: one call of at least SHORTEST_BUCKETED_NS, or once the strip has
 * been thinned, the longest of several neighbours. The points of a function are adjacent, in order
 * of their starts. The functions with the least time in such calls may have none.
 */
struct strip_point {
    uint32_t function, track;
    uint64_t start_ns, elapsed_ns; /* of the longest call */
    uint64_t count, total_ns;      /* of all the calls that it stands for; count is never 0 */
};

/* Where the time of a call went. */
enum call_part {
    PART_RUNNING,
    PART_GC, /* running in the gc or in a finalizer */
    PART_WAITING,
    PART_SUSPENDED,
    PART_PREEMPTED,
    PART_OVERHEAD, /* luatop's own */
    PART_COUNT,
};

/*
 * One of the longest calls of its function; none is shorter than SHORTEST_SLOW_NS. They are listed
 * longest first.
 */
struct slow_call {
    uint32_t function, track;
    uint64_t number; /* which call of the function it was, from 1, over all tracks; 0 if unknown */
    uint64_t start_ns, elapsed_ns;
    uint64_t parts_ns[PART_COUNT];   /* these add up to elapsed_ns */
    uint32_t first_node, node_count; /* its tree, in the snapshot's slow_nodes; never empty */
    /*
     * Another listed call, its caller or its callee, spans nearly the same time. A list of all
     * functions' slow calls leaves this one out, and a list of its own function's does not.
     */
    bool is_duplicate;
    bool is_estimate; /* it is from samples */
};

/*
 * A call path within one slow call. Node 0 is the call itself, and every other comes after its
 * parent. The smallest paths are folded into their callers. All times are exclusive: over the tree,
 * `excl_ns` adds up to the running, gc and waiting parts, and the other two to their own parts.
 */
struct slow_node {
    uint32_t parent; /* counted from the call's first node; 0 for that one */
    uint32_t function;
    uint64_t excl_ns, wait_ns; /* the wait is a part of excl_ns */
    uint64_t suspended_ns;     /* while this path was on top of the suspended coroutine */
};

/* The coroutines of one track that are suspended at one place now. The longest waits come first. */
struct suspension {
    uint32_t track;
    uint32_t first_frame, depth;      /* in the snapshot's suspended_frames; never empty */
    uint64_t count;                   /* never 0 */
    uint64_t longest_ns, shortest_ns; /* for how long they have been suspended */
};

/* Outermost first. Of a deep stack, only the innermost frames are listed. */
struct suspended_frame {
    uint32_t function;
    uint32_t line; /* where it called the next frame; 0 if that is not known */
};

/*
 * A stretch of the wall clock in which a call, a zone or the gc was on a track's stack. A call has
 * one for each run of its coroutine, and an open call's lasts until now. Short slices are left out,
 * the more so the older they are. They are listed by track, then by start, callers first. Two of
 * one known track either do not overlap, or the one with the greater depth lies within the other.
 */
struct slice {
    uint32_t function, track;
    uint64_t start_ns, ns;
    uint32_t depth;   /* of its frame, from 0; a slice need not have one at each depth beneath */
    bool is_estimate; /* it is from samples */
};

/* The size of a track's heap at a moment. They are listed by track, and then by moment. */
struct heap_point {
    uint32_t track;
    uint64_t at_ns, bytes;
};

#endif
