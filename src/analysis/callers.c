#include "analysis/callers.h"

#include <stdlib.h>

#include "base/sort.h"

static struct call_edge *costliest_first(const struct call_edge *found, size_t count)
{
    struct keyed *items = sort_allocate(count);
    struct call_edge *sorted = items ? calloc(count + 1, sizeof *sorted) : NULL;
    if (sorted) {
        for (uint32_t i = 0; i < count; i++)
            items[i] = (struct keyed){ ~found[i].inclusive, i };
        sort_keyed(items, count, items + count);
        for (size_t i = 0; i < count; i++)
            sorted[i] = found[items[i].index];
    }
    free(items);
    return sorted;
}

struct call_edge *callers_find(const struct snapshot *snapshot, const struct inclusive *costs,
                               uint32_t function, enum side side, size_t *count)
{
    struct call_edge *sums = calloc(snapshot->function_count, sizeof *sums);
    if (!sums)
        return NULL;
    for (size_t i = 1; i < snapshot->node_count; i++) {
        const struct node *node = &snapshot->nodes[i];
        const uint32_t ends[SIDE_COUNT] = { snapshot->nodes[node->parent].function,
                                            node->function };
        const uint64_t calls = snapshot->node_metrics[METRIC_CALLS][i];
        if (ends[!side] != function || !(calls || costs->totals[i]))
            continue;
        struct call_edge *sum = &sums[ends[side]];
        sum->function = ends[side];
        sum->calls += calls;
        sum->inclusive += inclusive_cost(costs, i);
    }
    *count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        if (sums[i].function != FUNCTION_ROOT)
            sums[(*count)++] = sums[i];
    struct call_edge *sorted = costliest_first(sums, *count);
    free(sums);
    return sorted;
}
