#include "analysis/display_tree.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/sort.h"

/*
 * A node's children are all of different functions, so two can meet only beneath a display node
 * that stands for several nodes. Only the children of those display nodes are hashed.
 */
struct folding {
    const struct node *nodes;
    struct display_node *display_tree;
    uint32_t *display_node_of; /* by node */
    bool *shared;              /* by display node */
    uint32_t *slots;
    size_t slot_count;
};

static uint32_t *slot_of(const struct folding *folding, uint32_t parent, uint32_t function)
{
    const uint64_t hash = ((uint64_t)parent << 32 | function) * MAP_MULTIPLIER;
    for (size_t i = (hash >> 32) % folding->slot_count;; i = (i + 1) % folding->slot_count) {
        const uint32_t display_node = folding->slots[i];
        if (display_node == TREE_NONE || (folding->display_tree[display_node].parent == parent &&
                                          folding->nodes[display_node].function == function))
            return &folding->slots[i];
    }
}

static uint32_t share_display_node(struct folding *folding, uint32_t display_node)
{
    if (!folding->shared[display_node])
        for (uint32_t child = folding->display_tree[display_node].first_child; child != TREE_NONE;
             child = folding->display_tree[child].next_sibling)
            *slot_of(folding, display_node, folding->nodes[child].function) = child;
    folding->shared[display_node] = true;
    return display_node;
}

static void adopt(struct display_node *display_tree, uint32_t child)
{
    struct display_node *parent = &display_tree[display_tree[child].parent];
    display_tree[child].next_sibling = parent->first_child;
    parent->first_child = child;
}

static uint32_t place_node(struct folding *folding, uint32_t node)
{
    const uint32_t function = folding->nodes[node].function;
    const uint32_t parent = folding->display_node_of[folding->nodes[node].parent];
    if (parent != TREE_ROOT && folding->nodes[parent].function == function) {
        folding->display_tree[parent].recursive = true;
        return share_display_node(folding, parent);
    }
    if (folding->shared[parent]) {
        uint32_t *slot = slot_of(folding, parent, function);
        if (*slot != TREE_NONE)
            return share_display_node(folding, *slot);
        *slot = node;
    }
    folding->display_tree[node].parent = parent;
    folding->display_tree[node].depth = folding->display_tree[parent].depth + 1;
    adopt(folding->display_tree, node);
    return node;
}

static bool fold(struct display_node *display_tree, const struct snapshot *snapshot,
                 const struct column *weight)
{
    const size_t count = snapshot->node_count;
    struct folding folding = {
        .nodes = snapshot->nodes,
        .display_tree = display_tree,
        .display_node_of = calloc(count, sizeof *folding.display_node_of),
        .shared = calloc(count, sizeof *folding.shared),
        .slots = calloc(2 * count, sizeof *folding.slots),
        .slot_count = 2 * count,
    };
    const bool allocated = folding.display_node_of && folding.shared && folding.slots;
    for (uint32_t node = 1; allocated && node < count; node++) {
        folding.display_node_of[node] = place_node(&folding, node);
        struct display_node *display_node = &display_tree[folding.display_node_of[node]];
        display_node->own += snapshot->node_metrics[weight->metric][node];
        display_node->calls += snapshot->node_metrics[METRIC_CALLS][node];
    }
    free(folding.display_node_of);
    free(folding.shared);
    free(folding.slots);
    return allocated;
}

/* Also counts each display node's present children, in `ends`. */
static void add_up(struct display_node *display_tree, size_t count, uint32_t *ends)
{
    for (size_t i = count - 1; i > TREE_ROOT; i--) {
        struct display_node *display_node = &display_tree[i];
        display_node->total += display_node->own;
        display_node->present |= display_node->total || display_node->calls;
        display_node->first_child = display_node->next_sibling = TREE_NONE;
        if (display_node->present) {
            display_tree[display_node->parent].total += display_node->total;
            display_tree[display_node->parent].present = true;
            ends[display_node->parent]++;
        }
    }
    display_tree[TREE_ROOT].first_child = TREE_NONE;
}

/* Most families are tiny, so sorting each is far cheaper than sorting all display nodes together.
 */
static void link_by_weight(struct display_node *display_tree, size_t count, uint32_t *ends,
                           struct keyed *items)
{
    for (uint32_t i = 0, start = 0; i < count; i++) {
        const uint32_t children = ends[i];
        ends[i] = start;
        start += children;
    }
    for (uint32_t i = 1; i < count; i++)
        if (display_tree[i].present)
            items[ends[display_tree[i].parent]++] = (struct keyed){ ~display_tree[i].total, i };
    for (uint32_t i = 0, start = 0; i < count; start = ends[i++]) {
        if (ends[i] - start > 1)
            sort_keyed(items + start, ends[i] - start, items + count);
        uint32_t *link = &display_tree[i].first_child;
        for (uint32_t j = start; j < ends[i]; j++) {
            *link = items[j].index;
            link = &display_tree[*link].next_sibling;
        }
    }
}

/* Adds up the totals, then links the present display nodes again, the heaviest and earliest first.
 */
static bool rank(struct display_node *display_tree, size_t count)
{
    struct keyed *items = sort_allocate(count);
    uint32_t *ends = calloc(count, sizeof *ends);
    const bool allocated = items && ends;
    if (allocated) {
        add_up(display_tree, count, ends);
        link_by_weight(display_tree, count, ends, items);
    }
    free(items);
    free(ends);
    return allocated;
}

struct display_node *display_tree_build(const struct snapshot *snapshot,
                                        const struct column *weight)
{
    struct display_node *display_tree = calloc(snapshot->node_count, sizeof *display_tree);
    if (display_tree && fold(display_tree, snapshot, weight) &&
        rank(display_tree, snapshot->node_count))
        return display_tree;
    free(display_tree);
    return NULL;
}

uint32_t display_tree_next(const struct display_node *display_tree, uint32_t node, bool descend)
{
    uint32_t next = descend ? display_tree[node].first_child : TREE_NONE;
    for (; next == TREE_NONE && node != TREE_ROOT; node = display_tree[node].parent)
        next = display_tree[node].next_sibling;
    return next;
}
