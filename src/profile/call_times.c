#include "profile/call_times.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/portion.h"
#include "profile/histogram.h"

enum {
    MOST_BUCKETS = 1 << 20,
    MOST_LOGGING_THREADS = 8, /* a charge is logged for its own thread and its nearest resumers */
    SMALLEST_FULL_LOG = 64,
    MOST_COUNTED_NODES = 4096,
    /* An untimed call that is suspended for less than this is left untimed. */
    SHORTEST_SUSPENSION_NS = SHORTEST_BUCKETED_NS / 2,
    /* A few samples in one function are more likely of several calls than of one. */
    SHORTEST_SAMPLED_NS = 10000000,
    LONGEST_GAP_IN_GC_NS = 50000,
};

bool call_times_init(struct call_times *times)
{
    if (!array_reserve(times->buckets, times->bucket_capacity, 1) ||
        !map_init(&times->buckets_by_key))
        return false;
    times->buckets[times->bucket_count++] = (struct bucket){ 0 };
    return true;
}

static void free_records(struct call_times *times)
{
    slow_calls_free(&times->slow_calls);
    strips_free(&times->strips);
    slices_free(&times->slices);
}

void call_times_free(struct call_times *times)
{
    free_records(times);
    free(times->buckets);
    map_free(&times->buckets_by_key);
    free(times->earlier_nodes);
    free(times->log_index.places);
}

void call_times_reset(struct call_times *times)
{
    free_records(times);
    times->bucket_count = 1;
    map_clear(&times->buckets_by_key);
    times->linked_count = 0;
}

void call_times_reset_track(struct accumulator *accumulator)
{
    struct track_stacks *track = &accumulator->track;
    track->times = (struct track_times){ .id = track->times.id, .pauses = track->times.pauses };
    for (struct accumulator_thread *thread = track->threads;
         thread < track->threads + track->thread_count; thread++) {
        thread->times.left = track->times.now;
        thread->times.resumed_ns = thread->times.log.count = 0;
        for (size_t i = 1; i <= thread->top; i++) {
            thread->frames[i].is_partial = true;
            thread->frames[i].start = (struct call_start){ 0 };
        }
    }
}

/* The bucket, about to change. */
static struct bucket *find_bucket(struct accumulator *accumulator, uint32_t function,
                                  uint32_t index)
{
    struct call_times *times = &accumulator->times;
    uint32_t *first = &accumulator->functions[function].times.first_bucket;
    const uint64_t key = (uint64_t)function << 32 | index;
    uint32_t place = index ? map_get(&times->buckets_by_key, key) : *first;
    if (unlikely(!place) && times->bucket_count < MOST_BUCKETS &&
        array_reserve(times->buckets, times->bucket_capacity, times->bucket_count + 1) &&
        (!index || map_put(&times->buckets_by_key, key, (uint32_t)times->bucket_count))) {
        place = (uint32_t)times->bucket_count++;
        times->buckets[place] = (struct bucket){ .function = function, .index = index };
        *first = index ? *first : place;
    }
    changes_note(&accumulator->changes, ITEM_BUCKET, place, &times->buckets[place].count);
    return &times->buckets[place];
}

static size_t top_of(const struct track_stacks *track, uint32_t id)
{
    return id == track->thread ? (size_t)(track->top - track->frames) : track->threads[id].top;
}

/* Times the frames up to `top` that are not timed yet. Returns whether there were any. */
static bool begin_frames(struct accumulator *accumulator, struct accumulator_thread *thread,
                         struct frame *top, struct wall_time at)
{
    struct frame *frame = top;
    while (!(frame->flags & FRAME_IS_TIMED))
        frame--;
    if (frame == top)
        return false;
    struct thread_times *own = &thread->times;
    if (frame == thread->frames)
        own->log.count = 0;
    while (frame++ < top) {
        frame->flags |= FRAME_IS_TIMED;
        uint32_t *begun = &accumulator->functions[frame->function].times.begun;
        *begun += !frame->is_partial;
        frame->start = (struct call_start){ at, own->suspended_ns, own->preempted_ns,
                                            (uint32_t)own->log.count, *begun };
        if (!frame->is_partial && !accumulator->times.is_sampled)
            find_bucket(accumulator, frame->function, 0)->begun++;
    }
    return true;
}

/* Adds up the entries between the marks of the open calls, and moves the marks. */
static void compact_log(struct accumulator *accumulator, uint32_t id)
{
    struct accumulator_thread *thread = &accumulator->track.threads[id];
    struct call_log *log = &thread->times.log;
    const size_t top = MIN(top_of(&accumulator->track, id), DEEPEST_LOGGED_FRAME);
    size_t end = 0;
    for (uint32_t i = 1; i <= top && (thread->frames[i].flags & FRAME_IS_TIMED); i++) {
        struct frame *frame = &thread->frames[i];
        const bool is_last = i == top || !(frame[1].flags & FRAME_IS_TIMED);
        const struct call_log_range range = { frame->start.log_count,
                                              is_last ? log->count : frame[1].start.log_count, i };
        frame->start.log_count = (uint32_t)end;
        end = call_log_compact(log, range, end, &accumulator->paths, &accumulator->times.log_index);
    }
    log->count = end;
}

static void log_entry(struct accumulator *accumulator, uint32_t id, struct call_log_entry entry)
{
    struct call_log *log = &accumulator->track.threads[id].times.log;
    if (unlikely(log->count == log->capacity)) {
        if (log->count >= SMALLEST_FULL_LOG)
            compact_log(accumulator, id);
        if (!array_reserve(log->entries, log->capacity, 2 * log->count + 1))
            return;
    }
    log->entries[log->count++] = entry;
}

/* A frame that has not been placed since a reset may have a node that is gone. */
static struct call_log_entry entry_for(const struct accumulator *accumulator,
                                       const struct frame *frames, size_t index)
{
    const uint32_t depth = (uint32_t)MIN(index, DEEPEST_LOGGED_FRAME), node = frames[depth].node;
    return (struct call_log_entry){ .node = node < accumulator->paths.count ? node : TREE_ROOT,
                                    .depth = depth };
}

void call_times_charge(struct accumulator *accumulator, const struct frame *frame,
                       struct duration time)
{
    const struct track_stacks *track = &accumulator->track;
    struct call_log_entry entry =
        entry_for(accumulator, track->frames, (size_t)(frame - track->frames));
    entry.time = time;
    for (uint32_t id = track->thread, count = 0;
         id != ACCUMULATOR_HOST && count < MOST_LOGGING_THREADS; count++) {
        log_entry(accumulator, id, entry);
        id = track->threads[id].resumer;
        if (track->threads[id].top >= DEEPEST_LOGGED_FRAME)
            break;
        entry.depth += (uint32_t)track->threads[id].top;
    }
}

static void end_gc_slice(struct accumulator *accumulator)
{
    struct slice *gc = &accumulator->track.times.gc;
    if (unlikely(gc->ns > 0))
        slices_add(&accumulator->times.slices, *gc);
    gc->ns = 0;
}

void call_times_come_back(struct accumulator *accumulator, uint32_t id)
{
    struct track_stacks *track = &accumulator->track;
    struct accumulator_thread *thread = &track->threads[id];
    const uint64_t ns = wall_time_between(thread->times.left, track->times.now);
    const size_t top = top_of(track, id);
    thread->times.is_away = false;
    thread->times.resumed_ns = track->times.now.moment_ns;
    if (top == 0)
        return;
    if (ns >= SHORTEST_SUSPENSION_NS)
        begin_frames(accumulator, thread, &thread->frames[top], thread->times.left);
    if (ns == 0 || !(thread->frames[1].flags & FRAME_IS_TIMED))
        return;
    thread->times.suspended_ns += ns;
    struct call_log_entry entry = entry_for(accumulator, thread->frames, top);
    entry.suspended_ns = ns;
    log_entry(accumulator, id, entry);
}

static struct slice slice_until(const struct accumulator *accumulator, uint32_t id,
                                const struct frame *frame, uint64_t end_ns)
{
    const struct accumulator_thread *thread = &accumulator->track.threads[id];
    const uint64_t start_ns = MAX(frame->start.at.moment_ns, thread->times.resumed_ns);
    return (struct slice){ frame->function,
                           accumulator->track.times.id,
                           start_ns,
                           end_ns - MIN(start_ns, end_ns),
                           thread->times.base_depth + (uint32_t)(frame - thread->frames) - 1,
                           accumulator->times.is_sampled };
}

struct slice call_times_slice(const struct accumulator *accumulator, uint32_t thread,
                              const struct frame *frame)
{
    return slice_until(accumulator, thread, frame, accumulator->track.times.now.moment_ns);
}

void call_times_leave(struct accumulator *accumulator, struct wall_time at)
{
    struct track_stacks *track = &accumulator->track;
    struct thread_times *own = &track->threads[track->thread].times;
    struct slices *slices = &accumulator->times.slices;
    own->left = at;
    own->pauses = track->times.pauses;
    if (!slices_wants(slices, at.moment_ns - MIN(own->resumed_ns, at.moment_ns)))
        return;
    end_gc_slice(accumulator);
    track->times.edge_ns = MAX(track->times.edge_ns, at.moment_ns);
    for (size_t i = MIN(top_of(track, track->thread), DEEPEST_LOGGED_FRAME); i > 0; i--)
        if (track->frames[i].flags & FRAME_IS_TIMED)
            slices_add(slices,
                       slice_until(accumulator, track->thread, &track->frames[i], at.moment_ns));
}

void call_times_advance(struct accumulator *accumulator, uint64_t moment_ns, uint64_t stopped_ns,
                        uint64_t preempted_ns)
{
    struct track_stacks *track = &accumulator->track;
    struct wall_time *now = &track->times.now;
    track->times.earlier_ns = now->moment_ns;
    now->moment_ns = MAX(now->moment_ns, moment_ns);
    now->stopped_ns += stopped_ns;
    for (uint32_t id = track->thread; preempted_ns && id != ACCUMULATOR_HOST;
         id = track->threads[id].resumer)
        track->threads[id].times.preempted_ns += preempted_ns;
}

/* Whether the thread has yielded or failed shows only at its next event. */
void call_times_note_running(struct accumulator *accumulator, struct frame *frame)
{
    struct track_stacks *track = &accumulator->track;
    struct thread_times *own = &track->threads[track->thread].times;
    if (frame == track->top) {
        if (unlikely(own->is_away))
            call_times_come_back(accumulator, track->thread);
    } else if (frame > track->frames) {
        while (frame++ < track->top)
            frame->is_partial = true;
    } else if (!own->is_away) {
        call_times_leave(accumulator,
                         (struct wall_time){ MAX(track->times.earlier_ns, track->times.edge_ns),
                                             track->times.now.stopped_ns });
        own->is_away = true;
        begin_frames(accumulator, &track->threads[track->thread], track->top, own->left);
    }
}

void call_times_begin(struct accumulator *accumulator, struct frame *frame, uint64_t since_ns)
{
    struct track_stacks *track = &accumulator->track;
    struct accumulator_thread *thread = &track->threads[track->thread];
    struct wall_time at = track->times.now;
    at.moment_ns = MAX(at.moment_ns - MIN(since_ns, at.moment_ns), track->times.edge_ns);
    bool has_begun = begin_frames(accumulator, thread, frame, at);
    while (!(thread->resumer_flags & FRAME_IS_TIMED)) {
        thread->resumer_flags |= FRAME_IS_TIMED;
        thread = &track->threads[thread->resumer];
        if (!begin_frames(accumulator, thread, &thread->frames[thread->top], at))
            continue;
        has_begun = true;
        /* The slices of the threads above must lie within those that have just begun. */
        for (struct accumulator_thread *above = &track->threads[track->thread]; above != thread;
             above = &track->threads[above->resumer])
            above->times.resumed_ns = MAX(above->times.resumed_ns, at.moment_ns);
    }
    if (has_begun) {
        end_gc_slice(accumulator);
        track->times.edge_ns = at.moment_ns;
    }
}

void call_times_note_error(struct accumulator *accumulator)
{
    struct track_stacks *track = &accumulator->track;
    if (track->threads[track->thread].times.is_away)
        for (struct frame *frame = track->top; frame > track->frames; frame--)
            frame->is_partial = true;
}

void call_times_note_pause(struct accumulator *accumulator)
{
    accumulator->track.times.pauses++;
}

void call_times_note_gc(struct accumulator *accumulator, uint64_t ns)
{
    struct track_stacks *track = &accumulator->track;
    struct track_times *times = &track->times;
    const struct thread_times *own = &track->threads[track->thread].times;
    const uint64_t end_ns = times->now.moment_ns, floor_ns = MAX(times->edge_ns, own->resumed_ns);
    const uint64_t start_ns = MAX(end_ns - MIN(ns, end_ns), floor_ns);
    const uint64_t last_end_ns = times->gc.start_ns + times->gc.ns;
    const uint32_t depth = own->base_depth + (uint32_t)top_of(track, track->thread);
    if (start_ns >= end_ns)
        return;
    if (times->gc.ns && times->gc.depth == depth && last_end_ns == floor_ns &&
        start_ns <= last_end_ns + LONGEST_GAP_IN_GC_NS) {
        times->gc.ns = end_ns - times->gc.start_ns;
    } else {
        end_gc_slice(accumulator);
        times->gc = (struct slice){
            accumulator->times.gc_function, times->id, start_ns, end_ns - start_ns, depth, false
        };
    }
    times->edge_ns = end_ns;
}

/*
 * Calls are counted by path, so this adds up the function's paths, and takes away the calls that
 * have begun since. 0 if that is too much work.
 */
static uint64_t number_of(struct accumulator *accumulator, const struct frame *frame)
{
    struct call_times *times = &accumulator->times;
    const struct paths *paths = &accumulator->paths;
    if (!array_reserve(times->earlier_nodes, times->linked_capacity, paths->count))
        return 0;
    for (; times->linked_count < paths->count; times->linked_count++) {
        uint32_t *last =
            &accumulator->functions[paths->nodes[times->linked_count].function].times.last_node;
        times->earlier_nodes[times->linked_count] = *last;
        *last = (uint32_t)times->linked_count;
    }
    const struct function_totals *totals = &accumulator->functions[frame->function];
    uint64_t calls = totals->overflow_calls;
    for (uint32_t node = totals->times.last_node, count = 0; node != TREE_NONE;
         node = times->earlier_nodes[node]) {
        if (++count > MOST_COUNTED_NODES)
            return 0;
        calls += paths->nodes[node].calls;
    }
    return calls - MIN((uint32_t)(totals->times.begun - frame->start.begun), calls);
}

static uint64_t take(uint64_t *left_ns, uint64_t ns)
{
    ns = MIN(ns, *left_ns);
    *left_ns -= ns;
    return ns;
}

static struct duration charged_in(struct clocks now, const struct frame *frame)
{
    return frame->flags & FRAME_IS_CHARGED ? duration_difference(now.charged, frame->began.charged)
                                           : (struct duration){ 0 };
}

/* What no other part explains is the hook's time. Samples cannot tell that, or preemption. */
static void split_into_parts(const struct accumulator *accumulator, uint32_t id,
                             const struct frame *frame, struct slow_call *call)
{
    const struct thread_times *own = &accumulator->track.threads[id].times;
    const struct clocks now = track_thread_clocks(&accumulator->track, id);
    uint64_t *parts = call->parts_ns, left_ns = call->elapsed_ns;
    struct duration length = { 0 };
    if (call->is_estimate) {
        const struct duration charged = charged_in(now, frame);
        const uint64_t ns = left_ns - MIN(own->preempted_ns - frame->start.preempted_ns, left_ns);
        length = (struct duration){ ns, portion_of(ns, charged.wait_ns, MAX(charged.ns, 1)) };
    } else if (frame->flags & FRAME_IS_MEASURED) {
        length = duration_difference(now.measured, frame->began.measured);
    }
    parts[PART_SUSPENDED] = take(&left_ns, own->suspended_ns - frame->start.suspended_ns);
    parts[PART_WAITING] = take(&left_ns, length.wait_ns);
    parts[PART_RUNNING] = take(&left_ns, length.ns - length.wait_ns);
    parts[PART_PREEMPTED] = take(&left_ns, own->preempted_ns - frame->start.preempted_ns);
    parts[PART_OVERHEAD] = left_ns;
}

static void keep_slow_call(struct accumulator *accumulator, uint32_t id, const struct frame *frame,
                           uint64_t elapsed_ns)
{
    struct call_times *times = &accumulator->times;
    struct accumulator_thread *thread = &accumulator->track.threads[id];
    struct call_log *log = &thread->times.log;
    struct slow_call call = {
        .function = frame->function,
        .track = accumulator->track.times.id,
        .number = times->is_sampled ? 0 : number_of(accumulator, frame),
        .start_ns = frame->start.at.moment_ns,
        .elapsed_ns = elapsed_ns,
        .is_estimate = times->is_sampled,
    };
    split_into_parts(accumulator, id, frame, &call);
    struct call_log_range range = { frame->start.log_count, log->count,
                                    (uint32_t)(frame - thread->frames) };
    log->count = range.end =
        call_log_compact(log, range, range.first, &accumulator->paths, &times->log_index);
    struct slow_node tree[CALL_LOG_TREE_NODES];
    call.node_count =
        call_log_read_tree(log, range, &accumulator->paths, times->gc_function, &call, tree);
    slow_calls_add(&times->slow_calls, &call, thread->serial, tree);
}

static void count_long_call(struct accumulator *accumulator, uint32_t id, const struct frame *frame,
                            uint64_t elapsed_ns)
{
    struct call_times *times = &accumulator->times;
    const struct track_stacks *track = &accumulator->track;
    if (!times->is_sampled) {
        struct bucket *bucket =
            find_bucket(accumulator, frame->function, histogram_bucket_of(elapsed_ns));
        bucket->count++;
        bucket->total_ns += elapsed_ns;
    } else if (elapsed_ns < SHORTEST_SAMPLED_NS ||
               frame->start.at.moment_ns >= track->times.earlier_ns) {
        return;
    }
    strips_add(&times->strips, &accumulator->functions[frame->function].times.strip,
               (struct strip_point){ frame->function, track->times.id, frame->start.at.moment_ns,
                                     elapsed_ns, 1, elapsed_ns });
    if (elapsed_ns >= SHORTEST_SLOW_NS &&
        frame - track->threads[id].frames <= DEEPEST_LOGGED_FRAME &&
        slow_calls_wants(&times->slow_calls, frame->function, elapsed_ns))
        keep_slow_call(accumulator, id, frame, elapsed_ns);
}

void call_times_end(struct accumulator *accumulator, uint32_t id, const struct frame *frame)
{
    struct track_stacks *track = &accumulator->track;
    const struct accumulator_thread *thread = &track->threads[id];
    if (unlikely(thread->times.is_away) && thread->running)
        call_times_come_back(accumulator, id);
    const bool is_timed = frame->flags & FRAME_IS_TIMED;
    if (is_timed && thread->running) {
        end_gc_slice(accumulator);
        track->times.edge_ns = track->times.now.moment_ns;
        const struct slice slice = call_times_slice(accumulator, id, frame);
        if (slices_wants(&accumulator->times.slices, slice.ns) &&
            frame - thread->frames <= DEEPEST_LOGGED_FRAME)
            slices_add(&accumulator->times.slices, slice);
    }
    if (frame->is_partial || (!thread->running && thread->times.pauses != track->times.pauses))
        return;
    const uint64_t elapsed_ns =
        is_timed ? wall_time_between(frame->start.at,
                                     thread->running ? track->times.now : thread->times.left)
                 : 0;
    if (elapsed_ns >= SHORTEST_BUCKETED_NS) {
        count_long_call(accumulator, id, frame, elapsed_ns);
    } else if (!accumulator->times.is_sampled) {
        /* Few short calls are timed, and those not well, but their charges are a fair sample. */
        struct bucket *bucket = find_bucket(accumulator, frame->function, 0);
        bucket->count += is_timed;
        bucket->total_ns += charged_in(track_thread_clocks(track, id), frame).ns +
                            (is_timed ? thread->times.suspended_ns - frame->start.suspended_ns : 0);
    }
}
