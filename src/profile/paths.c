#include "profile/paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "profile/inclusive.h"

/* Sparse, because a second probe is a mispredicted branch and a slot is only four bytes. */
enum {
    FIRST_SLOTS = 4096,
    SLOTS_PER_NODE = 4
};

static bool index_nodes(struct paths *paths, size_t slot_count)
{
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(paths->slots);
    paths->slots = slots;
    paths->mask = slot_count - 1;
    for (uint32_t node = 1; node < paths->count; node++)
        *paths_slot(paths, paths->nodes[node].parent, paths->nodes[node].function) = node;
    return true;
}

bool paths_init(struct paths *paths)
{
    *paths = (struct paths){ 0 };
    if (!array_reserve(paths->nodes, paths->capacity, 1) || !index_nodes(paths, FIRST_SLOTS))
        return false;
    paths_clear(paths);
    return true;
}

void paths_free(struct paths *paths)
{
    free(paths->nodes);
    free(paths->slots);
    code_times_free(&paths->code_times);
}

void paths_clear(struct paths *paths)
{
    memset(paths->slots, 0, (paths->mask + 1) * sizeof *paths->slots);
    paths->nodes[0] = (struct path){ .function = FUNCTION_ROOT };
    paths->count = 1;
    paths->deep_count = paths->code_times.count = 0;
    paths->full = false;
}

uint32_t paths_add(struct paths *paths, uint32_t parent, uint32_t function, size_t depth)
{
    if (paths_is_overflow(paths, parent))
        return parent;
    const bool is_deep = depth >= PATHS_DEEP;
    if ((is_deep ? paths->deep_count : paths->count - paths->deep_count) >= PATHS_LIMIT) {
        paths->full = true;
        function = FUNCTION_OTHER_PATHS;
        const uint32_t overflow = *paths_slot(paths, parent, function);
        if (overflow)
            return overflow;
    }
    /* A full tree gains few more nodes, so the table may get denser rather than double again. */
    const size_t slots_per_node = paths->count < PATHS_LIMIT ? SLOTS_PER_NODE : 2;
    if (paths->count * slots_per_node > paths->mask + 1 &&
        !index_nodes(paths, (paths->mask + 1) * 2))
        return 0;
    paths->deep_count += is_deep;
    if (!array_reserve(paths->nodes, paths->capacity, paths->count + 1))
        return 0;
    paths->nodes[paths->count] = (struct path){ .parent = parent, .function = function };
    *paths_slot(paths, parent, function) = (uint32_t)paths->count;
    return (uint32_t)paths->count++;
}

/*
 * Adds to each function the calls of its nodes, and the time beneath the outermost of them. The
 * figures of (other paths) nodes are left out, since the accumulator has already given them to the
 * functions that were on the stack.
 */
static bool add_to_functions(const struct paths *paths, struct snapshot *snapshot)
{
    bool *outermost = inclusive_find_outermost(snapshot);
    struct duration *totals = outermost ? calloc(paths->count, sizeof *totals) : NULL;
    const bool ready = totals != NULL;
    for (uint32_t node = (uint32_t)paths->count - 1; ready && node > TREE_ROOT; node--) {
        const struct path *path = &paths->nodes[node];
        if (!paths_is_overflow(paths, node)) {
            duration_add(&totals[node], path->excl);
            snapshot->functions[path->function].metrics[METRIC_CALLS] += path->calls;
        }
        duration_add(&totals[path->parent], totals[node]);
        if (outermost[node]) {
            snapshot->functions[path->function].metrics[METRIC_INCL] += totals[node].ns;
            snapshot->functions[path->function].metrics[METRIC_INCL_WAIT] += totals[node].wait_ns;
        }
    }
    free(outermost);
    free(totals);
    return ready;
}

bool paths_read(const struct paths *paths, struct snapshot *snapshot)
{
    snapshot->notices |= paths->full ? NOTICE_TREE_FULL : 0;
    snapshot->nodes = calloc(paths->count, sizeof *snapshot->nodes);
    snapshot->node_count = paths->count;
    if (!snapshot->nodes || !snapshot_allocate_node_metrics(snapshot))
        return false;
    for (size_t i = 0; i < paths->count; i++) {
        const struct path *path = &paths->nodes[i];
        snapshot->nodes[i] = (struct node){ path->parent, path->function };
        snapshot->node_metrics[METRIC_CALLS][i] = path->calls;
        snapshot->node_metrics[METRIC_EXCL][i] = path->excl.ns;
        if (snapshot->node_metrics[METRIC_WAIT])
            snapshot->node_metrics[METRIC_WAIT][i] = path->excl.wait_ns;
        if (snapshot->node_metrics[METRIC_SAMPLES])
            snapshot->node_metrics[METRIC_SAMPLES][i] = path->samples;
    }
    for (size_t i = 0; i < paths->code_times.count; i++)
        for (size_t k = 0; k < CODE_TIME_COUNTERS; k++)
            snapshot->node_metrics[code_time_metric(k)][i] = paths->code_times.items[i].ns[k];
    return add_to_functions(paths, snapshot);
}
