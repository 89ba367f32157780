#include "analysis/tree.h"

#include <stdlib.h>

#include "base/sort.h"

/* Never 0, as no child is of FUNCTION_ROOT. */
static uint64_t child_key(uint32_t parent, uint32_t function)
{
    return (uint64_t)parent << 32 | function;
}

/*
 * One path's callees are all different functions, so two can meet only beneath a shared node. Most
 * nodes are not shared, and their children need no hashing.
 */
void tree_share(struct tree_builder *builder, uint32_t node)
{
    struct tree_node *tree = builder->nodes;
    if (tree[node].shared)
        return;
    tree[node].shared = true;
    for (uint32_t child = tree[node].first_child; child != TREE_NONE;
         child = tree[child].next_sibling)
        builder->failed |=
            !map_put(&builder->children, child_key(node, tree[child].function), child);
}

inline uint32_t tree_child(struct tree_builder *builder, uint32_t parent, uint32_t function,
                           uint32_t unused)
{
    struct tree_node *above = &builder->nodes[parent];
    if (above->shared) {
        const uint32_t child = map_get(&builder->children, child_key(parent, function));
        if (child != TREE_NONE) {
            tree_share(builder, child);
            return child;
        }
        builder->failed |= !map_put(&builder->children, child_key(parent, function), unused);
    }
    builder->nodes[unused] = (struct tree_node){ .function = function,
                                                 .parent = parent,
                                                 .next_sibling = above->first_child,
                                                 .depth = above->depth + 1 };
    above->first_child = unused;
    return unused;
}

/* The builder's links are dropped: a node's first present child to arrive here starts a new list.
 */
void tree_link(struct tree_node *tree, size_t count)
{
    for (uint32_t i = (uint32_t)count; i-- > 0;) {
        struct tree_node *node = &tree[i], *parent = &tree[node->parent];
        node->total += node->own;
        if (!node->present)
            node->first_child = node->next_sibling = TREE_NONE;
        if (i == TREE_ROOT || !(node->present || node->total || node->calls))
            continue;
        node->next_sibling = parent->present ? parent->first_child : TREE_NONE;
        parent->first_child = i;
        parent->total += node->total;
        node->present = parent->present = true;
    }
}

/* Most nodes have few children, so sorting each list is far cheaper than sorting all nodes. */
bool tree_sort(struct tree_node *tree, size_t count, const uint32_t *ranks)
{
    struct keyed *items = sort_allocate(count);
    if (!items)
        return false;
    for (struct tree_node *node = tree; node < tree + count; node++) {
        uint32_t *link = &node->first_child;
        if (*link == TREE_NONE || tree[*link].next_sibling == TREE_NONE)
            continue;
        size_t children = 0;
        for (uint32_t i = *link; i != TREE_NONE; i = tree[i].next_sibling)
            items[children++] =
                (struct keyed){ ranks ? ranks[tree[i].function] : ~tree[i].total, i };
        sort_keyed(items, children, items + children);
        for (size_t i = 0; i < children; i++) {
            *link = items[i].index;
            link = &tree[*link].next_sibling;
        }
        *link = TREE_NONE;
    }
    free(items);
    return true;
}

uint32_t tree_next(const struct tree_node *tree, uint32_t node, bool descend)
{
    uint32_t next = descend ? tree[node].first_child : TREE_NONE;
    for (; next == TREE_NONE && node != TREE_ROOT; node = tree[node].parent)
        next = tree[node].next_sibling;
    return next;
}

/* `places` gets, for each node of the snapshot, the node of the tree that it went into. */
static void fold_recursion(struct tree_builder *builder, const struct snapshot *snapshot,
                           enum metric weight, uint32_t *places)
{
    struct tree_node *tree = builder->nodes;
    tree[TREE_ROOT] = (struct tree_node){ 0 };
    places[TREE_ROOT] = TREE_ROOT;
    for (uint32_t i = 1; i < snapshot->node_count; i++) {
        const uint32_t function = snapshot->nodes[i].function;
        uint32_t place = places[snapshot->nodes[i].parent];
        if (tree[place].function == function) {
            tree[place].recursive = true;
            tree_share(builder, place);
        } else {
            place = tree_child(builder, place, function, i);
        }
        if (place != i)
            tree[i] = (struct tree_node){ 0 };
        places[i] = place;
        tree[place].own += snapshot->node_metrics[weight][i];
        tree[place].calls += snapshot->node_metrics[METRIC_CALLS][i];
    }
}

struct tree_node *tree_for_display(const struct snapshot *snapshot, enum metric weight)
{
    const size_t count = snapshot->node_count;
    struct tree_builder builder = { .nodes = malloc(count * sizeof *builder.nodes) };
    uint32_t *places = malloc(count * sizeof *places);
    const bool allocated = builder.nodes && places && map_init(&builder.children);
    if (allocated) {
        fold_recursion(&builder, snapshot, weight, places);
        tree_link(builder.nodes, count);
    }
    free(places);
    map_free(&builder.children);
    if (allocated && !builder.failed && tree_sort(builder.nodes, count, NULL))
        return builder.nodes;
    free(builder.nodes);
    return NULL;
}
