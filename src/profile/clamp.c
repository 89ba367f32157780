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
    if (!(snapshot->contents & CONTENT_LINES))
        return true;
    uint64_t *left = calloc(MAX(snapshot->function_count, snapshot->node_count), sizeof *left);
    if (!left)
        return false;
    for (size_t i = 0; i < snapshot->function_count; i++)
        left[i] = snapshot->functions[i].metrics[METRIC_EXCL];
    for (size_t i = 0; i < snapshot->line_count; i++)
        spend(&snapshot->lines[i].excl_ns, &left[snapshot->lines[i].function]);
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
    for (size_t i = 0; i < snapshot->line_count; i++) {
        limit(&snapshot->lines[i].incl_wait_ns, snapshot->lines[i].incl_ns);
        limit(&snapshot->lines[i].c_wait_ns, snapshot->lines[i].c_ns);
    }
}

bool clamp_snapshot(struct snapshot *snapshot)
{
    clamp_total(snapshot);
    if (!clamp_own_times_of_lines(snapshot))
        return false;
    if (snapshot->contents & CONTENT_CALL_SITES)
        clamp_call_sites(snapshot);
    if (snapshot_includes_waits(snapshot))
        clamp_waits(snapshot);
    return true;
}
