#include "profile/snapshot_tracks.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"

size_t snapshot_find_track(const struct snapshot *snapshot, const struct track_summary *earlier)
{
    size_t found = snapshot->track_count;
    enum track_fit best = FIT_NONE;
    for (size_t i = 0; i < snapshot->track_count; i++) {
        const struct track_summary *track = &snapshot->tracks[i];
        if (track->id == earlier->id)
            return i;
        const enum track_fit fit = track->count > 1 ? track_fit(track, earlier) : FIT_NONE;
        found = fit > best ? i : found;
        best = MAX(best, fit);
    }
    return found;
}

uint64_t snapshot_gross_ns(const struct snapshot *snapshot)
{
    const uint64_t ns = snapshot->total_ns + snapshot->overhead_ns + snapshot->preempted_ns;
    return snapshot->track_count > 1 ? MAX(snapshot->elapsed_ns, ns) : snapshot->elapsed_ns;
}

struct track_summary snapshot_as_track(const struct snapshot *snapshot)
{
    const bool has_waits = snapshot->contents & CONTENT_WAITING;
    struct track_summary track = {
        .id = 1,
        .count = 1,
        .mode = snapshot->contents & (CONTENT_LINES | CONTENT_OPCODES | CONTENT_SAMPLES),
        .activity = TRACK_FINISHED,
        .calls = snapshot->calls,
        .total_ns = snapshot->total_ns,
        .wait_ns = has_waits ? snapshot_node_total(snapshot, METRIC_WAIT) : 0,
        .overhead_ns = snapshot->overhead_ns,
        .preempted_ns = snapshot->preempted_ns,
        .cpu_ns = snapshot->cpu_ns,
        .gc_cycles = snapshot->gc_cycles,
        .heap_bytes = snapshot->heap_bytes,
    };
    text_clean(track.command, sizeof track.command, snapshot->command, strlen(snapshot->command));
    return track;
}

bool snapshot_count_tracks(const struct snapshot *snapshot, struct track_census *census)
{
    struct map processes = { 0 }, runs = { 0 };
    bool counted = true;
    *census = (struct track_census){ 0 };
    for (size_t i = 0; counted && i < snapshot->track_count; i++) {
        const struct track_summary *track = &snapshot->tracks[i];
        uint32_t number;
        census->states += track->count;
        census->has_more_runs |= !track->run;
        census->has_more_processes |= !track->pid;
        counted =
            (!track->run || map_number(&runs, track->run, &number)) &&
            (!track->pid ||
             map_number(&processes, (uint64_t)track->run << 32 | (uint32_t)track->pid, &number));
    }
    census->processes = processes.count;
    census->runs = (uint32_t)runs.count;
    map_free(&processes);
    map_free(&runs);
    return counted;
}

uint64_t snapshot_resident_bytes(const struct snapshot *snapshot)
{
    struct map processes = { 0 };
    uint64_t of_alive = 0, largest = 0;
    for (size_t i = 0; i < snapshot->track_count; i++) {
        const struct track_summary *track = &snapshot->tracks[i];
        const uint64_t key = ~((uint64_t)track->run << 32 | (uint32_t)track->pid);
        const size_t count = processes.count;
        uint32_t number;
        if (track->activity != TRACK_FINISHED && map_number(&processes, key, &number) &&
            number == count)
            of_alive += track->resident_bytes;
        largest = MAX(largest, track->resident_bytes);
    }
    const bool any_is_alive = processes.count > 0;
    map_free(&processes);
    return any_is_alive ? of_alive : largest;
}

struct figure_visit {
    figure_visitor *visitor;
    void *context;
    bool goes_on;
};

static void visit_own(struct figure_visit *visit, enum list_id list, uint64_t item, size_t counter,
                      uint64_t value)
{
    const struct track_figure figure = { item, 0, (uint16_t)list, (uint16_t)counter, value };
    visit->goes_on = visit->goes_on && (value == 0 || visit->visitor(figure, visit->context));
}

static void visit_whole(const struct snapshot *snapshot, struct figure_visit *visit)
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
    struct figure_visit state = { visit, context, true };
    if (snapshot->track_count <= 1)
        visit_whole(snapshot, &state);
    else
        for (size_t i = 0; state.goes_on && i < snapshot->track_figure_count; i++)
            state.goes_on = visit(snapshot->track_figures[i], context);
    return state.goes_on;
}

bool track_figure_has_known_counter(const struct track_figure *figure)
{
    static const struct snapshot any;
    const size_t counter = figure->counter;
    if (figure->list == LIST_FUNCTIONS)
        return counter == METRIC_MAX || counter == METRIC_CPU_MAX;
    if (figure->list == LIST_NODES)
        return counter < METRIC_COUNT && metrics[counter].by_path;
    return figure->list >= LIST_LINES && figure->list < LIST_COUNT &&
           figure->list != LIST_PATH_LINES && counter > 0 &&
           counter < snapshot_get_list(&any, figure->list).item_size / sizeof(uint64_t);
}
