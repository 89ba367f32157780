#include "profile/snapshot_tracks.h"

#include <string.h>

/* As tracks.c folds: into the first track of the same command, or else into the last of all. */
size_t snapshot_find_track(const struct snapshot *snapshot, const struct track_summary *earlier)
{
    const struct track_summary *tracks = snapshot->tracks;
    for (size_t i = 0; i < snapshot->track_count; i++)
        if (tracks[i].id == earlier->id)
            return i;
    for (size_t i = 0; i < snapshot->track_count; i++)
        if (tracks[i].count > 1 &&
            (strcmp(tracks[i].command, earlier->command) == 0 ||
             (i + 1 == snapshot->track_count && tracks[i].command[0] == '\0')))
            return i;
    return snapshot->track_count;
}

struct visit {
    figure_visitor *visitor;
    void *context;
    bool goes_on;
};

static void visit_own(struct visit *visit, enum list_id list, uint64_t item, size_t counter,
                      uint64_t value)
{
    const struct track_figure figure = { item, 0, (uint16_t)list, (uint16_t)counter, value };
    visit->goes_on = visit->goes_on && (value == 0 || visit->visitor(figure, visit->context));
}

static void visit_whole(const struct snapshot *snapshot, struct visit *visit)
{
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const uint64_t *figures = snapshot->functions[i].metrics;
        visit_own(visit, LIST_FUNCTIONS, i, METRIC_MAX, figures[METRIC_MAX]);
        visit_own(visit, LIST_FUNCTIONS, i, METRIC_CPU_MAX, figures[METRIC_CPU_MAX]);
    }
    for (size_t i = 0; i < snapshot->node_count; i++)
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            if (snapshot->node_metrics[metric])
                visit_own(visit, LIST_NODES, i, metric, snapshot->node_metrics[metric][i]);
    for (enum list_id id = LIST_LINES; id < LIST_COUNT; id++) {
        const struct snapshot_list list = snapshot_get_list(snapshot, id);
        for (size_t i = 0; id != LIST_PATH_LINES && i < list.count; i++)
            for (size_t word = 1; word < list.item_size / sizeof(uint64_t); word++)
                visit_own(visit, id, list_key(list, i), word,
                          *list_counter(list, i, word * sizeof(uint64_t)));
    }
}

bool snapshot_visit_figures(const struct snapshot *snapshot, figure_visitor *visit, void *context)
{
    struct visit state = { visit, context, true };
    if (snapshot->track_count <= 1)
        visit_whole(snapshot, &state);
    else
        for (size_t i = 0; state.goes_on && i < snapshot->track_figure_count; i++)
            state.goes_on = visit(snapshot->track_figures[i], context);
    return state.goes_on;
}
