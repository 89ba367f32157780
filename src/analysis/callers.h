/* callers.h - the callers or callees of one function, without sorting every edge of the tree. */
#ifndef LUATOP_ANALYSIS_CALLERS_H
#define LUATOP_ANALYSIS_CALLERS_H

#include "analysis/tree.h"

enum side {
    SIDE_CALLERS,
    SIDE_CALLEES,
    SIDE_COUNT,
};

/* The function at the other end of an edge, with the figures of struct edge. */
struct call_edge {
    uint32_t function;
    uint64_t calls, incl_ns;
};

/*
 * The costliest comes first, and the root is nobody's caller. To be freed by the caller; NULL when
 * memory runs out.
 */
struct call_edge *callers_find(const struct snapshot *snapshot, const struct branch *branches,
                               uint32_t function, enum side side, size_t *count);

#endif
