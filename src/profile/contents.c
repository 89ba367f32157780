#include "profile/contents.h"

#include <stdlib.h>

#include "profile/single_call_lists.h"

static void drop_metric(struct snapshot *snapshot, enum metric metric)
{
    for (size_t i = 0; i < snapshot->function_count; i++)
        snapshot->functions[i].metrics[metric] = 0;
    for (size_t i = 0; metrics[metric].in_line && i < snapshot->line_count; i++)
        *line_metric(&snapshot->lines[i], metric) = 0;
    free(snapshot->node_metrics[metric]);
    snapshot->node_metrics[metric] = NULL;
}

void contents_keep(struct snapshot *snapshot, unsigned contents)
{
    snapshot->contents = contents;
    snapshot->notices &= contents & CONTENT_SAMPLES ? ~0U : ~(unsigned)NOTICE_SAMPLED;
    for (size_t i = 0; !(contents & CONTENT_MIXED) && i < snapshot->function_count; i++)
        snapshot->functions[i].is_sampled = false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (!metric_is_held(metric, contents))
            drop_metric(snapshot, metric);
    if (!(contents & (CONTENT_LINES | CONTENT_CALL_SITES)))
        snapshot->line_count = snapshot->path_line_count = 0;
    if (!contents_have_line_times(contents)) {
        snapshot->path_line_count = 0;
        for (size_t i = 0; i < snapshot->line_count; i++)
            snapshot->lines[i].excl_ns = 0;
    }
    for (size_t i = 0; !(contents & CONTENT_GROWTH) && i < snapshot->line_count; i++)
        snapshot->lines[i].alloc_bytes = snapshot->lines[i].allocs = snapshot->lines[i].live_bytes =
            0;
    if (!(contents & CONTENT_OPCODES))
        snapshot->opcode_count = snapshot->pair_count = 0;
    if (!(contents & CONTENT_MEMORY))
        snapshot_drop_walks(snapshot);
    if (!(contents & CONTENT_ELAPSED))
        single_call_lists_clear(snapshot);
    if (!(contents & CONTENT_WAITING)) {
        snapshot->preempted_ns = snapshot->cpu_ns = 0;
        for (struct track_summary *track = snapshot->tracks;
             track < snapshot->tracks + snapshot->track_count; track++)
            track->wait_ns = track->preempted_ns = track->cpu_ns = 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->track_figure_count; i++) {
        const struct track_figure *figure = &snapshot->track_figures[i];
        if (figure->list < LIST_LINES ? metric_is_held(figure->counter, contents)
                                      : snapshot_get_list(snapshot, figure->list).count > 0)
            snapshot->track_figures[kept++] = *figure;
    }
    snapshot->track_figure_count = kept;
}

bool contents_review_sampled(struct snapshot *snapshot)
{
    /* A full tree does not show every function that a sample was within. */
    if (!(snapshot->contents & CONTENT_MIXED) ||
        (snapshot->notices & (NOTICE_TREE_FULL | NOTICE_TRACKS_FULL)))
        return true;
    bool *is_above_sample = calloc(snapshot->node_count, sizeof *is_above_sample);
    if (!is_above_sample)
        return false;
    for (size_t i = 0; i < snapshot->function_count; i++)
        snapshot->functions[i].is_sampled = false;
    for (size_t i = snapshot->node_count; i-- > TREE_ROOT + 1;) {
        if (!is_above_sample[i] && snapshot_node_metric(snapshot, i, METRIC_SAMPLES) == 0)
            continue;
        is_above_sample[snapshot->nodes[i].parent] = true;
        snapshot->functions[snapshot->nodes[i].function].is_sampled = true;
    }
    free(is_above_sample);
    return true;
}
