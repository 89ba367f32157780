/* Trees can be a million levels deep, so nothing here recurses. */
#include "analysis/tree.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/sort.h"

/* A node at its place in a depth-first order. Its descendants follow it, up to `end`. */
struct visit {
    uint32_t node, function, end;
};

/* From subtree sizes, since following links through a large tree waits on memory at every step. */
static struct visit *list_visits(const struct snapshot *snapshot)
{
    const struct node *nodes = snapshot->nodes;
    /* First the number of each node's descendants, then the place for its next child. */
    uint32_t *counts = calloc(snapshot->node_count, sizeof *counts);
    struct visit *visits = counts ? calloc(snapshot->node_count, sizeof *visits) : NULL;
    if (visits) {
        for (size_t node = snapshot->node_count - 1; node > TREE_ROOT; node--)
            counts[nodes[node].parent] += counts[node] + 1;
        for (uint32_t node = 0; node < snapshot->node_count; node++) {
            const uint32_t place = node == TREE_ROOT ? 0 : counts[nodes[node].parent];
            visits[place] = (struct visit){ node, nodes[node].function, place + 1 + counts[node] };
            counts[nodes[node].parent] = visits[place].end;
            counts[node] = place + 1;
        }
    }
    free(counts);
    return visits;
}

/* For each node, whether no ancestor is of the same function. NULL when memory runs out. */
static bool *find_outermost(const struct snapshot *snapshot)
{
    struct visit *visits = list_visits(snapshot);
    uint32_t *open_until = visits ? calloc(snapshot->function_count, sizeof *open_until) : NULL;
    bool *outermost = open_until ? calloc(snapshot->node_count, sizeof *outermost) : NULL;
    for (uint32_t place = 0; outermost && place < snapshot->node_count; place++) {
        const struct visit *visit = &visits[place];
        if (place >= open_until[visit->function]) {
            outermost[visit->node] = true;
            open_until[visit->function] = visit->end;
        }
    }
    free(open_until);
    free(visits);
    return outermost;
}

struct branch *tree_build(const struct snapshot *snapshot)
{
    bool *outermost = find_outermost(snapshot);
    struct branch *branches = outermost ? calloc(snapshot->node_count, sizeof *branches) : NULL;
    if (!branches) {
        free(outermost);
        return NULL;
    }
    for (uint32_t node = (uint32_t)snapshot->node_count - 1; node > TREE_ROOT; node--) {
        struct branch *parent = &branches[snapshot->nodes[node].parent];
        branches[node].incl_ns += snapshot->node_metrics[METRIC_EXCL][node];
        branches[node].next_sibling = parent->first_child;
        parent->first_child = node;
        parent->incl_ns += branches[node].incl_ns;
    }
    for (size_t node = 0; node < snapshot->node_count; node++) {
        branches[node].depth = node ? branches[snapshot->nodes[node].parent].depth + 1 : 0;
        branches[node].outermost = outermost[node];
    }
    free(outermost);
    return branches;
}

bool tree_add_up(const struct snapshot *snapshot, struct function *functions)
{
    bool *outermost = find_outermost(snapshot);
    bool added = outermost != NULL;
    for (enum metric metric = 0; added && metric < METRIC_COUNT; metric++) {
        const bool inclusive = metrics[metric].combination == COMBINE_INCLUSIVE;
        const uint64_t *own = snapshot->node_metrics[inclusive ? metrics[metric].of : metric];
        if (!own)
            continue;
        uint64_t *totals = inclusive ? tree_weigh(snapshot, metrics[metric].of) : NULL;
        added = totals || !inclusive;
        for (size_t i = FUNCTION_ROOT + 1; i < snapshot->function_count; i++)
            functions[i].metrics[metric] = 0;
        for (size_t i = TREE_ROOT + 1; i < snapshot->node_count; i++)
            if (!totals || outermost[i])
                functions[snapshot->nodes[i].function].metrics[metric] +=
                    totals ? totals[i] : own[i];
        free(totals);
    }
    free(outermost);
    return added;
}

uint32_t tree_next(const struct snapshot *snapshot, const struct branch *branches, uint32_t node)
{
    uint32_t next = branches[node].first_child;
    for (; next == TREE_NONE && node != TREE_ROOT; node = snapshot->nodes[node].parent)
        next = branches[node].next_sibling;
    return next;
}

bool tree_sort(const struct snapshot *snapshot, struct branch *branches,
               int (*compare)(const void *left, const void *right, void *context), void *context)
{
    uint32_t *children = calloc(snapshot->node_count, sizeof *children);
    if (!children)
        return false;
    for (size_t node = 0; node < snapshot->node_count; node++) {
        size_t count = 0;
        uint32_t *link = &branches[node].first_child;
        for (uint32_t child = *link; child != TREE_NONE; child = branches[child].next_sibling)
            children[count++] = child;
        qsort_r(children, count, sizeof *children, compare, context);
        for (size_t i = 0; i < count; i++) {
            *link = children[i];
            link = &branches[children[i]].next_sibling;
        }
        *link = TREE_NONE;
    }
    free(children);
    return true;
}

void tree_accumulate(const struct snapshot *snapshot, uint64_t *figures)
{
    for (size_t node = snapshot->node_count - 1; node > TREE_ROOT; node--)
        figures[snapshot->nodes[node].parent] += figures[node];
}

uint64_t *tree_weigh(const struct snapshot *snapshot, enum metric metric)
{
    uint64_t *weights =
        array_copy(snapshot->node_metrics[metric], snapshot->node_count, sizeof *weights);
    if (weights)
        tree_accumulate(snapshot, weights);
    return weights;
}

struct edge *tree_edges(const struct snapshot *snapshot, const struct branch *branches,
                        size_t *count)
{
    const struct node *nodes = snapshot->nodes;
    const size_t paths = snapshot->node_count - 1;
    struct keyed *order = sort_allocate(paths);
    struct edge *edges = order ? calloc(snapshot->node_count, sizeof *edges) : NULL;
    if (!edges) {
        free(order);
        return NULL;
    }
    for (uint32_t i = 1; i <= paths; i++)
        order[i - 1] =
            (struct keyed){ (uint64_t)nodes[nodes[i].parent].function << 32 | nodes[i].function,
                            i };
    sort_keyed(order, paths, order + paths);

    *count = 0;
    for (size_t i = 0; i < paths; i++) {
        const uint32_t node = order[i].index;
        if (i == 0 || order[i].key != order[i - 1].key)
            edges[(*count)++] =
                (struct edge){ (uint32_t)(order[i].key >> 32), nodes[node].function, 0, 0 };
        edges[*count - 1].calls += snapshot->node_metrics[METRIC_CALLS][node];
        edges[*count - 1].incl_ns += branches[node].outermost ? branches[node].incl_ns : 0;
    }
    free(order);
    return edges;
}
