#include "profile/track_snapshot.h"

#include <stdlib.h>

#include "base/array.h"
#include "profile/heap_figures.h"

struct track_reading {
    struct snapshot *snapshot;
    struct accumulator *accumulator;
    size_t stack_capacity, figure_capacity;
    struct heap_reading heaps;
    bool peak_is_past;
    bool has_failed;
};

static void add_figure(struct track_reading *reading, enum list_id list, uint64_t item,
                       size_t counter, uint64_t value)
{
    struct snapshot *snapshot = reading->snapshot;
    if (value == 0)
        return;
    if (!array_reserve(snapshot->track_figures, reading->figure_capacity,
                       snapshot->track_figure_count + 1)) {
        reading->has_failed = true;
        return;
    }
    snapshot->track_figures[snapshot->track_figure_count++] = (struct track_figure){
        item, (uint32_t)snapshot->track_count, (uint16_t)list, (uint16_t)counter, value,
    };
}

static void add_metrics(struct track_reading *reading, enum list_id list, struct item item,
                        const enum metric *order, const uint64_t *counters)
{
    for (size_t i = 0; i < item_counter_counts[item.kind]; i++)
        if (metric_is_known(order[i], reading->snapshot->contents))
            add_figure(reading, list, item.index, order[i], counters[i]);
}

static uint64_t key_of(const void *list_item)
{
    uint64_t key;
    return *(const uint64_t *)memcpy(&key, list_item, sizeof key);
}

static void add_line_figure(struct track_reading *reading, uint32_t row, enum metric metric,
                            uint64_t value)
{
    if (row)
        add_figure(reading, LIST_LINES, key_of(&reading->accumulator->steps.rows[row]),
                   metrics[metric].in_line / sizeof value, value);
}

static void add_item(struct track_reading *reading, struct item item, const uint64_t *counters)
{
    static const enum metric of_path[ITEM_MOST_COUNTERS] = { METRIC_CALLS, METRIC_SAMPLES,
                                                             METRIC_EXCL, METRIC_WAIT };
    static const enum metric of_blocks[ITEM_MOST_COUNTERS] = { METRIC_ALLOC, METRIC_ALLOCS };
    static const enum metric of_function[ITEM_MOST_COUNTERS] = { METRIC_MAX, METRIC_CPU_MAX };
    const struct steps *steps = &reading->accumulator->steps;
    if (item.kind == ITEM_PATH || item.kind == ITEM_BLOCKS) {
        add_metrics(reading, LIST_NODES, item, item.kind == ITEM_PATH ? of_path : of_blocks,
                    counters);
    } else if (item.kind == ITEM_FUNCTION) {
        add_metrics(reading, LIST_FUNCTIONS, item, of_function, counters);
    } else if (item.kind == ITEM_PATH_CODE) {
        for (size_t i = 0; i < CODE_TIME_COUNTERS; i++)
            add_figure(reading, LIST_NODES, item.index, code_time_metric(i), counters[i]);
    } else if (item.kind == ITEM_ROW_CODE) {
        for (size_t i = 0; i < CODE_TIME_COUNTERS; i++)
            add_line_figure(reading, item.index, code_time_metric(i), counters[i]);
    } else if (item.kind == ITEM_ROW_BLOCKS) {
        for (size_t i = 0; i < item_counter_counts[ITEM_ROW_BLOCKS]; i++)
            add_line_figure(reading, item.index, of_blocks[i], counters[i]);
    } else if (item.kind == ITEM_BUCKET) {
        for (size_t i = 0; item.index && i < item_counter_counts[ITEM_BUCKET]; i++)
            add_figure(reading, LIST_BUCKETS,
                       key_of(&reading->accumulator->times.buckets[item.index]), 1 + i,
                       counters[i]);
    } else if (item.kind == ITEM_PAIR && item.index) {
        add_figure(reading, LIST_PAIRS, key_of(&steps->pairs[item.index]), 1, *counters);
    } else if (item.index) {
        /* A row's counters are in the order of a line's, of which an opcode has the first two. */
        const struct step_row *row = &steps->rows[item.index];
        for (size_t i = 0; i < (row->is_opcode ? 2 : ITEM_MOST_COUNTERS); i++)
            add_figure(reading, row->is_opcode ? LIST_OPCODES : LIST_LINES, key_of(row), 1 + i,
                       counters[i]);
    }
}

static void add_figures_of_heap(struct track_reading *reading, const struct heap *heap,
                                unsigned parts)
{
    for (size_t i = 0; i < heap->owner_count; i++) {
        const struct heap_origin origin = heap->owners[i].origin;
        const struct heap_figures figures = heap_figures_of(heap, i, parts);
        for (size_t k = 0; k < HEAP_METRIC_COUNT; k++) {
            add_figure(reading, LIST_NODES, origin.node, heap_metrics[k], figures.values[k]);
            add_line_figure(reading, origin.row, heap_metrics[k], figures.values[k]);
        }
    }
}

static void read_heap(struct track_reading *reading, const struct track *track, bool is_live)
{
    struct snapshot *snapshot = reading->snapshot;
    snapshot->heap_bytes += is_live ? track->summary.heap_bytes : 0;
    if (!(snapshot->contents & CONTENT_MEMORY))
        return;
    const unsigned parts =
        (is_live ? HEAP_PART_LIVE : 0) | (reading->peak_is_past ? 0 : HEAP_PART_PEAK);
    heap_reading_add(&reading->heaps, &track->heap, parts);
    if (reading->accumulator->changes.is_on)
        add_figures_of_heap(reading, &track->heap, parts);
}

/* The peaks of the heaps that there are add up, unless one that has gone was higher than that. */
static bool peak_is_past(const struct tracks *tracks)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < tracks->alive.count; i++)
        bytes += tracks->alive.items[i]->heap.peak_bytes;
    for (size_t i = 0; i < tracks->finished.count; i++)
        bytes += tracks->finished.items[i]->heap.peak_bytes;
    return tracks->released.peak_bytes > bytes;
}

static struct track_summary *read_track(struct track_reading *reading, const struct track *track,
                                        bool heap_is_live)
{
    struct snapshot *snapshot = reading->snapshot;
    struct item item;
    const uint64_t *counters;
    for (size_t place = 0; (counters = track_figures_next(&track->figures, &place, &item));)
        add_item(reading, item, counters);
    read_heap(reading, track, heap_is_live);
    struct track_summary *summary = &snapshot->tracks[snapshot->track_count++];
    *summary = track->summary;
    if (!reading->accumulator->changes.is_on)
        summary->calls = snapshot->calls;
    snapshot->overhead_ns += summary->overhead_ns;
    snapshot->preempted_ns += summary->preempted_ns;
    snapshot->cpu_ns += summary->cpu_ns;
    snapshot->gc_cycles += summary->gc_cycles;
    return summary;
}

/* Of the current track. */
static void read_stack(struct track_reading *reading, const struct track *track,
                       struct track_summary *summary)
{
    struct snapshot *snapshot = reading->snapshot;
    const struct frame *top = accumulator_frame_beneath(reading->accumulator, track->frames_gone);
    const size_t start = snapshot->track_stack_count;
    const size_t depth = accumulator_read_stack(reading->accumulator, top, NULL);
    if (!array_reserve(snapshot->track_stacks, reading->stack_capacity, start + depth + 1)) {
        reading->has_failed = true;
        return;
    }
    accumulator_read_stack(reading->accumulator, top, &snapshot->track_stacks[start]);
    for (size_t i = 0; i < depth; i++)
        snapshot->functions[snapshot->track_stacks[start + i]].on_stack = true;
    summary->stack_start = (uint32_t)start;
    summary->stack_depth = (uint32_t)depth;
    snapshot->track_stack_count += depth;
}

/* Returns the busiest since the last snapshot of those that are within a function, or NULL. */
static const struct track_summary *read_alive(struct track_reading *reading, struct tracks *tracks,
                                              bool shows_stacks)
{
    struct track *current = tracks->current;
    const struct track_summary *busiest = NULL;
    uint64_t most_ns = 0;
    for (size_t i = 0; i < tracks->alive.count; i++) {
        struct track *track = tracks->alive.items[i];
        struct track_summary *summary = read_track(reading, track, true);
        tracks_switch(tracks, reading->accumulator, track);
        if (shows_stacks && !track->hides_stack)
            read_stack(reading, track, summary);
        const uint64_t running_ns = summary->total_ns - summary->wait_ns;
        if (summary->stack_depth && (!busiest || running_ns - track->running_ns > most_ns)) {
            busiest = summary;
            most_ns = running_ns - track->running_ns;
        }
        track->running_ns = running_ns;
    }
    tracks_switch(tracks, reading->accumulator, current);
    return busiest;
}

bool track_snapshot_read(struct tracks *tracks, struct accumulator *accumulator,
                         struct snapshot *snapshot, bool shows_stacks)
{
    struct track_reading reading = { .snapshot = snapshot,
                                     .accumulator = accumulator,
                                     .peak_is_past = peak_is_past(tracks) };
    snapshot->notices |= tracks->is_incomplete ? NOTICE_TRACKS_FULL : 0;
    snapshot->tracks =
        calloc(tracks->alive.count + tracks->finished.count + tracks->folded.count + 1,
               sizeof *snapshot->tracks);
    if (!snapshot->tracks || ((snapshot->contents & CONTENT_MEMORY) &&
                              !heap_reading_begin(&reading.heaps, snapshot, &accumulator->steps)))
        return false;
    const struct track_summary *busiest = read_alive(&reading, tracks, shows_stacks);
    /* Once all states have finished, the heaps that the last of them had are the result. */
    for (size_t i = 0; i < tracks->finished.count; i++) {
        const struct track *track = tracks->finished.items[i];
        read_track(&reading, track, track->has_heap && tracks->alive.count == 0);
    }
    for (size_t i = 0; i < tracks->folded.count; i++)
        read_track(&reading, tracks->folded.items[i], false);
    const uint64_t folded_bytes = tracks->alive.count == 0 ? tracks->folded_heap_bytes : 0;
    snapshot->heap_bytes += folded_bytes;
    if (snapshot->contents & CONTENT_MEMORY) {
        heap_reading_add(&reading.heaps, &tracks->released,
                         reading.peak_is_past ? HEAP_PART_PEAK : 0);
        snapshot->node_metrics[METRIC_LIVE][TREE_ROOT] +=
            tracks->alive.count == 0 ? tracks->folded_live_bytes : 0;
    }
    heap_reading_end(&reading.heaps);

    return snapshot_set_stack(snapshot, busiest) && !reading.has_failed;
}
