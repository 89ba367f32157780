#include "profile/difference.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/map.h"
#include "base/portion.h"
#include "profile/clamp.h"
#include "profile/contents.h"
#include "profile/histogram.h"
#include "profile/inclusive.h"
#include "profile/single_call_lists.h"
#include "profile/snapshot_tracks.h"
#include "profile/snapshot_walks.h"

/* An absent array stays absent. */
static void *copy_array(const void *items, size_t count, size_t item_size, bool *copied)
{
    void *copy = items ? array_copy(items, count, item_size) : NULL;
    *copied &= copy || !items;
    return copy;
}

struct snapshot *snapshot_copy(const struct snapshot *snapshot)
{
    struct snapshot *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *snapshot;
    copy->storage = NULL;
    bool copied = snapshot_copy_walks(copy, snapshot);
    for (enum list_id id = 0; id < LIST_COUNT; id++) {
        struct snapshot_list list = snapshot_get_list(snapshot, id);
        list.items = copy_array(list.items, list.count, list.item_size, &copied);
        snapshot_set_list(copy, id, list);
    }
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        copy->node_metrics[metric] = copy_array(snapshot->node_metrics[metric],
                                                snapshot->node_count, sizeof(uint64_t), &copied);
    if (copied)
        return copy;
    snapshot_free(copy);
    return NULL;
}

/*
 * Returns whether any path's figure shrank. A cost may shrink a little between snapshots, as the
 * estimate of the hook's cost improves.
 */
static bool subtract_metrics(struct snapshot *snapshot, const struct snapshot *earlier)
{
    enum metric sums[METRIC_COUNT];
    size_t count = 0;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (metrics[metric].combination != COMBINE_LEVEL && metric_adds_up(metric))
            sums[count++] = metric;
    /* The functions are too large for the cache, so they are gone through once. */
    for (size_t i = 0; i < earlier->function_count; i++)
        for (const enum metric *sum = sums; sum < sums + count; sum++)
            clamp_subtract(&snapshot->functions[i].metrics[*sum],
                           earlier->functions[i].metrics[*sum]);

    bool shrank = false;
    for (size_t k = 0; k < count; k++) {
        const enum metric metric = sums[k];
        uint64_t *now = snapshot->node_metrics[metric];
        const uint64_t *before = earlier->node_metrics[metric];
        for (size_t i = 0; now && before && i < earlier->node_count; i++) {
            shrank |= now[i] < before[i];
            clamp_subtract(&now[i], before[i]);
        }
    }
    return shrank;
}

/* Returns whether any path's wait had grown by more than its time. */
static bool limit_path_waits(struct snapshot *snapshot)
{
    const uint64_t *times = snapshot->node_metrics[METRIC_EXCL];
    uint64_t *waits = snapshot->node_metrics[METRIC_WAIT];
    bool limited = false;
    for (size_t i = 0; waits && i < snapshot->node_count; i++) {
        if (waits[i] > times[i]) {
            waits[i] = times[i];
            limited = true;
        }
    }
    return limited;
}

static void drop_spans_before(struct snapshot *snapshot, uint64_t start_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span span = snapshot->timeline[i];
        if (span.end_ns > start_ns)
            snapshot->timeline[kept++] = (struct span){ span.end_ns - start_ns, span.node };
    }
    snapshot->span_count = kept;
}

/* Inverted, since a map has no key 0. */
static uint64_t key_at(struct snapshot_list list, size_t item)
{
    return ~list_key(list, item);
}

/* Lists mostly keep their order, so only the items that have moved are looked up. */
static bool subtract_list(struct snapshot *snapshot, enum list_id id, struct snapshot_list earlier)
{
    struct snapshot_list list = snapshot_get_list(snapshot, id);
    struct map moved;
    if (!map_init(&moved))
        return false;
    const size_t end_of_sums = id == LIST_LINES ? LINE_FIRST_LEVEL : list.item_size;
    bool fits = true;
    for (size_t i = 0; fits && i < earlier.count; i++)
        if (i >= list.count || key_at(earlier, i) != key_at(list, i))
            fits = map_put(&moved, key_at(earlier, i), (uint32_t)i + 1);

    for (size_t i = 0; fits && i < list.count; i++) {
        const bool stayed = i < earlier.count && key_at(earlier, i) == key_at(list, i);
        const size_t number = stayed ? i + 1 : map_get(&moved, key_at(list, i));
        for (size_t at = sizeof(uint64_t); number && at < end_of_sums; at += sizeof(uint64_t))
            clamp_subtract(list_counter(list, i, at), *list_counter(earlier, number - 1, at));
    }
    snapshot_drop_empty_items(snapshot, id);
    map_free(&moved);
    return fits;
}

/*
 * A track mostly lists its figures in the same order as before, with new ones between them. So each
 * earlier figure is first sought by reading on, and only those that are not found are looked up.
 */
struct subtraction {
    struct snapshot *snapshot;
    uint32_t *places; /* for each earlier track, as snapshot_find_track gives it */
    size_t *next;     /* for each track, the figure to read on from */
    struct map numbers;
    uint64_t *amounts; /* by number, what is still to be taken away */
    size_t capacity;
};

static void take(uint64_t *value, uint64_t *amount)
{
    const uint64_t taken = MIN(*value, *amount);
    *value -= taken;
    *amount -= taken;
}

static void subtract_in_order(struct subtraction *subtraction, struct track_figure *earlier)
{
    const struct snapshot *snapshot = subtraction->snapshot;
    size_t *next = &subtraction->next[earlier->track];
    while (*next < snapshot->track_figure_count &&
           snapshot->track_figures[*next].track == earlier->track) {
        struct track_figure *figure = &snapshot->track_figures[(*next)++];
        if (figure->item == earlier->item && figure->list == earlier->list &&
            figure->counter == earlier->counter) {
            take(&figure->value, &earlier->value);
            return;
        }
    }
}

static bool subtract_figure(struct track_figure earlier, void *context)
{
    struct subtraction *subtraction = context;
    if (!track_figure_is_sum(&earlier))
        return true;
    earlier.track = subtraction->places[earlier.track];
    subtract_in_order(subtraction, &earlier);
    if (earlier.value == 0)
        return true;
    const size_t count = subtraction->numbers.count;
    uint32_t number;
    if (!array_reserve(subtraction->amounts, subtraction->capacity, count + 1) ||
        !map_number(&subtraction->numbers, track_figure_key(&earlier), &number))
        return false;
    subtraction->amounts[count] = 0;
    subtraction->amounts[number] += earlier.value;
    return true;
}

static bool subtract_figures(struct subtraction *subtraction, const struct snapshot *earlier)
{
    struct snapshot *snapshot = subtraction->snapshot;
    for (size_t i = snapshot->track_figure_count; i-- > 0;)
        subtraction->next[snapshot->track_figures[i].track] = i;
    if (!snapshot_visit_figures(earlier, subtract_figure, subtraction))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->track_figure_count; i++) {
        struct track_figure figure = snapshot->track_figures[i];
        const struct map_entry *entry =
            subtraction->numbers.count ? map_slot(&subtraction->numbers, track_figure_key(&figure))
                                       : NULL;
        if (entry && entry->key)
            take(&figure.value, &subtraction->amounts[entry->value]);
        if (figure.value)
            snapshot->track_figures[kept++] = figure;
    }
    snapshot->track_figure_count = kept;
    return true;
}

static bool subtract_tracks(struct snapshot *snapshot, const struct snapshot *earlier)
{
    struct subtraction figures = {
        .snapshot = snapshot,
        .places = calloc(earlier->track_count + 1, sizeof *figures.places),
        .next = calloc(snapshot->track_count + 1, sizeof *figures.next),
    };
    bool fits = figures.places && figures.next;
    for (size_t i = 0; fits && i < earlier->track_count; i++) {
        const bool stayed =
            i < snapshot->track_count && snapshot->tracks[i].id == earlier->tracks[i].id;
        const size_t place = stayed ? i : snapshot_find_track(snapshot, &earlier->tracks[i]);
        figures.places[i] = (uint32_t)place;
        if (place < snapshot->track_count)
            track_summary_subtract(&snapshot->tracks[place], &earlier->tracks[i]);
    }
    for (size_t i = 0; i < snapshot->track_count; i++)
        snapshot->tracks[i].wait_ns =
            MIN(snapshot->tracks[i].wait_ns, snapshot->tracks[i].total_ns);
    if (fits && snapshot->track_count > 1 && earlier->track_count > 0)
        fits = subtract_figures(&figures, earlier);
    free(figures.next);
    free(figures.places);
    free(figures.amounts);
    map_free(&figures.numbers);
    return fits;
}

bool snapshot_subtract(struct snapshot *snapshot, const struct snapshot *earlier)
{
    const uint64_t whole_ns = snapshot->total_ns;
    const bool shrank = subtract_metrics(snapshot, earlier);
    if ((limit_path_waits(snapshot) || shrank) && !(snapshot->notices & NOTICE_TREE_FULL) &&
        !inclusive_add_up(snapshot, snapshot->functions))
        return false;
    clamp_subtract(&snapshot->elapsed_ns, earlier->elapsed_ns);
    clamp_subtract(&snapshot->overhead_ns, earlier->overhead_ns);
    clamp_subtract(&snapshot->calls, earlier->calls);
    clamp_subtract(&snapshot->samples, earlier->samples);
    clamp_subtract(&snapshot->samples_discarded, earlier->samples_discarded);
    clamp_subtract(&snapshot->gc_ns, earlier->gc_ns);
    clamp_subtract(&snapshot->gc_cycles, earlier->gc_cycles);
    clamp_subtract(&snapshot->preempted_ns, earlier->preempted_ns);
    clamp_subtract(&snapshot->cpu_ns, earlier->cpu_ns);
    for (enum list_id id = LIST_LINES; id < LIST_COUNT; id++)
        if (!subtract_list(snapshot, id, snapshot_get_list(earlier, id)))
            return false;
    snapshot->is_difference = true;
    if (!subtract_tracks(snapshot, earlier) || !clamp_snapshot(snapshot) ||
        !contents_review_sampled(snapshot))
        return false;
    drop_spans_before(snapshot, whole_ns - snapshot->total_ns);
    single_call_lists_drop_before(snapshot, earlier->window_start_ns + earlier->elapsed_ns);
    return histogram_derive_metrics(snapshot);
}

static uint64_t part_left(const struct snapshot *snapshot, const uint64_t *removed_ns,
                          uint32_t node, uint64_t ns)
{
    const uint64_t excl_ns = snapshot_node_metric(snapshot, node, METRIC_EXCL);
    return portion_of(ns, excl_ns - MIN(removed_ns[node], excl_ns), excl_ns);
}

void snapshot_shorten_paths(struct snapshot *snapshot, const uint64_t *removed_ns)
{
    for (size_t i = 0; i < snapshot->path_line_count; i++) {
        struct path_line *line = &snapshot->path_lines[i];
        line->excl_ns = part_left(snapshot, removed_ns, line->node, line->excl_ns);
    }
    uint64_t old_end_ns = 0, end_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span span = snapshot->timeline[i];
        const uint64_t ns = part_left(snapshot, removed_ns, span.node, span.end_ns - old_end_ns);
        old_end_ns = span.end_ns;
        end_ns += ns;
        if (ns > 0)
            snapshot->timeline[kept++] = (struct span){ end_ns, span.node };
    }
    snapshot->span_count = kept;
    for (size_t i = 0; i < snapshot->node_count; i++)
        clamp_subtract(&snapshot->node_metrics[METRIC_EXCL][i], removed_ns[i]);

    /* A thinned timeline has only an estimate of each path's time, and so of the total. */
    const uint64_t total_ns = snapshot_node_total(snapshot, METRIC_EXCL);
    for (size_t i = 0; i < kept; i++)
        snapshot->timeline[i].end_ns = portion_of(total_ns, snapshot->timeline[i].end_ns, end_ns);
}
