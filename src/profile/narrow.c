/*
 * Each figure is rebuilt from the chosen tracks' parts, and is never more than the original's. So
 * the result is sound even if the parts are incomplete or come from a file that is not consistent.
 */
#include "profile/narrow.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/map.h"
#include "base/portion.h"
#include "profile/clamp.h"
#include "profile/contents.h"
#include "profile/difference.h"
#include "profile/histogram.h"
#include "profile/inclusive.h"
#include "profile/single_call_lists.h"
#include "profile/snapshot_walks.h"

/* `context` has the new index of each track, or TRACK_UNKNOWN for one that is not chosen. */
static bool move_track(const void *context, uint32_t *track)
{
    const uint32_t *places = context;
    *track = *track == TRACK_UNKNOWN ? TRACK_UNKNOWN : places[*track];
    return *track != TRACK_UNKNOWN;
}

/* Keeps the chosen tracks, their figures, their single calls and their walks. */
static bool keep_tracks(struct snapshot *part, const bool *is_chosen)
{
    uint32_t *places = calloc(part->track_count, sizeof *places);
    if (!places)
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < part->track_count; i++) {
        places[i] = is_chosen[i] ? (uint32_t)kept : TRACK_UNKNOWN;
        if (is_chosen[i])
            part->tracks[kept++] = part->tracks[i];
    }
    part->track_count = kept;
    kept = 0;
    for (size_t i = 0; i < part->track_figure_count; i++) {
        struct track_figure figure = part->track_figures[i];
        if (!is_chosen[figure.track])
            continue;
        figure.track = places[figure.track];
        part->track_figures[kept++] = figure;
    }
    part->track_figure_count = kept;
    single_call_lists_move_tracks(part, move_track, places);
    snapshot_move_walks(part, places);
    free(places);
    return true;
}

static bool narrow_paths(struct snapshot *part, const struct snapshot *whole)
{
    uint64_t *others_ns = calloc(part->node_count, sizeof *others_ns);
    if (!others_ns)
        return false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (part->node_metrics[metric])
            memset(part->node_metrics[metric], 0, part->node_count * sizeof(uint64_t));
    for (size_t i = 0; i < part->track_figure_count; i++) {
        const struct track_figure *figure = &part->track_figures[i];
        if (figure->list != LIST_NODES)
            continue;
        uint64_t *own = &part->node_metrics[figure->counter][figure->item];
        *own = MIN(*own + figure->value, whole->node_metrics[figure->counter][figure->item]);
    }
    uint64_t *times = part->node_metrics[METRIC_EXCL], *waits = part->node_metrics[METRIC_WAIT];
    for (size_t i = 0; i < part->node_count; i++) {
        if (waits)
            waits[i] = MIN(waits[i], times[i]);
        others_ns[i] = whole->node_metrics[METRIC_EXCL][i] - times[i];
        times[i] += others_ns[i];
    }
    snapshot_shorten_paths(part, others_ns);
    free(others_ns);
    return true;
}

/* As for the whole profile, it is at least the average and at most the inclusive time. */
static uint64_t longest_call(const struct snapshot *part, const struct function *function,
                             enum metric metric, uint64_t incl_ns)
{
    const uint64_t calls = function->metrics[METRIC_CALLS], measured_ns = function->metrics[metric];
    if (part->is_difference)
        return calls || incl_ns ? measured_ns : 0;
    const uint64_t average_ns =
        calls && !function->is_uncounted ? (incl_ns + calls / 2) / calls : 0;
    return MIN(MAX(measured_ns, average_ns), incl_ns);
}

static void narrow_longest_calls(const struct snapshot *part, struct function *function,
                                 const uint64_t all[METRIC_COUNT])
{
    uint64_t *own = function->metrics;
    const uint64_t incl_ns = own[METRIC_INCL], cpu_ns = incl_ns - own[METRIC_INCL_WAIT];
    own[METRIC_MAX] = MIN(all[METRIC_MAX], longest_call(part, function, METRIC_MAX, incl_ns));
    own[METRIC_CPU_MAX] =
        MIN(all[METRIC_CPU_MAX], longest_call(part, function, METRIC_CPU_MAX, cpu_ns));
    own[METRIC_LAP_MAX] = MIN(all[METRIC_LAP_MAX], own[METRIC_MAX]);
    own[METRIC_CPU_LAP_MAX] = MIN(all[METRIC_CPU_LAP_MAX], own[METRIC_CPU_MAX]);
    own[METRIC_MAX_BOUND] = own[METRIC_CALLS] || incl_ns ? all[METRIC_MAX_BOUND] : 0;
}

static bool narrow_table(struct snapshot *part, const struct snapshot *whole)
{
    for (size_t i = 0; i < part->function_count; i++) {
        memset(part->functions[i].metrics, 0, sizeof part->functions[i].metrics);
        part->functions[i].on_stack = false;
    }
    for (size_t i = 0; i < part->track_figure_count; i++) {
        const struct track_figure *figure = &part->track_figures[i];
        if (figure->list != LIST_FUNCTIONS)
            continue;
        uint64_t *own = &part->functions[figure->item].metrics[figure->counter];
        *own = MAX(*own, figure->value);
    }
    if (!inclusive_add_up(part, part->functions))
        return false;
    for (size_t i = 0; i < part->function_count; i++) {
        struct function *function = &part->functions[i];
        narrow_longest_calls(part, function, whole->functions[i].metrics);
        function->is_uncounted &= function->metrics[METRIC_INCL] > 0;
    }
    if (part->notices & NOTICE_TREE_FULL)
        part->notices = (part->notices & ~(unsigned)NOTICE_TREE_FULL) | NOTICE_TRACKS_FULL;
    return true;
}

static bool narrow_list(struct snapshot *part, enum list_id id, struct snapshot_list all)
{
    struct snapshot_list list = snapshot_get_list(part, id);
    if (list.count == 0)
        return true;
    struct map numbers; /* from an inverted key, since a map has no key 0, to its index plus 1 */
    bool fits = map_init(&numbers);
    for (size_t i = 0; fits && i < list.count; i++) {
        fits = map_put(&numbers, ~list_key(list, i), (uint32_t)i + 1);
        memset(list_counter(list, i, sizeof(uint64_t)), 0, list.item_size - sizeof(uint64_t));
    }
    for (size_t i = 0; fits && i < part->track_figure_count; i++) {
        const struct track_figure *figure = &part->track_figures[i];
        const size_t number = figure->list == id ? map_get(&numbers, ~figure->item) : 0;
        if (!number)
            continue;
        const size_t at = figure->counter * sizeof(uint64_t);
        uint64_t *own = list_counter(list, number - 1, at);
        *own = MIN(*own + figure->value, *list_counter(all, number - 1, at));
    }
    map_free(&numbers);
    snapshot_drop_empty_items(part, id);
    return fits;
}

/*
 * The heaps of finished tracks count only once none is alive. They may have followed one another,
 * so their sum counts only as far as the whole profile's heap.
 */
static void narrow_totals(struct snapshot *part, const struct snapshot *whole)
{
    struct track_summary sum = { 0 };
    bool any_is_alive = false;
    uint64_t largest_heap = 0;
    part->heap_bytes = 0;
    for (size_t i = 0; i < part->track_count; i++) {
        const bool is_alive = part->tracks[i].activity != TRACK_FINISHED;
        track_summary_add(&sum, &part->tracks[i]);
        part->heap_bytes += is_alive ? part->tracks[i].heap_bytes : 0;
        any_is_alive |= is_alive;
        largest_heap = MAX(largest_heap, part->tracks[i].heap_bytes);
    }
    if (!any_is_alive)
        part->heap_bytes = MAX(largest_heap, MIN(sum.heap_bytes, whole->heap_bytes));
    part->overhead_ns = sum.overhead_ns;
    part->preempted_ns = sum.preempted_ns;
    part->cpu_ns = sum.cpu_ns;
    part->gc_cycles = sum.gc_cycles;
    part->calls = snapshot_node_total(part, METRIC_CALLS);
    part->samples =
        part->contents & CONTENT_SAMPLES ? snapshot_node_total(part, METRIC_SAMPLES) : 0;
    part->samples_discarded = portion_of(whole->samples_discarded, part->samples, whole->samples);
    part->gc_ns = part->gc_function ? part->functions[part->gc_function].metrics[METRIC_INCL] : 0;
}

static bool is_busier(const struct track_summary *one, const struct track_summary *other)
{
    if ((one->activity == TRACK_RUNNING) != (other->activity == TRACK_RUNNING))
        return one->activity == TRACK_RUNNING;
    return one->total_ns - one->wait_ns > other->total_ns - other->wait_ns;
}

static bool narrow_stack(struct snapshot *part)
{
    const struct track_summary *busiest = NULL;
    for (size_t i = 0; i < part->track_count; i++) {
        const struct track_summary *track = &part->tracks[i];
        for (size_t depth = 0; depth < track->stack_depth; depth++)
            part->functions[part->track_stacks[track->stack_start + depth]].on_stack = true;
        if (track->stack_depth && (!busiest || is_busier(track, busiest)))
            busiest = track;
    }
    return snapshot_set_stack(part, busiest);
}

/* The part of a mixed profile may be wholly traced or wholly sampled, and then looks it. */
static bool narrow_contents(struct snapshot *part)
{
    if (!(part->contents & CONTENT_MIXED))
        return true;
    bool has_sampled = false, has_traced = false;
    for (size_t i = 0; i < part->track_count; i++) {
        has_sampled |= (part->tracks[i].mode & CONTENT_SAMPLES) != 0;
        has_traced |= !contents_are_only_sampled(part->tracks[i].mode);
    }
    if (has_sampled == has_traced)
        return contents_review_sampled(part);
    const unsigned of_others = has_sampled ? CONTENT_GC : CONTENT_SAMPLES | CONTENT_JIT;
    contents_keep(part, part->contents & ~(CONTENT_MIXED | of_others));
    part->abort_count = has_sampled ? part->abort_count : 0;
    return true;
}

static bool narrow(struct snapshot *part, const struct snapshot *whole, const bool *is_chosen)
{
    if (!keep_tracks(part, is_chosen) || !narrow_paths(part, whole) || !narrow_table(part, whole))
        return false;
    for (enum list_id id = LIST_LINES; id < LIST_COUNT; id++)
        if (id != LIST_PATH_LINES && !narrow_list(part, id, snapshot_get_list(whole, id)))
            return false;
    snapshot_drop_empty_items(part, LIST_PATH_LINES);
    narrow_totals(part, whole);
    return narrow_contents(part) && narrow_stack(part) && clamp_snapshot(part) &&
           histogram_derive_metrics(part);
}

struct snapshot *snapshot_narrow(const struct snapshot *snapshot, const bool *is_chosen)
{
    bool takes_all = true;
    for (size_t i = 0; i < snapshot->track_count; i++)
        takes_all &= is_chosen[i];
    struct snapshot *part = snapshot_copy(snapshot);
    if (!part || takes_all || narrow(part, snapshot, is_chosen))
        return part;
    snapshot_free(part);
    return NULL;
}
