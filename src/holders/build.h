/* build.h - turns a heap's graph into the tree of its holders. */
#ifndef LUATOP_HOLDERS_BUILD_H
#define LUATOP_HOLDERS_BUILD_H

#include <stdatomic.h>

#include "holders/graph.h"
#include "holders/holders.h"

/* Other threads may use this while holders_build runs. It starts as zeros. */
struct holders_progress {
    atomic_uint percent;
    atomic_bool is_cancelled;
};

/*
 * Takes a complete graph with references, and frees it in any case. It touches nothing but its
 * arguments, so any thread may call it. `progress` may be NULL. False, with `holders` empty, when
 * memory runs out or it is cancelled.
 */
bool holders_build(struct holders *holders, struct graph *graph, struct holders_progress *progress);

#endif
