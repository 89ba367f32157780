/* Trees can be a million levels deep, so nothing here recurses. */
#include "profile/inclusive.h"

#include <stdlib.h>

#include "base/array.h"

/* A node at its place in a depth-first order. Its descendants follow it, up to `end`. */
struct visit {
    uint32_t node, function, end;
};

/*
 * Lists the nodes in depth-first order. Each node's place is computed from the sizes of subtrees,
 * because following child links would miss the cache at every step.
 */
static struct visit *list_visits(const struct snapshot *snapshot)
{
    const struct node *nodes = snapshot->nodes;
    /* First the number of each node's descendants, then the place for its next child. */
    uint32_t *counts = calloc(snapshot->node_count, sizeof *counts);
    struct visit *visits = counts ? malloc(snapshot->node_count * sizeof *visits) : NULL;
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

bool *inclusive_find_outermost(const struct snapshot *snapshot)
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

void inclusive_accumulate(const struct snapshot *snapshot, uint64_t *figures)
{
    for (size_t node = snapshot->node_count - 1; node > TREE_ROOT; node--)
        figures[snapshot->nodes[node].parent] += figures[node];
}

bool inclusive_build(struct inclusive *inclusive, const struct snapshot *snapshot,
                     enum metric metric)
{
    inclusive->outermost = inclusive_find_outermost(snapshot);
    inclusive->totals =
        array_copy(snapshot->node_metrics[metric], snapshot->node_count, sizeof(uint64_t));
    if (!inclusive->outermost || !inclusive->totals) {
        inclusive_free(inclusive);
        return false;
    }
    inclusive_accumulate(snapshot, inclusive->totals);
    return true;
}

void inclusive_free(struct inclusive *inclusive)
{
    free(inclusive->totals);
    free(inclusive->outermost);
    *inclusive = (struct inclusive){ 0 };
}

bool inclusive_add_up(const struct snapshot *snapshot, struct function *functions)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const uint64_t *own = snapshot->node_metrics[metric];
        struct inclusive inclusive = { 0 };
        if (!metric_is_held(metric, snapshot->contents) ||
            (!own && metrics[metric].combination != COMBINE_INCLUSIVE))
            continue;
        if (!own && !inclusive_build(&inclusive, snapshot, metrics[metric].of))
            return false;
        for (size_t i = FUNCTION_ROOT + 1; i < snapshot->function_count; i++)
            functions[i].metrics[metric] = 0;
        for (size_t i = TREE_ROOT + 1, count = snapshot->node_count; i < count; i++)
            functions[snapshot->nodes[i].function].metrics[metric] +=
                own ? own[i] : inclusive_cost(&inclusive, i);
        inclusive_free(&inclusive);
    }
    return true;
}
