/* display_tree.h - the call tree as people browse it: direct recursion folded, heaviest child
 * first. */
#ifndef LUATOP_ANALYSIS_DISPLAY_TREE_H
#define LUATOP_ANALYSIS_DISPLAY_TREE_H

#include "analysis/columns.h"
#include "analysis/tree.h"

/*
 * Nodes that folding brings together share the display node of the first of them, so a display
 * node's index is a node's, and as stable. The display nodes of the others, and of paths that did
 * not run, are not `present`.
 */
struct display_node {
    uint64_t own, total;
    uint64_t calls; /* the recursive ones too */
    uint32_t parent, first_child, next_sibling;
    uint32_t depth; /* 0 for the root */
    bool present;
    bool recursive;
};

/*
 * One display node per node, weighed by a result of column_weight. To be freed by the caller;
 * NULL when memory runs out.
 */
struct display_node *display_tree_build(const struct snapshot *snapshot,
                                        const struct column *weight);

/* The display node after `node` from top to bottom, its children skipped unless `descend`; or
 * TREE_NONE. */
uint32_t display_tree_next(const struct display_node *display_tree, uint32_t node, bool descend);

#endif
