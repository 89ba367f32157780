/*
 * sketch.h - made-up snapshots, described by their call paths.
 *
 * A sketch lives until the process ends, and running out of memory ends the process.
 */
#ifndef LUATOP_TESTS_SKETCH_H
#define LUATOP_TESTS_SKETCH_H

#include "profile/snapshot.h"

enum {
    SKETCH_TRACED_DETAILS = CONTENT_LINES | CONTENT_OPCODES | CONTENT_MEMORY | CONTENT_GROWTH,
    SKETCH_EVERY_RUN = CONTENT_WAITING | CONTENT_CALL_SITES, /* what any run has today */
};

/* With the markers and the root. */
struct snapshot *sketch_new(void);

/* Both clean the name, as a run does. A function with no source is a C function. */
const struct source *sketch_source(const char *file, const char *text);
uint32_t sketch_function(struct snapshot *sketch, const char *name, const struct source *source,
                         uint32_t line);

/* Adds a call path, which then runs once on the timeline; returns its node. */
uint32_t sketch_call(struct snapshot *sketch, uint32_t parent, uint32_t function, uint64_t calls,
                     uint64_t excl_ns);

/*
 * Adds the gc beneath a call path, and returns its node. It has no calls, nor has a finalizer,
 * which is any path added beneath it. With CONTENT_GC, sketch_detail gives the run 5 collections.
 */
uint32_t sketch_gc(struct snapshot *sketch, uint32_t parent, uint64_t excl_ns);

/* Works out the function table and the totals from the call paths. */
struct snapshot *sketch_finish(struct snapshot *sketch);

/*
 * Adds these contents to a finished sketch. For a call path with n calls and t nanoseconds:
 *
 *   - a Lua function's first line has n hits and t / 2, and the next has 3n hits, n fallbacks,
 *     2n C calls and t / 4;
 *   - it runs MOVE 3n times in t / 2 and RETURN n times in t / 4, so MOVE is followed by MOVE 2n
 *     times and by RETURN n times;
 *   - it allocates 1024n bytes in 2n blocks, of which 256n bytes live; the root has 512 in 1;
 *   - it has a sample for each whole millisecond, and then no calls;
 *   - it waits for 3t / 4 in a C function, and for t / 10 in any other. The run is preempted for a
 *     tenth of the total;
 *   - all calls of a Lua function are made from the line after its first.
 */
struct snapshot *sketch_detail(struct snapshot *sketch, unsigned contents);

/*
 * Shares a detailed sketch out among finished tracks. Track i, from 0, has the id i + 1, the pid
 * 100 + i / 2, the tid 200 + i, the state 1 + i % 2, the command "worker i / 2" and a heap of 1000
 * bytes times its id. The figures of function f go evenly to `sharers` tracks, from f % count on.
 */
struct snapshot *sketch_tracks(struct snapshot *sketch, uint32_t count, uint32_t sharers);

/* Adds ended calls of one length to the buckets, and one point for them to the function's strip. */
void sketch_elapsed(struct snapshot *sketch, uint32_t function, uint64_t count, uint64_t start_ns,
                    uint64_t elapsed_ns);

/*
 * Adds a slow call after the longer ones. Its function, its elapsed time and its parts follow from
 * the nodes, but for the parts of preemption and overhead.
 */
void sketch_slow_call(struct snapshot *sketch, struct slow_call call, const struct slow_node *nodes,
                      size_t node_count);

struct sketch_shape {
    uint32_t functions, paths;
    uint32_t reach; /* a path's parent is one of the last this many: 1 makes a single chain */
};

/* A finished sketch whose costs are spread over several orders of magnitude. */
struct snapshot *sketch_random(struct sketch_shape shape, unsigned seed);

#endif
