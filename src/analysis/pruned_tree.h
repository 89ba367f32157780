/*
 * pruned_tree.h - the call tree, cut down to what a file can hold and its readers can open.
 *
 * A tree of ordinary size comes through unchanged. Otherwise:
 *
 *   - Recursion is folded, below PRUNED_TREE_EXACT_DEPTH or, to fit the budget, everywhere: a frame
 *     stays only if it is its function's outermost one or the last of its path. Every function
 *     keeps its calls and its exclusive and inclusive costs.
 *   - Paths that are still too deep or, to fit the budget, cheap are gathered: `a;b;c;d` becomes
 *     `a;(other paths);d`. Every function keeps its calls and exclusive cost, but b and c lose that
 *     much of their inclusive cost.
 */
#ifndef LUATOP_ANALYSIS_PRUNED_TREE_H
#define LUATOP_ANALYSIS_PRUNED_TREE_H

#include "analysis/tree.h"
#include "export/labels.h"

enum {
    PRUNED_TREE_EXACT_DEPTH = 128,
    PRUNED_TREE_DEEPEST = 512,
};

/* What a format writes, and so what counts against its budget. */
enum pruned_tree_spelling {
    PRUNED_TREE_ALL_STACKS,     /* every path, from the root */
    PRUNED_TREE_WEIGHTY_STACKS, /* the same, for the paths with a weight of their own */
    PRUNED_TREE_WEIGHTY_FRAMES, /* one frame for each path with any weight at or below it */
};

/* The budget gives way only to the least that can be written: one path for each function. */
struct pruned_tree_budget {
    uint64_t bytes;
    size_t (*frame_bytes)(const struct function *function, const struct label *label);
    enum pruned_tree_spelling spelling;
};

struct pruned_tree {
    /* The snapshot with other nodes, their figures, and no timeline. It borrows the rest. */
    struct snapshot tree;
    struct branch *branches;
    struct label *labels;
    uint32_t *places;      /* for each node of the snapshot, the node here that has its own cost */
    uint32_t *first_lines; /* node n has the path lines from [n] to [n + 1], sorted by line */
};

/*
 * A path is cheap by `weight`, a result of column_weight. With no budget, only depth is limited.
 * False when memory runs out; free the pruned tree either way.
 */
bool pruned_tree_build(struct pruned_tree *pruned_tree, const struct snapshot *snapshot,
                       const struct column *weight, const struct pruned_tree_budget *budget);

void pruned_tree_free(struct pruned_tree *pruned_tree);

/*
 * Each node's own time in whole microseconds, rounded so that the total and each function's sum
 * are off by less than one. The caller frees the result, which is NULL when memory runs out.
 */
uint64_t *pruned_tree_microseconds(const struct pruned_tree *pruned_tree, enum metric metric);

#endif
