/* tree.h - what follows from a snapshot's nodes: children, inclusive costs and call edges. */
#ifndef LUATOP_ANALYSIS_TREE_H
#define LUATOP_ANALYSIS_TREE_H

#include "analysis/columns.h"

/* The root is nobody's child or sibling, so its index also means "none". */
enum {
    TREE_ROOT = 0,
    TREE_NONE = 0
};

struct branch {
    uint64_t incl_ns;
    uint32_t first_child, next_sibling; /* in the order in which they first ran, until sorted */
    uint32_t depth;                     /* 0 for the root */
    bool outermost;                     /* no ancestor is of the same function */
};

/* One branch per node, to be freed by the caller; NULL when memory runs out. */
struct branch *tree_build(const struct snapshot *snapshot);

/*
 * Sets the metrics that follow from the nodes, in a table like the snapshot's or in its own, to
 * what the nodes add up to. False when memory runs out.
 */
bool tree_add_up(const struct snapshot *snapshot, struct function *functions);

/* The node that follows `node` depth first; TREE_NONE after the last. */
uint32_t tree_next(const struct snapshot *snapshot, const struct branch *branches, uint32_t node);

/* Reorders all siblings; `compare` gets pointers to node indexes. False when memory runs out. */
bool tree_sort(const struct snapshot *snapshot, struct branch *branches,
               int (*compare)(const void *left, const void *right, void *context), void *context);

/*
 * Each node's figure in a metric that paths have, with those of its descendants added. The
 * caller frees the result, which is NULL when memory runs out.
 */
uint64_t *tree_weigh(const struct snapshot *snapshot, enum metric metric);

/* Adds to each node's figure those of its descendants. */
void tree_accumulate(const struct snapshot *snapshot, uint64_t *figures);

/*
 * All calls from one function to another. The cost counts only calls into the callee's outermost
 * frame, so the edges into a function add up to its inclusive cost, recursion or not.
 */
struct edge {
    uint32_t caller, callee;
    uint64_t calls, incl_ns;
};

/* Every edge, by caller and then callee, to be freed by the caller; NULL when memory runs out. */
struct edge *tree_edges(const struct snapshot *snapshot, const struct branch *branches,
                        size_t *count);

#endif
