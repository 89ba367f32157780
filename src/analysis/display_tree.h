/* display_tree.h - the call tree as people browse it: direct recursion folded, heaviest child
 * first. */
#ifndef LUATOP_ANALYSIS_DISPLAY_TREE_H
#define LUATOP_ANALYSIS_DISPLAY_TREE_H

#include "analysis/columns.h"
#include "analysis/tree.h"

/*
 * Nodes that folding brings together share the twig of the first of them, so a twig's index is a
 * node's, and as stable. The twigs of the others, and of paths that did not run, are not `present`.
 */
struct twig {
    uint64_t own, total;
    uint64_t calls; /* the recursive ones too */
    uint32_t parent, first_child, next_sibling;
    uint32_t depth; /* 0 for the root */
    bool present;
    bool recursive;
};

/*
 * One twig per node, weighed by a column that has `of_node`. To be freed by the caller; NULL when
 * memory runs out.
 */
struct twig *twigs_build(const struct snapshot *snapshot, const struct column *weight);

/* The twig after `node` from top to bottom, its children skipped unless `descend`; or TREE_NONE. */
uint32_t twigs_next(const struct twig *twigs, uint32_t node, bool descend);

#endif
