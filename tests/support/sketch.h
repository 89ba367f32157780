/*
 * sketch.h - made-up snapshots, described by their call paths.
 *
 * A sketch lives until the process ends, and running out of memory ends the process.
 */
#ifndef LUATOP_TESTS_SKETCH_H
#define LUATOP_TESTS_SKETCH_H

#include "profile/snapshot.h"

/* With the markers and the root. */
struct snapshot *sketch_new(void);

/* Both clean the name, as a run does. A function with no source is a C function. */
const struct source *sketch_source(const char *file, const char *text);
uint32_t sketch_function(struct snapshot *sketch, const char *name, const struct source *source,
                         uint32_t line);

/* Adds a call path, which then runs once on the timeline; returns its node. */
uint32_t sketch_call(struct snapshot *sketch, uint32_t parent, uint32_t function, uint64_t calls,
                     uint64_t excl_ns);

/* Works out the function table and the totals from the call paths. */
struct snapshot *sketch_finish(struct snapshot *sketch);

struct sketch_shape {
    uint32_t functions, paths;
    uint32_t reach; /* a path's parent is one of the last this many: 1 makes a single chain */
};

/* A finished sketch whose costs are spread over several orders of magnitude. */
struct snapshot *sketch_random(struct sketch_shape shape, unsigned seed);

#endif
