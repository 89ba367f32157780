/* inclusive.h - the cost of each call path together with everything that it called. */
#ifndef LUATOP_PROFILE_INCLUSIVE_H
#define LUATOP_PROFILE_INCLUSIVE_H

#include "profile/snapshot.h"

/* Both arrays are indexed by node. */
struct inclusive {
    uint64_t *totals; /* the node's own figure and those of its descendants */
    bool *outermost;  /* no ancestor is of the same function */
};

/* The array `outermost` alone, to be freed by the caller. NULL when memory runs out. */
bool *inclusive_find_outermost(const struct snapshot *snapshot);

/* For a metric that call paths have. False, with nothing to free, when memory runs out. */
bool inclusive_build(struct inclusive *inclusive, const struct snapshot *snapshot,
                     enum metric metric);

void inclusive_free(struct inclusive *inclusive);

/* What a node adds to its function's inclusive cost. A recursive call is in the outer call's. */
static inline uint64_t inclusive_cost(const struct inclusive *inclusive, size_t node)
{
    return inclusive->outermost[node] ? inclusive->totals[node] : 0;
}

/*
 * Sets the metrics of `functions`, the snapshot's table or a copy, to what the nodes add up to.
 * Metrics that do not follow from the nodes stay as they are. False when memory runs out.
 */
bool inclusive_add_up(const struct snapshot *snapshot, struct function *functions);

/* Adds to each node's figure those of its descendants. */
void inclusive_accumulate(const struct snapshot *snapshot, uint64_t *figures);

#endif
