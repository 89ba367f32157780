#include "analysis/display_tree.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/sort.h"

/*
 * A node's children are all of different functions, so two can meet only beneath a twig that
 * stands for several nodes. Only the children of those twigs are hashed.
 */
struct folding {
    const struct node *nodes;
    struct twig *twigs;
    uint32_t *twig_of; /* by node */
    bool *shared;      /* by twig */
    uint32_t *slots;
    size_t slot_count;
};

static uint32_t *slot_of(const struct folding *folding, uint32_t parent, uint32_t function)
{
    const uint64_t hash = ((uint64_t)parent << 32 | function) * MAP_MULTIPLIER;
    for (size_t i = (hash >> 32) % folding->slot_count;; i = (i + 1) % folding->slot_count) {
        const uint32_t twig = folding->slots[i];
        if (twig == TREE_NONE ||
            (folding->twigs[twig].parent == parent && folding->nodes[twig].function == function))
            return &folding->slots[i];
    }
}

static uint32_t share_twig(struct folding *folding, uint32_t twig)
{
    if (!folding->shared[twig])
        for (uint32_t child = folding->twigs[twig].first_child; child != TREE_NONE;
             child = folding->twigs[child].next_sibling)
            *slot_of(folding, twig, folding->nodes[child].function) = child;
    folding->shared[twig] = true;
    return twig;
}

static void adopt(struct twig *twigs, uint32_t child)
{
    struct twig *parent = &twigs[twigs[child].parent];
    twigs[child].next_sibling = parent->first_child;
    parent->first_child = child;
}

static uint32_t place_node(struct folding *folding, uint32_t node)
{
    const uint32_t function = folding->nodes[node].function;
    const uint32_t parent = folding->twig_of[folding->nodes[node].parent];
    if (parent != TREE_ROOT && folding->nodes[parent].function == function) {
        folding->twigs[parent].recursive = true;
        return share_twig(folding, parent);
    }
    if (folding->shared[parent]) {
        uint32_t *slot = slot_of(folding, parent, function);
        if (*slot != TREE_NONE)
            return share_twig(folding, *slot);
        *slot = node;
    }
    folding->twigs[node].parent = parent;
    folding->twigs[node].depth = folding->twigs[parent].depth + 1;
    adopt(folding->twigs, node);
    return node;
}

static bool fold(struct twig *twigs, const struct snapshot *snapshot, const struct column *weight)
{
    const size_t count = snapshot->node_count;
    struct folding folding = {
        .nodes = snapshot->nodes,
        .twigs = twigs,
        .twig_of = calloc(count, sizeof *folding.twig_of),
        .shared = calloc(count, sizeof *folding.shared),
        .slots = calloc(2 * count, sizeof *folding.slots),
        .slot_count = 2 * count,
    };
    const bool allocated = folding.twig_of && folding.shared && folding.slots;
    for (uint32_t node = 1; allocated && node < count; node++) {
        folding.twig_of[node] = place_node(&folding, node);
        struct twig *twig = &twigs[folding.twig_of[node]];
        twig->own += weight->of_node(snapshot, node);
        twig->calls += snapshot->nodes[node].calls;
    }
    free(folding.twig_of);
    free(folding.shared);
    free(folding.slots);
    return allocated;
}

/* Also counts each twig's present children, in `ends`. */
static void add_up(struct twig *twigs, size_t count, uint32_t *ends)
{
    for (size_t i = count - 1; i > TREE_ROOT; i--) {
        struct twig *twig = &twigs[i];
        twig->total += twig->own;
        twig->present |= twig->total || twig->calls;
        twig->first_child = twig->next_sibling = TREE_NONE;
        if (twig->present) {
            twigs[twig->parent].total += twig->total;
            twigs[twig->parent].present = true;
            ends[twig->parent]++;
        }
    }
    twigs[TREE_ROOT].first_child = TREE_NONE;
}

/* Most families are tiny, so sorting each is far cheaper than sorting all twigs together. */
static void link_by_weight(struct twig *twigs, size_t count, uint32_t *ends, struct keyed *items)
{
    for (uint32_t i = 0, start = 0; i < count; i++) {
        const uint32_t children = ends[i];
        ends[i] = start;
        start += children;
    }
    for (uint32_t i = 1; i < count; i++)
        if (twigs[i].present)
            items[ends[twigs[i].parent]++] = (struct keyed){ ~twigs[i].total, i };
    for (uint32_t i = 0, start = 0; i < count; start = ends[i++]) {
        if (ends[i] - start > 1)
            sort_keyed(items + start, ends[i] - start, items + count);
        uint32_t *link = &twigs[i].first_child;
        for (uint32_t j = start; j < ends[i]; j++) {
            *link = items[j].index;
            link = &twigs[*link].next_sibling;
        }
    }
}

/* Adds up the totals, then links the present twigs again, the heaviest and earliest first. */
static bool rank(struct twig *twigs, size_t count)
{
    struct keyed *items = sort_allocate(count);
    uint32_t *ends = calloc(count, sizeof *ends);
    const bool allocated = items && ends;
    if (allocated) {
        add_up(twigs, count, ends);
        link_by_weight(twigs, count, ends, items);
    }
    free(items);
    free(ends);
    return allocated;
}

struct twig *twigs_build(const struct snapshot *snapshot, const struct column *weight)
{
    struct twig *twigs = calloc(snapshot->node_count, sizeof *twigs);
    if (twigs && fold(twigs, snapshot, weight) && rank(twigs, snapshot->node_count))
        return twigs;
    free(twigs);
    return NULL;
}

uint32_t twigs_next(const struct twig *twigs, uint32_t node, bool descend)
{
    uint32_t next = descend ? twigs[node].first_child : TREE_NONE;
    for (; next == TREE_NONE && node != TREE_ROOT; node = twigs[node].parent)
        next = twigs[node].next_sibling;
    return next;
}
