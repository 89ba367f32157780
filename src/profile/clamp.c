#include "profile/clamp.h"

#include <stdlib.h>
#include <sys/param.h>

static void limit(uint64_t *value, uint64_t most)
{
    *value = MIN(*value, most);
}

/* Limits a cost to what is left of a budget, and takes it out of the budget. */
static void spend(uint64_t *cost, uint64_t *left)
{
    limit(cost, *left);
    *left -= *cost;
}

/*
 * Makes the functions and the call paths add up to the same total. They can differ when the tree is
 * full, since the functions cannot then be rebuilt from it; the larger sum is cut down.
 */
static void clamp_total(struct snapshot *snapshot)
{
    uint64_t in_table = 0, in_tree = snapshot_node_total(snapshot, METRIC_EXCL);
    for (size_t i = 0; i < snapshot->function_count; i++)
        in_table += snapshot->functions[i].metrics[METRIC_EXCL];
    snapshot->total_ns = in_table = in_tree = MIN(in_table, in_tree);

    for (size_t i = 0; i < snapshot->node_count; i++)
        spend(&snapshot->node_metrics[METRIC_EXCL][i], &in_tree);
    for (size_t i = 0; i < snapshot->function_count; i++) {
        struct function *function = &snapshot->functions[i];
        spend(&function->metrics[METRIC_EXCL], &in_table);
        function->metrics[METRIC_INCL] =
            MIN(MAX(function->metrics[METRIC_INCL], function->metrics[METRIC_EXCL]),
                snapshot->total_ns);
    }
    limit(&snapshot->gc_ns, snapshot->total_ns);
}

/* Lines add up to at most the cost of their function or path. */
static bool clamp_own_times_of_lines(struct snapshot *snapshot)
{
    if (!contents_have_line_times(snapshot->contents))
        return true;
    uint64_t *left = calloc(MAX(snapshot->function_count, snapshot->node_count), sizeof *left);
    if (!left)
        return false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!metric_is_divided_among_lines(metric) || !metric_is_held(metric, snapshot->contents))
            continue;
        for (size_t i = 0; i < snapshot->function_count; i++)
            left[i] = snapshot->functions[i].metrics[metric];
        for (size_t i = 0; i < snapshot->line_count; i++)
            spend(line_metric(&snapshot->lines[i], metric), &left[snapshot->lines[i].function]);
    }
    for (size_t i = 0; i < snapshot->node_count; i++)
        left[i] = snapshot->node_metrics[METRIC_EXCL][i];
    for (size_t i = 0; i < snapshot->path_line_count; i++)
        spend(&snapshot->path_lines[i].excl_ns, &left[snapshot->path_lines[i].node]);
    free(left);
    return true;
}

static void clamp_call_sites(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->line_count; i++) {
        struct line *line = &snapshot->lines[i];
        line->incl_ns = MIN(MAX(line->incl_ns, line->excl_ns + line->c_ns),
                            snapshot->functions[line->function].metrics[METRIC_INCL]);
        limit(&line->c_ns, line->incl_ns - line->excl_ns);
    }
}

static void clamp_waits(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->function_count; i++) {
        uint64_t *figures = snapshot->functions[i].metrics;
        limit(&figures[METRIC_WAIT], figures[METRIC_EXCL]);
        limit(&figures[METRIC_INCL_WAIT], figures[METRIC_INCL]);
    }
    for (size_t i = 0; i < snapshot->node_count; i++)
        limit(&snapshot->node_metrics[METRIC_WAIT][i], snapshot->node_metrics[METRIC_EXCL][i]);
}

static void limit_code(uint64_t *compiled, uint64_t *interpreted, uint64_t *with_inlined,
                       uint64_t running_ns)
{
    spend(compiled, &running_ns);
    spend(interpreted, &running_ns);
    limit(with_inlined, *compiled);
}

static void clamp_code(struct snapshot *snapshot)
{
    const bool has_waits = snapshot_includes_waits(snapshot);
    for (size_t i = 0; i < snapshot->function_count; i++) {
        uint64_t *own = snapshot->functions[i].metrics;
        limit_code(&own[METRIC_COMPILED], &own[METRIC_INTERPRETED], &own[METRIC_WITH_INLINED],
                   own[METRIC_EXCL] - (has_waits ? own[METRIC_WAIT] : 0));
    }
    uint64_t *const *paths = snapshot->node_metrics;
    for (size_t i = 0; i < snapshot->node_count; i++)
        limit_code(&paths[METRIC_COMPILED][i], &paths[METRIC_INTERPRETED][i],
                   &paths[METRIC_WITH_INLINED][i],
                   paths[METRIC_EXCL][i] - (has_waits ? paths[METRIC_WAIT][i] : 0));
}

static void clamp_parts_of_lines(struct snapshot *snapshot)
{
    const bool has_waits = snapshot_includes_waits(snapshot);
    for (size_t i = 0; i < snapshot->line_count; i++) {
        struct line *line = &snapshot->lines[i];
        limit_code(&line->compiled_ns, &line->interpreted_ns, &line->with_inlined_ns,
                   line->excl_ns);
        if (has_waits) {
            limit(&line->incl_wait_ns, line->incl_ns);
            limit(&line->c_wait_ns, line->c_ns);
        }
    }
}

bool clamp_snapshot(struct snapshot *snapshot)
{
    clamp_total(snapshot);
    if (snapshot_includes_waits(snapshot))
        clamp_waits(snapshot);
    if (snapshot->contents & CONTENT_JIT)
        clamp_code(snapshot);
    if (!clamp_own_times_of_lines(snapshot))
        return false;
    if (snapshot->contents & CONTENT_CALL_SITES)
        clamp_call_sites(snapshot);
    clamp_parts_of_lines(snapshot);
    return true;
}
