#include "profile/call_times_snapshot.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/call_times.h"
#include "profile/histogram.h"
#include "profile/single_call_lists.h"

enum {
    DEEPEST_SUSPENSION = 16,
    MOST_PLACES = 1 << 14, /* that are told apart, before the longest waits are chosen */
};

struct times_reading {
    struct snapshot *snapshot;
    struct accumulator *accumulator;
    size_t slice_capacity, suspension_capacity, frame_capacity;
    struct map places; /* from a hash of a track and a stack to its suspension */
};

static bool add_slice(struct times_reading *reading, struct slice slice)
{
    struct snapshot *snapshot = reading->snapshot;
    if (!slices_wants(&reading->accumulator->times.slices, slice.ns))
        return true;
    if (!array_reserve(snapshot->slices, reading->slice_capacity, snapshot->slice_count + 1))
        return false;
    snapshot->slices[snapshot->slice_count++] = slice;
    return true;
}

static bool add_open_slices(struct times_reading *reading)
{
    const struct track_stacks *track = &reading->accumulator->track;
    bool fits = add_slice(reading, track->times.gc);
    for (uint32_t id = track->thread; id != ACCUMULATOR_HOST; id = track->threads[id].resumer) {
        const struct accumulator_thread *thread = &track->threads[id];
        const size_t top = thread->times.is_away ? 0 : MIN(thread->top, DEEPEST_LOGGED_FRAME);
        for (size_t i = 1; fits && i <= top && (thread->frames[i].flags & FRAME_IS_TIMED); i++)
            fits =
                add_slice(reading, call_times_slice(reading->accumulator, id, &thread->frames[i]));
    }
    return fits;
}

static bool is_suspended(const struct times_reading *reading,
                         const struct accumulator_thread *thread)
{
    const struct accumulator *accumulator = reading->accumulator;
    if ((thread->running && !thread->times.is_away) || thread->top == 0 ||
        thread->times.pauses != accumulator->track.times.pauses)
        return false;
    return accumulator->functions[thread->frames[thread->top].function].is_c;
}

/* Where a frame called the next one. A zone runs the code of the function that opened it. */
static uint32_t calling_line(const struct accumulator *accumulator, const struct frame *frame)
{
    const struct frame *callee = frame + 1, *caller = frame;
    while (caller->is_zone)
        caller--;
    if (callee->is_zone || accumulator->functions[caller->function].is_c)
        return 0;
    return call_sites_find_line(&accumulator->call_sites, caller->function,
                                accumulator->track.version,
                                callee->chain_index ? CALL_SITE_TAIL : callee->site);
}

static bool add_place(struct times_reading *reading, const struct frame *first,
                      const struct frame *top)
{
    struct snapshot *snapshot = reading->snapshot;
    const uint32_t depth = (uint32_t)(top - first) + 1;
    if (!array_reserve(snapshot->suspensions, reading->suspension_capacity,
                       snapshot->suspension_count + 1) ||
        !array_reserve(snapshot->suspended_frames, reading->frame_capacity,
                       snapshot->suspended_frame_count + depth))
        return false;
    snapshot->suspensions[snapshot->suspension_count++] =
        (struct suspension){ .track = reading->accumulator->track.times.id,
                             .first_frame = (uint32_t)snapshot->suspended_frame_count,
                             .depth = depth,
                             .shortest_ns = UINT64_MAX };
    for (const struct frame *frame = first; frame <= top; frame++)
        snapshot->suspended_frames[snapshot->suspended_frame_count++] =
            (struct suspended_frame){ frame->function,
                                      frame < top ? calling_line(reading->accumulator, frame) : 0 };
    return true;
}

static bool add_suspended(struct times_reading *reading, const struct accumulator_thread *thread)
{
    struct snapshot *snapshot = reading->snapshot;
    const struct track_times *times = &reading->accumulator->track.times;
    const struct frame *top = &thread->frames[thread->top];
    const struct frame *first = top + 1 - MIN(thread->top, DEEPEST_SUSPENSION);
    uint64_t key = hash_word(0, times->id);
    for (const struct frame *frame = first; frame <= top; frame++)
        key = hash_word(key, (uint64_t)frame->function << 32 | (frame > first ? frame->site : 0));
    if (reading->places.count == MOST_PLACES && !map_slot(&reading->places, key)->key)
        return true;
    uint32_t place;
    if (!map_number(&reading->places, key, &place) ||
        (place == snapshot->suspension_count && !add_place(reading, first, top)))
        return false;
    /* A track's clock stands still while no thread runs it. */
    const struct wall_time now = { MAX(times->now.moment_ns, snapshot->elapsed_ns),
                                   times->now.stopped_ns };
    const uint64_t ns = wall_time_between(thread->times.left, now);
    struct suspension *suspension = &snapshot->suspensions[place];
    suspension->count++;
    suspension->longest_ns = MAX(suspension->longest_ns, ns);
    suspension->shortest_ns = MIN(suspension->shortest_ns, ns);
    return true;
}

static bool read_alive(struct times_reading *reading, struct tracks *tracks, bool shows_stacks)
{
    const struct track_stacks *stacks = &reading->accumulator->track;
    struct track *current = tracks->current;
    bool fits = true;
    for (size_t i = 0; fits && i < tracks->alive.count; i++) {
        tracks_switch(tracks, reading->accumulator, tracks->alive.items[i]);
        fits = add_open_slices(reading);
        for (size_t id = 0; fits && shows_stacks && id < stacks->thread_count; id++)
            if (is_suspended(reading, &stacks->threads[id]))
                fits = add_suspended(reading, &stacks->threads[id]);
    }
    tracks_switch(tracks, reading->accumulator, current);
    return fits;
}

static bool find_track(const void *context, uint32_t *track)
{
    *track = map_get(context, *track) - 1;
    return true;
}

_Static_assert(TRACK_UNKNOWN == (uint32_t)-1, "find_track gives it for an id that is not there");

static bool turn_ids_into_indexes(struct snapshot *snapshot)
{
    struct map indexes;
    bool fits = map_init(&indexes);
    for (uint32_t i = 0; fits && i < snapshot->track_count; i++)
        fits = map_put(&indexes, snapshot->tracks[i].id, i + 1);
    if (fits)
        single_call_lists_move_tracks(snapshot, find_track, &indexes);
    map_free(&indexes);
    return fits;
}

bool call_times_snapshot_read(struct tracks *tracks, struct accumulator *accumulator,
                              struct snapshot *snapshot, bool shows_stacks)
{
    const struct call_times *times = &accumulator->times;
    const struct slices *slices = &times->slices;
    if (!times->is_on)
        return true;
    snapshot->bucket_count = times->bucket_count - 1;
    snapshot->buckets =
        array_copy(times->buckets + 1, snapshot->bucket_count, sizeof *snapshot->buckets);
    snapshot->slice_count = slices->count;
    snapshot->slices = array_copy(slices->items, slices->count, sizeof *slices->items);
    snapshot->heap_point_count = slices->heap_point_count;
    snapshot->heap_points =
        array_copy(slices->heap_points, slices->heap_point_count, sizeof *slices->heap_points);
    struct times_reading reading = { snapshot, accumulator, .slice_capacity = slices->count };
    const bool is_read = snapshot->buckets && snapshot->slices && snapshot->heap_points &&
                         read_alive(&reading, tracks, shows_stacks) &&
                         slow_calls_read(&times->slow_calls, snapshot) &&
                         strips_read(&times->strips, snapshot) && turn_ids_into_indexes(snapshot);
    map_free(&reading.places);
    return is_read && single_call_lists_tidy(snapshot) && histogram_derive_metrics(snapshot);
}
