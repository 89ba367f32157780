#include "profile/tracks.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "os/procfs.h"
#include "profile/totals.h"

enum {
    MOST_FINISHED = 64,
    /* Folded tracks, by the closest fit that they offer. */
    MOST_BY_PROCESS = 256,
    MOST_BY_COMMAND = 15,
    MOST_FIGURE_WORDS = 1 << 23,
};

static bool append(struct track_list *list, struct track *track)
{
    if (!array_reserve(list->items, list->capacity, list->count + 1))
        return false;
    track->place = list->count;
    list->items[list->count++] = track;
    return true;
}

static void take_out(struct track_list *list, const struct track *track)
{
    list->items[track->place] = list->items[--list->count];
    list->items[track->place]->place = track->place;
}

bool tracks_init(struct tracks *tracks, struct accumulator *accumulator)
{
    tracks->current = &tracks->nobody;
    return track_stacks_init(&accumulator->track) && heap_init(&tracks->released) &&
           array_reserve(tracks->finished.items, tracks->finished.capacity, MOST_FINISHED + 1) &&
           array_reserve(tracks->folded.items, tracks->folded.capacity,
                         MOST_BY_PROCESS + MOST_BY_COMMAND + 1);
}

static void destroy(struct tracks *tracks, struct track *track)
{
    tracks->figure_words -= track->figures.count;
    track_stacks_free(&track->stacks);
    track_figures_free(&track->figures);
    heap_free(&track->heap);
    free(track);
}

static void destroy_all(struct tracks *tracks, struct track_list *list)
{
    for (; list->count > 0; list->count--)
        destroy(tracks, list->items[list->count - 1]);
}

void tracks_free(struct tracks *tracks, struct accumulator *accumulator)
{
    if (!tracks->current)
        return;
    tracks->current->stacks = accumulator->track;
    track_stacks_free(&tracks->nobody.stacks);
    track_figures_free(&tracks->nobody.figures);
    heap_free(&tracks->nobody.heap);
    heap_free(&tracks->released);
    struct track_list *lists[] = { &tracks->alive, &tracks->finished, &tracks->folded };
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        destroy_all(tracks, lists[i]);
        free(lists[i]->items);
    }
}

static void add_figures(struct tracks *tracks, struct track *track, struct item item,
                        const uint64_t *counters)
{
    uint64_t any = 0;
    for (size_t i = 0; i < item_counter_counts[item.kind]; i++)
        any |= counters[i];
    if (!any)
        return;
    const size_t words = track->figures.count;
    if (tracks->figure_words > MOST_FIGURE_WORDS)
        tracks->is_incomplete = true;
    else if (!track_figures_add(&track->figures, item, counters))
        tracks->out_of_memory = true;
    tracks->figure_words += track->figures.count - words;
}

/* Gives the current track what has been added to the profile since it became current. */
static void credit_changes(struct tracks *tracks, struct accumulator *accumulator)
{
    struct changes *changes = &accumulator->changes;
    struct track *track = tracks->current;
    for (const struct item_change *change = changes->list; change < changes->list + changes->count;
         change++) {
        uint64_t added[ITEM_MOST_COUNTERS];
        totals_counters(accumulator, change->item, added);
        for (size_t i = 0;
             change->item.kind != ITEM_FUNCTION && i < item_counter_counts[change->item.kind]; i++)
            added[i] -= change->before[i];
        track->summary.calls += change->item.kind == ITEM_PATH ? added[0] : 0;
        add_figures(tracks, track, change->item, added);
    }
    tracks->out_of_memory |= changes->has_failed;
    changes_clear(changes);
    track->summary.total_ns = accumulator->track.total.ns;
    track->summary.wait_ns = accumulator->track.total.wait_ns;
}

static void make_current(struct tracks *tracks, struct accumulator *accumulator,
                         struct track *track)
{
    if (track == tracks->current)
        return;
    credit_changes(tracks, accumulator);
    tracks->current->stacks = accumulator->track;
    accumulator->track = track->stacks;
    tracks->current = track;
}

void tracks_switch(struct tracks *tracks, struct accumulator *accumulator, struct track *track)
{
    make_current(tracks, accumulator, track ? track : &tracks->nobody);
}

/* Until now the only track has had no figures of its own, since all figures were its. */
static void begin_noting_changes(struct tracks *tracks, struct accumulator *accumulator)
{
    struct track *first = tracks->alive.count      ? tracks->alive.items[0]
                          : tracks->finished.count ? tracks->finished.items[0]
                                                   : NULL;
    accumulator->changes.is_on = first;
    for (enum item_kind kind = 0; first && kind < ITEM_KIND_COUNT; kind++) {
        for (struct item item = { kind, 1 }; item.index < totals_item_count(accumulator, kind);
             item.index++) {
            uint64_t counters[ITEM_MOST_COUNTERS];
            if (kind == ITEM_FUNCTION)
                accumulator->functions[item.index].track_max =
                    totals_longest_call(&accumulator->functions[item.index]);
            totals_counters(accumulator, item, counters);
            first->summary.calls += kind == ITEM_PATH ? counters[0] : 0;
            add_figures(tracks, first, item, counters);
        }
    }
}

/* What the track allocated stays in the profile, but none of it is live any more. */
static void release_heap(struct tracks *tracks, struct track *track)
{
    const struct heap *heap = &track->heap;
    tracks->out_of_memory |= !heap_add_past(&tracks->released, heap);
    for (size_t i = 1; i < heap->owner_count; i++) {
        const struct heap_owner *owner = &heap->owners[i];
        const uint64_t counters[] = { owner->alloc_bytes, owner->allocs };
        add_figures(tracks, track, (struct item){ ITEM_BLOCKS, owner->origin.node }, counters);
        add_figures(tracks, track, (struct item){ ITEM_ROW_BLOCKS, owner->origin.row }, counters);
    }
    heap_free(&track->heap);
    track->has_heap = false;
}

struct track *tracks_add(struct tracks *tracks, struct accumulator *accumulator)
{
    if (!accumulator->changes.is_on)
        begin_noting_changes(tracks, accumulator);
    for (size_t i = 0; i < tracks->finished.count; i++)
        release_heap(tracks, tracks->finished.items[i]);
    tracks->folded_heap_bytes = tracks->folded_live_bytes = 0;
    struct track *track = calloc(1, sizeof *track);
    if (track && track_stacks_init(&track->stacks) && append(&tracks->alive, track)) {
        track->summary = (struct track_summary){ .id = ++tracks->last_id, .count = 1 };
        track->stacks.times.id = track->summary.id;
        track->has_heap = true;
        return track;
    }
    if (track)
        destroy(tracks, track);
    return NULL;
}

/* The closest fit that a new folded track could have for this one. */
static enum track_fit room_for(const struct track_list *folded, const struct track_summary *track)
{
    size_t by_process = 0;
    for (size_t i = 0; i < folded->count; i++)
        by_process += folded->items[i]->summary.pid != 0;
    if (track_fit(track, track) == FIT_PROCESS && by_process < MOST_BY_PROCESS)
        return FIT_PROCESS;
    return folded->count - by_process < MOST_BY_COMMAND && track->command[0] ? FIT_COMMAND
                                                                             : FIT_ANY;
}

static void fold(struct tracks *tracks, struct track *track)
{
    take_out(&tracks->finished, track);
    tracks->folded_heap_bytes += track->has_heap ? track->summary.heap_bytes : 0;
    tracks->folded_live_bytes += heap_live_bytes(&track->heap);
    release_heap(tracks, track);
    struct track_summary *summary = &track->summary;
    struct track *into = NULL;
    enum track_fit fit = FIT_NONE;
    for (size_t i = 0; i < tracks->folded.count; i++) {
        const enum track_fit offered = track_fit(&tracks->folded.items[i]->summary, summary);
        into = offered > fit ? tracks->folded.items[i] : into;
        fit = MAX(fit, offered);
    }
    const enum track_fit possible = fit == FIT_PROCESS ? fit : room_for(&tracks->folded, summary);
    if (!into || possible > fit) {
        track_summary_widen(summary, possible);
        append(&tracks->folded, track);
        return;
    }
    struct item item;
    const uint64_t *counters;
    for (size_t at = 0; (counters = track_figures_next(&track->figures, &at, &item));)
        add_figures(tracks, into, item, counters);
    const uint64_t heap_bytes = MAX(into->summary.heap_bytes, summary->heap_bytes);
    track_summary_add(&into->summary, summary);
    into->summary.heap_bytes = heap_bytes;
    destroy(tracks, track);
}

void tracks_finish(struct tracks *tracks, struct accumulator *accumulator, struct track *track)
{
    tracks_switch(tracks, accumulator, track);
    accumulator_end_calls(accumulator);
    slices_add(&accumulator->times.slices, accumulator->track.times.gc);
    tracks_switch(tracks, accumulator, NULL);
    track_stacks_free(&track->stacks);
    heap_forget_blocks(&track->heap);
    track->summary.resident_bytes = track->final_resident_bytes;
    track->summary.activity = TRACK_FINISHED;
    take_out(&tracks->alive, track);
    append(&tracks->finished, track);
    if (tracks->finished.count <= MOST_FINISHED)
        return;
    struct track *cheapest = track;
    for (size_t i = 0; i < tracks->finished.count; i++)
        if (tracks->finished.items[i]->summary.total_ns < cheapest->summary.total_ns)
            cheapest = tracks->finished.items[i];
    fold(tracks, cheapest);
}

bool tracks_reset(struct tracks *tracks, struct accumulator *accumulator)
{
    struct track *current = tracks->current;
    tracks_switch(tracks, accumulator, NULL);
    destroy_all(tracks, &tracks->finished);
    destroy_all(tracks, &tracks->folded);
    heap_clear(&tracks->released);
    accumulator_reset(accumulator);
    bool has_memory = true;
    for (size_t i = 0; i < tracks->alive.count; i++) {
        struct track *track = tracks->alive.items[i];
        tracks_switch(tracks, accumulator, track);
        has_memory &= accumulator_reset_track(accumulator);
        track_figures_free(&track->figures);
        if (track->heap.owners)
            heap_clear(&track->heap);
        track_summary_clear(&track->summary);
        track->running_ns = 0;
        track->last_heap_point = (struct heap_point){ 0 };
    }
    tracks->figure_words = tracks->folded_heap_bytes = tracks->folded_live_bytes = 0;
    tracks->is_incomplete = false;
    tracks_switch(tracks, accumulator, current);
    return has_memory;
}

void tracks_read_resident(struct tracks *tracks)
{
    struct map places; /* from a pid to 1 more than the place of its first track */
    if (!map_init(&places))
        return;
    for (uint32_t i = 0; i < tracks->alive.count; i++) {
        struct track_summary *summary = &tracks->alive.items[i]->summary;
        if (summary->pid <= 0)
            continue;
        const uint32_t known = map_get(&places, (uint64_t)summary->pid);
        summary->resident_bytes = known ? tracks->alive.items[known - 1]->summary.resident_bytes
                                        : procfs_resident_bytes(summary->pid);
        tracks->out_of_memory |= !known && !map_put(&places, (uint64_t)summary->pid, i + 1);
    }
    map_free(&places);
}

void tracks_update(struct tracks *tracks, struct accumulator *accumulator)
{
    struct track *current = tracks->current;
    for (size_t i = 0; i < tracks->alive.count; i++) {
        make_current(tracks, accumulator, tracks->alive.items[i]);
        accumulator_update_calls(accumulator);
    }
    make_current(tracks, accumulator, &tracks->nobody);
    make_current(tracks, accumulator, current);
}
