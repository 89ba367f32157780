#include "profile/accumulator.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/call_times.h"
#include "profile/charges.h"

enum {
    LARGEST_IDLE_STACK = 1024,
    PLACEMENT_STRIDE = 16, /* `placements` has the nodes of frames at multiples of this depth */
    SHORT_CHAIN = 8,       /* so many frames of a chain are searched; the rest are looked up */
    DEEPEST_ZONES = 200,   /* as many as a function can have locals */
    ALL_CLOCKS = FRAME_IS_CHARGED | FRAME_IS_MEASURED | FRAME_IS_TIMED,
};

#define NO_NODE UINT32_MAX

static void make_running(struct track_stacks *track, uint32_t id)
{
    const struct accumulator_thread *thread = &track->threads[id];
    track->thread = id;
    track->frames = thread->frames;
    track->top = &thread->frames[thread->top];
    track->placed = &thread->frames[thread->placed];
    track->last = &thread->frames[thread->capacity - 1];
}

static struct accumulator_thread *save_running(struct track_stacks *track)
{
    struct accumulator_thread *thread = &track->threads[track->thread];
    thread->top = (size_t)(track->top - track->frames);
    return thread;
}

static bool add_thread(struct track_stacks *track, uint32_t serial)
{
    struct accumulator_thread thread = { .serial = serial };
    if (!array_reserve(track->threads, track->thread_capacity, track->thread_count + 1) ||
        !array_reserve(thread.frames, thread.capacity, 1))
        return false;
    thread.frames[0] = (struct frame){ .function = FUNCTION_ROOT, .flags = ALL_CLOCKS, .hash = 1 };
    track->threads[track->thread_count++] = thread;
    return true;
}

bool accumulator_init(struct accumulator *accumulator)
{
    return paths_init(&accumulator->paths) && map_init(&accumulator->placements) &&
           steps_init(&accumulator->steps) && call_times_init(&accumulator->times);
}

bool track_stacks_init(struct track_stacks *track)
{
    if (!map_init(&track->long_chains) || !add_thread(track, 0))
        return false;
    track->threads[ACCUMULATOR_HOST].running = true;
    track->threads[ACCUMULATOR_HOST].resumer_flags = ALL_CLOCKS;
    make_running(track, ACCUMULATOR_HOST);
    return true;
}

void track_stacks_free(struct track_stacks *track)
{
    for (size_t id = 0; id < track->thread_count; id++) {
        free(track->threads[id].frames);
        free(track->threads[id].times.log.entries);
    }
    free(track->threads);
    map_free(&track->long_chains);
    *track = (struct track_stacks){ 0 };
}

void accumulator_free(struct accumulator *accumulator)
{
    changes_free(&accumulator->changes);
    free(accumulator->functions);
    code_times_free(&accumulator->code_times);
    paths_free(&accumulator->paths);
    map_free(&accumulator->placements);
    steps_free(&accumulator->steps);
    call_sites_free(&accumulator->call_sites);
    call_times_free(&accumulator->times);
}

bool accumulator_add_function(struct accumulator *accumulator, bool is_c)
{
    if (!array_reserve(accumulator->functions, accumulator->function_capacity,
                       accumulator->function_count + 1))
        return false;
    accumulator->functions[accumulator->function_count++] =
        (struct function_totals){ .is_c = is_c };
    return true;
}

bool accumulator_grow_stack(struct accumulator *accumulator)
{
    struct accumulator_thread *thread = save_running(&accumulator->track);
    if (!array_reserve(thread->frames, thread->capacity, thread->capacity + 1))
        return false;
    make_running(&accumulator->track, accumulator->track.thread);
    return true;
}

static uint64_t placement_key(struct frame *frames, size_t index)
{
    size_t hashed = index;
    while (!frames[hashed].hash)
        hashed--;
    for (; hashed < index; hashed++)
        frames[hashed + 1].hash = hash_word(frames[hashed].hash, frames[hashed + 1].function);
    return hash_word(frames[index].hash, frames[0].node);
}

/*
 * Finds the node of frame `index` beneath the thread's present resumer, which is called placing the
 * frame. A binary search finds the highest frame whose node is remembered for that resumer. The
 * frames beneath that one are placed only when the thread returns to them. False when memory runs
 * out.
 */
static bool place(struct accumulator *accumulator, struct accumulator_thread *thread, size_t index)
{
    struct frame *frames = thread->frames;
    size_t low = 0;
    for (size_t high = index / PLACEMENT_STRIDE, probe = high; low < high;
         probe = (low + high + 1) / 2) {
        const size_t at = probe * PLACEMENT_STRIDE;
        frames[at].node = map_get(&accumulator->placements, placement_key(frames, at));
        if (frames[at].node)
            low = probe;
        else
            high = probe - 1;
    }
    thread->placed = low * PLACEMENT_STRIDE;
    for (size_t i = thread->placed + 1; i <= index; i++) {
        if (paths_is_overflow(&accumulator->paths, frames[i - 1].node)) {
            frames[index].node = frames[i - 1].node;
            thread->placed = index;
            break;
        }
        frames[i].node =
            paths_child(&accumulator->paths, frames[i - 1].node, frames[i].function, i - 1);
        if (!frames[i].node)
            return false;
        /* Without memory for this, the node is merely found the long way again. */
        if (i % PLACEMENT_STRIDE == 0)
            map_put(&accumulator->placements, placement_key(frames, i), frames[i].node);
    }
    return true;
}

static bool place_beneath(struct accumulator *accumulator, struct accumulator_thread *thread,
                          const struct frame *resumer)
{
    thread->frames[0].function = resumer->function;
    if (thread->frames[0].node == resumer->node)
        return true;
    thread->frames[0].node = resumer->node;
    return place(accumulator, thread, thread->top);
}

/* Makes the nodes right for a frame of the running thread and for its top frame. */
__attribute__((noinline)) static void place_down_to(struct accumulator *accumulator,
                                                    struct frame *frame)
{
    struct track_stacks *track = &accumulator->track;
    struct accumulator_thread *thread = &track->threads[track->thread];
    while (frame < track->placed) {
        struct frame *next = MIN(track->placed - 1, track->top);
        /* The callers of a node exist, so only beneath an (other paths) node can this fail. */
        if (!place(accumulator, thread, (size_t)(next - track->frames))) {
            next->node = track->placed->node;
            thread->placed = (size_t)(next - track->frames);
        }
        track->placed = &track->frames[thread->placed];
    }
}

/* The key in `long_chains` for a function in the chain that `member` belongs to. */
__attribute__((noinline)) static uint64_t chain_key(const struct track_stacks *track,
                                                    uint32_t thread, const struct frame *member,
                                                    uint32_t function)
{
    const ptrdiff_t start = member - member->chain_index - track->threads[thread].frames;
    return hash_word(hash_word(0, (uint64_t)thread << 32 | (uint64_t)start), function);
}

static inline void end_frame(struct accumulator *accumulator, uint32_t thread, struct frame *frame)
{
    struct track_stacks *track = &accumulator->track;
    if (frame->flags)
        charges_end(accumulator, thread, frame);
    if (unlikely(frame->chain_index >= SHORT_CHAIN) && !frame->is_zone)
        map_remove(&track->long_chains, chain_key(track, thread, frame, frame->function));
}

void accumulator_return_to(struct accumulator *accumulator, struct frame *frame)
{
    struct track_stacks *track = &accumulator->track;
    for (struct frame *ended = track->top; ended != frame; ended--)
        end_frame(accumulator, track->thread, ended);
    track->top = frame;
    if (frame < track->placed)
        place_down_to(accumulator, frame);
}

static struct frame *find_in_chain(const struct track_stacks *track, uint32_t function)
{
    const uint32_t last = track->top->chain_index;
    struct frame *chain = track->top - last;
    for (uint32_t i = 0; i <= last && i < SHORT_CHAIN; i++)
        if (chain[i].function == function)
            return &chain[i];
    const uint32_t index =
        last < SHORT_CHAIN
            ? 0
            : map_get(&track->long_chains, chain_key(track, track->thread, chain, function));
    return index && index <= last ? &chain[index] : NULL;
}

static inline bool extend_chain(struct accumulator *accumulator, uint32_t function, bool is_zone)
{
    struct track_stacks *track = &accumulator->track;
    if (!accumulator_enter(accumulator, function, 0))
        return false;
    struct frame *top = track->top;
    top->chain_index = top[-1].chain_index + 1;
    top->is_zone = is_zone;
    accumulator_count(accumulator);
    return top->chain_index < SHORT_CHAIN || is_zone ||
           map_put(&track->long_chains, chain_key(track, track->thread, top, function),
                   top->chain_index);
}

bool accumulator_tail_call(struct accumulator *accumulator, uint32_t function)
{
    if (accumulator->track.top->function != function) {
        struct frame *earlier = find_in_chain(&accumulator->track, function);
        if (!earlier)
            return extend_chain(accumulator, function, false);
        accumulator_return_to(accumulator, earlier);
    }
    accumulator_count(accumulator);
    return true;
}

/* Zones that a loop opens and never closes must not pile up, so at the limit the innermost ends. */
bool accumulator_open_zone(struct accumulator *accumulator, uint32_t function)
{
    struct frame *top = accumulator->track.top;
    const struct frame *frame = top;
    while (frame->is_zone && top - frame < DEEPEST_ZONES)
        frame--;
    if (frame->is_zone)
        accumulator_return_to(accumulator, top - 1);
    return extend_chain(accumulator, function, true);
}

void accumulator_close_zone(struct accumulator *accumulator, uint32_t function)
{
    struct frame *zone = accumulator->track.top;
    while (zone->is_zone && zone->function != function)
        zone--;
    if (zone->is_zone)
        accumulator_return_to(accumulator, zone - 1);
}

static void update_open_calls(struct accumulator *accumulator, uint32_t id)
{
    struct accumulator_thread *thread = &accumulator->track.threads[id];
    for (size_t i = 1; thread->has_run && i <= thread->top; i++)
        charges_update(accumulator, id, &thread->frames[i]);
    thread->has_run = thread->running;
}

static void drop_frames(struct accumulator *accumulator, uint32_t id)
{
    struct accumulator_thread *thread = &accumulator->track.threads[id];
    for (; thread->top > 0; thread->top--)
        end_frame(accumulator, id, &thread->frames[thread->top]);
    thread->placed = 0;
    if (thread->capacity <= LARGEST_IDLE_STACK)
        return;
    struct frame *smaller = realloc(thread->frames, LARGEST_IDLE_STACK * sizeof *smaller);
    if (smaller) {
        thread->frames = smaller;
        thread->capacity = LARGEST_IDLE_STACK;
    }
}

bool accumulator_resume(struct accumulator *accumulator, uint32_t id, bool afresh)
{
    struct track_stacks *track = &accumulator->track;
    if (id == track->thread_count &&
        !add_thread(track, accumulator->last_serial++ % UINT32_MAX + 1))
        return false;
    struct accumulator_thread *thread = &track->threads[id];
    if (afresh)
        drop_frames(accumulator, id);
    call_times_resume(accumulator, id);
    if (!place_beneath(accumulator, thread, track->top))
        return false;
    save_running(track);
    thread->resumer = track->thread;
    thread->running = thread->has_run = true;
    thread->resumer_flags = 0;
    thread->clock = clocks_difference(thread->clock, track->now);
    make_running(track, id);
    return true;
}

void accumulator_suspend(struct accumulator *accumulator)
{
    call_times_suspend(accumulator);
    struct accumulator_thread *thread = save_running(&accumulator->track);
    thread->running = false;
    thread->clock = clocks_sum(thread->clock, accumulator->track.now);
    make_running(&accumulator->track, thread->resumer);
}

void accumulator_abandon(struct accumulator *accumulator, uint32_t id)
{
    if (id < accumulator->track.thread_count && !accumulator->track.threads[id].running)
        drop_frames(accumulator, id);
}

struct frame *accumulator_frame_beneath(struct accumulator *accumulator, uint32_t chains)
{
    struct frame *frame = accumulator->track.top;
    for (; chains > 0 && frame != accumulator->track.frames; chains--)
        frame -= frame->chain_index + 1;
    place_down_to(accumulator, frame);
    return frame;
}

/* Places the running threads beneath each other again, from the host up. */
static bool place_running_threads(struct accumulator *accumulator)
{
    struct track_stacks *track = &accumulator->track;
    for (uint32_t below = ACCUMULATOR_HOST; below != track->thread;) {
        uint32_t id = track->thread;
        while (track->threads[id].resumer != below)
            id = track->threads[id].resumer;
        const struct accumulator_thread *resumer = &track->threads[below];
        if (!place_beneath(accumulator, &track->threads[id], &resumer->frames[resumer->top]))
            return false;
        below = id;
    }
    make_running(track, track->thread);
    return true;
}

void accumulator_reset(struct accumulator *accumulator)
{
    accumulator->total_ns = accumulator->max_bound_ns = 0;
    accumulator->code_times.count = 0;
    for (size_t id = 0; id < accumulator->function_count; id++)
        accumulator->functions[id] =
            (struct function_totals){ .is_c = accumulator->functions[id].is_c };
    paths_clear(&accumulator->paths);
    map_clear(&accumulator->placements);
    steps_clear(&accumulator->steps);
    timeline_clear(&accumulator->timeline);
    call_times_reset(&accumulator->times);
}

bool accumulator_reset_track(struct accumulator *accumulator)
{
    struct track_stacks *track = &accumulator->track;
    track->now = (struct clocks){ 0 };
    track->total = (struct duration){ 0 };
    save_running(track);
    for (size_t id = ACCUMULATOR_HOST + 1; id < track->thread_count; id++) {
        struct accumulator_thread *thread = &track->threads[id];
        thread->clock = track->now;
        thread->frames[0].node = NO_NODE;
        for (size_t i = 1; i <= thread->top; i++) {
            thread->frames[i].began = track->now;
            accumulator->functions[thread->frames[i].function].has_uncounted_call = true;
        }
    }
    call_times_reset_track(accumulator);
    return place_running_threads(accumulator);
}

void accumulator_end_calls(struct accumulator *accumulator)
{
    while (accumulator->track.thread != ACCUMULATOR_HOST)
        accumulator_suspend(accumulator);
    for (uint32_t id = ACCUMULATOR_HOST + 1; id < accumulator->track.thread_count; id++)
        drop_frames(accumulator, id);
}

void accumulator_update_calls(struct accumulator *accumulator)
{
    save_running(&accumulator->track);
    for (uint32_t id = 0; id < accumulator->track.thread_count; id++)
        update_open_calls(accumulator, id);
}

size_t accumulator_read_stack(struct accumulator *accumulator, const struct frame *top,
                              uint32_t *out)
{
    const struct track_stacks *track = &accumulator->track;
    const size_t hidden = (size_t)(track->top - top);
    size_t depth = 0;
    save_running(&accumulator->track);
    for (uint32_t id = track->thread; id != ACCUMULATOR_HOST; id = track->threads[id].resumer)
        depth += track->threads[id].top;
    size_t place = depth;
    for (uint32_t id = track->thread; out && id != ACCUMULATOR_HOST;
         id = track->threads[id].resumer)
        for (size_t i = track->threads[id].top; i > 0; i--)
            if (--place < depth - hidden)
                out[place] = track->threads[id].frames[i].function;
    return depth - hidden;
}
