#include "export/track_paths.h"

#include <stdlib.h>
#include <sys/param.h>

struct track_path_figure {
    uint32_t track, metric;
    uint64_t value;
};

/* A single track has all figures, and need not list them. */
static size_t count_figures(const struct snapshot *snapshot)
{
    return snapshot->track_count > 1 ? snapshot->track_figure_count : 0;
}

size_t track_paths_estimate(const struct snapshot *snapshot)
{
    size_t count = 0;
    const struct track_figure *figures = snapshot->track_figures;
    for (size_t i = 0; i < count_figures(snapshot); i++)
        count +=
            figures[i].list == LIST_NODES && (i == 0 || figures[i].item != figures[i - 1].item);
    return MAX(count, snapshot->node_count);
}

/* The sort is stable, and a snapshot lists each track's figures together. */
bool track_paths_build(struct track_paths *paths, const struct pruned_tree *tree)
{
    const size_t count = count_figures(tree->snapshot);
    const struct track_figure *figures = tree->snapshot->track_figures;
    uint32_t *ends = calloc(tree->count + 1, sizeof *ends);
    *paths = (struct track_paths){ tree, calloc(count + 1, sizeof *paths->figures), .ends = ends };
    if (!paths->figures || !ends)
        return false;
    for (size_t i = 0; i < count; i++)
        if (figures[i].list == LIST_NODES)
            ends[tree->places[figures[i].item] + 1]++;
    for (size_t i = 1; i < tree->count; i++)
        ends[i] += ends[i - 1];
    for (size_t i = 0; i < count; i++)
        if (figures[i].list == LIST_NODES)
            paths->figures[ends[tree->places[figures[i].item]]++] =
                (struct track_path_figure){ figures[i].track, figures[i].counter,
                                            figures[i].value };
    return true;
}

void track_paths_free(struct track_paths *paths)
{
    free(paths->figures);
    free(paths->ends);
}

static void begin_node(struct track_paths *paths)
{
    const struct pruned_tree *tree = paths->tree;
    const size_t track_count = tree->snapshot->track_count;
    paths->rest.track = track_count > 1 ? (uint32_t)track_count : 0;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        paths->rest.metrics[metric] =
            tree->metrics[metric] ? tree->metrics[metric][paths->next_node] : 0;
    paths->has_rest = true;
    paths->next_node++;
}

bool track_paths_next(struct track_paths *paths, uint32_t node, struct track_path *path)
{
    if (node == paths->next_node)
        begin_node(paths);
    if (paths->next_figure == paths->ends[node]) {
        const bool has_rest = paths->has_rest;
        *path = paths->rest;
        paths->has_rest = false;
        return has_rest;
    }
    const struct track_path_figure *figure = &paths->figures[paths->next_figure];
    *path = (struct track_path){ .track = figure->track };
    uint64_t *own = path->metrics, left = 0;
    for (; paths->next_figure < paths->ends[node] && figure->track == path->track;
         paths->next_figure++, figure++)
        own[figure->metric] += figure->value;
    if (paths->tree->snapshot->clock == PROFILE_CLOCK_CPU)
        own[METRIC_EXCL] -= MIN(own[METRIC_EXCL], own[METRIC_WAIT]);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        own[metric] = MIN(own[metric], paths->rest.metrics[metric]);
        left |= paths->rest.metrics[metric] -= own[metric];
    }
    paths->has_rest = left;
    return true;
}
