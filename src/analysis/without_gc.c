#include "analysis/without_gc.h"

#include <stdlib.h>

#include "base/array.h"
#include "profile/clamp.h"
#include "profile/inclusive.h"

/* By node: the node beneath which the gc was running, or TREE_NONE. NULL when memory runs out. */
static uint32_t *find_allocators(const struct snapshot *snapshot)
{
    uint32_t *allocators = calloc(snapshot->node_count, sizeof *allocators);
    for (size_t i = TREE_ROOT + 1; allocators && i < snapshot->node_count; i++) {
        const struct node *node = &snapshot->nodes[i];
        allocators[i] = allocators[node->parent];
        if (allocators[i] == TREE_NONE && node->function == snapshot->gc_function)
            allocators[i] = node->parent;
    }
    return allocators;
}

static bool move_time(const struct snapshot *snapshot, const uint32_t *allocators,
                      enum metric inclusive_metric, struct function *functions)
{
    const enum metric own = metrics[inclusive_metric].of;
    struct inclusive inclusive;
    if (!metric_is_held(own, snapshot->contents))
        return true;
    if (!inclusive_build(&inclusive, snapshot, own))
        return false;
    for (size_t i = 0; i < snapshot->node_count; i++) {
        if (allocators[i] == TREE_NONE)
            continue;
        const uint64_t ns = snapshot_node_metric(snapshot, i, own);
        struct function *function = &functions[snapshot->nodes[i].function];
        clamp_subtract(&function->metrics[own], ns);
        clamp_subtract(&function->metrics[inclusive_metric], inclusive_cost(&inclusive, i));
        function->is_uncounted = false;
        functions[snapshot->nodes[allocators[i]].function].metrics[own] += ns;
    }
    inclusive_free(&inclusive);
    return true;
}

/* Whether it is a metric without an inclusive one that must go where the time goes. */
static bool describes_time(size_t metric)
{
    return metric == METRIC_SAMPLES ||
           (metric < METRIC_COUNT && metrics[metric].needs == CONTENT_JIT);
}

static void move_metric(const struct snapshot *snapshot, const uint32_t *allocators,
                        enum metric metric, struct function *functions)
{
    const uint64_t *own = snapshot->node_metrics[metric];
    for (size_t i = 0; own && i < snapshot->node_count; i++) {
        if (allocators[i] == TREE_NONE)
            continue;
        clamp_subtract(&functions[snapshot->nodes[i].function].metrics[metric], own[i]);
        functions[snapshot->nodes[allocators[i]].function].metrics[metric] += own[i];
    }
}

struct function *without_gc_functions(const struct snapshot *snapshot)
{
    struct function *functions =
        array_copy(snapshot->functions, snapshot->function_count, sizeof *functions);
    uint32_t *allocators = find_allocators(snapshot);
    const bool moved = functions && allocators &&
                       move_time(snapshot, allocators, METRIC_INCL, functions) &&
                       move_time(snapshot, allocators, METRIC_INCL_WAIT, functions);
    for (enum metric metric = 0; moved && metric < METRIC_COUNT; metric++)
        if (describes_time(metric))
            move_metric(snapshot, allocators, metric, functions);
    free(allocators);
    if (moved)
        return functions;
    free(functions);
    return NULL;
}

static bool goes_with_time(size_t metric)
{
    return metric == METRIC_EXCL || metric == METRIC_WAIT || describes_time(metric);
}

static void move_paths(struct snapshot *snapshot, const uint32_t *allocators)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        uint64_t *times = goes_with_time(metric) ? snapshot->node_metrics[metric] : NULL;
        for (size_t i = 0; times && i < snapshot->node_count; i++) {
            if (allocators[i] != TREE_NONE) {
                times[allocators[i]] += times[i];
                times[i] = 0;
            }
        }
    }
    for (size_t i = 0; i < snapshot->span_count; i++)
        if (allocators[snapshot->timeline[i].node] != TREE_NONE)
            snapshot->timeline[i].node = allocators[snapshot->timeline[i].node];
    for (size_t i = 0; i < snapshot->track_figure_count; i++) {
        struct track_figure *figure = &snapshot->track_figures[i];
        if (figure->list == LIST_NODES && goes_with_time(figure->counter) &&
            allocators[figure->item] != TREE_NONE)
            figure->item = allocators[figure->item];
    }
}

bool without_gc(struct snapshot *snapshot)
{
    struct function *functions = without_gc_functions(snapshot);
    uint32_t *allocators = functions ? find_allocators(snapshot) : NULL;
    if (!allocators) {
        free(functions);
        return false;
    }
    free(snapshot->functions);
    snapshot->functions = functions;
    move_paths(snapshot, allocators);
    free(allocators);
    snapshot->contents &= ~(unsigned)CONTENT_GC;
    snapshot->gc_ns = snapshot->gc_cycles = 0;
    return clamp_snapshot(snapshot);
}
