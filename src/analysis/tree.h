/*
 * tree.h - a call tree with links to walk, in which paths of a snapshot may have been merged.
 *
 * The screen and the formats make different trees, all in the same steps: add the nodes with a
 * builder, link them, sort the siblings, and walk. Nothing recurses, as a tree can be a million
 * levels deep.
 */
#ifndef LUATOP_ANALYSIS_TREE_H
#define LUATOP_ANALYSIS_TREE_H

#include "base/map.h"
#include "profile/snapshot.h"

/* A tree is an array of these. TREE_ROOT comes first, and every other node after its parent. */
struct tree_node {
    uint64_t own, total; /* the weight, without and with the descendants' */
    uint64_t calls;
    uint32_t function, parent;
    uint32_t first_child, next_sibling;
    uint32_t depth; /* 0 for the root */
    bool present;   /* it or a descendant has a weight or calls; the others are not linked */
    bool recursive; /* calls of the function by itself are merged into it */
    bool shared;    /* several paths may lead through it, so the builder indexes its children */
};

/* The caller provides the nodes, with a zeroed root, and an empty map. */
struct tree_builder {
    struct tree_node *nodes;
    struct map children; /* of the shared nodes, by parent and function */
    bool failed;         /* memory ran out */
};

/* Declares that more than one path may add children to a node. */
void tree_share(struct tree_builder *builder, uint32_t node);

/*
 * The child of `parent` for a function. Only a shared parent can have it already, and that child
 * is then shared too. Otherwise it is made at the index `unused`, which must be above the parent's.
 */
uint32_t tree_child(struct tree_builder *builder, uint32_t parent, uint32_t function,
                    uint32_t unused);

/* Adds up the totals, and links the present nodes in the order of their indexes. Call it once. */
void tree_link(struct tree_node *tree, size_t count);

/*
 * Orders the siblings of a linked tree by their functions' ranks or, without ranks, heaviest first.
 * Ties keep their order. False when memory runs out.
 */
bool tree_sort(struct tree_node *tree, size_t count, const uint32_t *ranks);

/* The next node depth first, skipping the children of `node` unless `descend`; or TREE_NONE. */
uint32_t tree_next(const struct tree_node *tree, uint32_t node, bool descend);

/*
 * The tree that the screen shows: weighed by a metric, heaviest child first, with direct recursion
 * folded. It has the snapshot's indexes, which are stable. Merged paths use the index of the first,
 * and the others are not present. The caller frees it; NULL when memory runs out.
 */
struct tree_node *tree_for_display(const struct snapshot *snapshot, enum metric weight);

#endif
