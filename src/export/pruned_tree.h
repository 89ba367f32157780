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
#ifndef LUATOP_EXPORT_PRUNED_TREE_H
#define LUATOP_EXPORT_PRUNED_TREE_H

#include "analysis/tree.h"
#include "export/labels.h"

enum {
    PRUNED_TREE_EXACT_DEPTH = 128,
    PRUNED_TREE_DEEPEST = 512,
};

/* What a format writes, and so what counts against its budget. */
enum pruned_tree_output {
    PRUNED_TREE_ALL_STACKS,    /* every path, from the root */
    PRUNED_TREE_COSTLY_STACKS, /* the same, for the paths with a weight of their own */
    PRUNED_TREE_COSTLY_FRAMES, /* one frame for each path with any weight at or below it */
};

/* It is exceeded only if one path for each function, the least possible, does not fit. */
struct pruned_tree_budget {
    uint64_t bytes;
    size_t (*frame_bytes)(const struct function *function, const struct label *label);
    enum pruned_tree_output output;
};

struct pruned_tree {
    const struct snapshot *snapshot;
    struct tree_node *nodes; /* with their own weights, and not linked yet */
    size_t count;
    uint64_t *metrics[METRIC_COUNT]; /* by node, as in a snapshot */
    struct label *labels;            /* by function */
    uint32_t *places; /* for each node of the snapshot, the node here that has its own cost */
    struct path_line *lines;
    uint32_t *first_lines; /* node n has the lines from [n] to [n + 1], sorted by number */
};

/*
 * `weight` decides which paths are cheap. With no budget, only depth is limited.
 * False when memory runs out; free the tree either way.
 */
bool pruned_tree_build(struct pruned_tree *tree, const struct snapshot *snapshot,
                       enum metric weight, const struct pruned_tree_budget *budget);

void pruned_tree_free(struct pruned_tree *tree);

/*
 * Turns the nodes' own weights from nanoseconds into microseconds, so that the total and each
 * function's sum are off by less than one. False when memory runs out.
 */
bool pruned_tree_round_to_microseconds(struct pruned_tree *tree);

#endif
