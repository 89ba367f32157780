#include "profile/accumulator.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"

enum {
    LARGEST_IDLE_STACK = 1024,
    PLACEMENT_STRIDE = 16, /* `placements` has the nodes of frames at multiples of this depth */
    SHORT_CHAIN = 8,       /* so many frames of a chain are searched; the rest are looked up */
    DEEPEST_ZONES = 200,   /* as many as a function can have locals */
};

#define NO_NODE UINT32_MAX

static void make_running(struct track *track, uint32_t id)
{
    const struct accumulator_thread *thread = &track->threads[id];
    track->thread = id;
    track->frames = thread->frames;
    track->top = &thread->frames[thread->top];
    track->placed = &thread->frames[thread->placed];
    track->last = &thread->frames[thread->capacity - 1];
    track->thread_now_ns = track->now_ns + thread->clock_ns;
}

static struct accumulator_thread *save_running(struct track *track)
{
    struct accumulator_thread *thread = &track->threads[track->thread];
    thread->top = (size_t)(track->top - track->frames);
    return thread;
}

static bool add_thread(struct track *track)
{
    struct accumulator_thread thread = { 0 };
    if (!array_reserve(track->threads, track->thread_capacity, track->thread_count + 1) ||
        !array_reserve(thread.frames, thread.capacity, 1))
        return false;
    thread.frames[0] = (struct frame){ .function = FUNCTION_ROOT, .ticked = true, .hash = 1 };
    track->threads[track->thread_count++] = thread;
    return true;
}

bool accumulator_init(struct accumulator *accumulator)
{
    struct track *track = &accumulator->track;
    if (!paths_init(&accumulator->paths) || !map_init(&accumulator->placements) ||
        !steps_init(&accumulator->steps) || !map_init(&track->long_chains) || !add_thread(track))
        return false;
    track->threads[ACCUMULATOR_HOST].running = true;
    make_running(track, ACCUMULATOR_HOST);
    return true;
}

void accumulator_free(struct accumulator *accumulator)
{
    for (size_t id = 0; id < accumulator->track.thread_count; id++)
        free(accumulator->track.threads[id].frames);
    free(accumulator->track.threads);
    map_free(&accumulator->track.long_chains);
    free(accumulator->functions);
    paths_free(&accumulator->paths);
    map_free(&accumulator->placements);
    steps_free(&accumulator->steps);
}

bool accumulator_add_function(struct accumulator *accumulator)
{
    if (!array_reserve(accumulator->functions, accumulator->function_capacity,
                       accumulator->function_count + 1))
        return false;
    accumulator->functions[accumulator->function_count++] = (struct function_totals){ 0 };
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
    struct track *track = &accumulator->track;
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
__attribute__((noinline)) static uint64_t chain_key(const struct track *track, uint32_t thread,
                                                    const struct frame *member, uint32_t function)
{
    const ptrdiff_t start = member - member->chain_index - track->threads[thread].frames;
    return hash_word(hash_word(0, (uint64_t)thread << 32 | (uint64_t)start), function);
}

static inline void leave_chain(struct track *track, uint32_t thread, const struct frame *frame)
{
    if (unlikely(frame->chain_index >= SHORT_CHAIN) && !frame->is_zone)
        map_remove(&track->long_chains, chain_key(track, thread, frame, frame->function));
}

void accumulator_return_to(struct accumulator *accumulator, struct frame *frame)
{
    struct track *track = &accumulator->track;
    for (const struct frame *ended = track->top; ended != frame; ended--) {
        accumulator_measure(accumulator, ended, track->thread_now_ns);
        leave_chain(track, track->thread, ended);
    }
    track->top = frame;
    if (frame < track->placed)
        place_down_to(accumulator, frame);
}

static struct frame *find_in_chain(const struct track *track, uint32_t function)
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
    struct track *track = &accumulator->track;
    if (!accumulator_enter(accumulator, function))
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

static void measure_open_calls(struct accumulator *accumulator, struct accumulator_thread *thread)
{
    const uint64_t now_ns = thread->clock_ns + (thread->running ? accumulator->track.now_ns : 0);
    for (size_t i = 1; thread->has_run && i <= thread->top; i++)
        accumulator_measure(accumulator, &thread->frames[i], now_ns);
    thread->has_run = thread->running;
}

static void drop_frames(struct accumulator *accumulator, uint32_t id)
{
    struct accumulator_thread *thread = &accumulator->track.threads[id];
    measure_open_calls(accumulator, thread);
    for (; thread->top > 0; thread->top--)
        leave_chain(&accumulator->track, id, &thread->frames[thread->top]);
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
    struct track *track = &accumulator->track;
    if (id == track->thread_count && !add_thread(track))
        return false;
    struct accumulator_thread *thread = &track->threads[id];
    if (afresh)
        drop_frames(accumulator, id);
    if (!place_beneath(accumulator, thread, track->top))
        return false;
    save_running(track);
    thread->resumer = track->thread;
    thread->running = thread->has_run = true;
    thread->clock_ns -= track->now_ns;
    make_running(track, id);
    return true;
}

void accumulator_suspend(struct accumulator *accumulator)
{
    struct accumulator_thread *thread = save_running(&accumulator->track);
    thread->running = false;
    thread->clock_ns = accumulator->track.thread_now_ns;
    make_running(&accumulator->track, thread->resumer);
}

struct frame *accumulator_frame_beneath(struct accumulator *accumulator, uint32_t chains)
{
    struct frame *frame = accumulator->track.top;
    for (; chains > 0 && frame != accumulator->track.frames; chains--)
        frame -= frame->chain_index + 1;
    place_down_to(accumulator, frame);
    return frame;
}

/*
 * Leaves a tick out of the length of each call that has had none before. Those frames are the
 * newest, so the loop passes each frame only once in its life.
 */
static void discount_first_tick(struct frame *frame, uint64_t ns)
{
    for (; !frame->ticked; frame--) {
        frame->ticked = true;
        frame->began_ns += ns;
    }
}

/* Gives overflow time to a function, unless it has had some since `visits` was `before`. */
static void add_overflow_once(struct accumulator *accumulator, uint32_t function, uint64_t before,
                              uint64_t ns)
{
    struct function_totals *totals = &accumulator->functions[function];
    totals->overflow_ns += totals->last_visit <= before ? ns : 0;
    totals->last_visit = accumulator->visits;
}

/*
 * An (other paths) node does not say which functions were on the stack, so its time is added
 * directly to the inclusive time of each of them, once. This does so for one thread's frames. It
 * links them by `last_distinct`, so that later charges skip the frames that repeat a function.
 */
static void charge_overflow(struct accumulator *accumulator, struct frame *frames,
                            const struct frame *top, uint64_t before, uint64_t ns)
{
    accumulator->visits++;
    uint32_t seen = (uint32_t)(top - frames);
    while (seen > 0 && !frames[seen].last_distinct)
        seen--;
    for (uint32_t i = frames[seen].last_distinct; i > 0; i = frames[i - 1].last_distinct)
        add_overflow_once(accumulator, frames[i].function, before, ns);
    for (uint32_t i = seen + 1; &frames[i] <= top; i++) {
        const bool repeats =
            accumulator->functions[frames[i].function].last_visit == accumulator->visits;
        frames[i].last_distinct = repeats ? frames[i - 1].last_distinct : i;
        add_overflow_once(accumulator, frames[i].function, before, ns);
    }
}

void accumulator_charge(struct accumulator *accumulator, struct frame *frame, uint64_t ns,
                        bool is_tick)
{
    struct track *track = &accumulator->track;
    track->now_ns += ns;
    track->thread_now_ns += ns;
    accumulator->functions[frame->function].excl_ns += ns;
    accumulator->paths.nodes[frame->node].excl_ns += ns;
    timeline_note(&track->timeline, frame->node, track->now_ns);
    if (frame->step)
        steps_charge(&accumulator->steps, frame->step, frame->node, ns);
    for (struct frame *above = track->top; above != frame; above--)
        above->began_ns += ns;

    const bool overflows = paths_is_overflow(&accumulator->paths, frame->node);
    const uint64_t before = accumulator->visits;
    for (uint32_t id = track->thread; (is_tick || overflows) && id != ACCUMULATOR_HOST;) {
        if (is_tick)
            discount_first_tick(frame, ns);
        if (overflows)
            charge_overflow(accumulator, track->threads[id].frames, frame, before, ns);
        id = track->threads[id].resumer;
        frame = &track->threads[id].frames[track->threads[id].top];
    }
}

/* Places the running threads beneath each other again, from the host up. */
static bool place_running_threads(struct accumulator *accumulator)
{
    struct track *track = &accumulator->track;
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

bool accumulator_reset(struct accumulator *accumulator)
{
    struct track *track = &accumulator->track;
    track->now_ns = 0;
    for (size_t id = 0; id < accumulator->function_count; id++)
        accumulator->functions[id] = (struct function_totals){ 0 };
    paths_clear(&accumulator->paths);
    map_clear(&accumulator->placements);
    steps_clear(&accumulator->steps);
    timeline_clear(&track->timeline);

    save_running(track);
    for (size_t id = ACCUMULATOR_HOST + 1; id < track->thread_count; id++) {
        struct accumulator_thread *thread = &track->threads[id];
        thread->clock_ns = 0;
        thread->frames[0].node = NO_NODE;
        for (size_t i = 1; i <= thread->top; i++) {
            thread->frames[i].began_ns = 0;
            accumulator->functions[thread->frames[i].function].has_uncounted_call = true;
        }
    }
    return place_running_threads(accumulator);
}

static bool read_stack(const struct track *track, struct snapshot *snapshot,
                       const struct frame *top)
{
    size_t depth = 0;
    for (uint32_t id = track->thread; id != ACCUMULATOR_HOST; id = track->threads[id].resumer)
        depth += track->threads[id].top;
    snapshot->stack = calloc(depth + 1, sizeof *snapshot->stack);
    if (!snapshot->stack)
        return false;
    snapshot->stack_depth = top ? depth - (size_t)(track->top - top) : 0;
    for (uint32_t id = track->thread; id != ACCUMULATOR_HOST; id = track->threads[id].resumer)
        for (size_t i = track->threads[id].top; i > 0; i--)
            snapshot->stack[--depth] = track->threads[id].frames[i].function;
    for (size_t i = 0; i < snapshot->stack_depth; i++)
        snapshot->functions[snapshot->stack[i]].on_stack = true;
    return true;
}

/* The inclusive time that the tree knows of is already in `figures`. */
static void read_totals(struct function_totals *totals, uint64_t figures[METRIC_COUNT],
                        unsigned contents)
{
    figures[METRIC_CALLS] = totals->calls;
    figures[METRIC_SAMPLES] = totals->samples;
    figures[METRIC_EXCL] = totals->excl_ns;
    figures[METRIC_INCL] += totals->overflow_ns;
    if (!metric_is_known(METRIC_MAX, contents))
        return;
    totals->max_ns = MAX(totals->max_ns, totals->lap_max_ns);
    figures[METRIC_LAP_MAX] = totals->lap_max_ns;
    /* Ticks miss calls shorter than themselves, but the longest is at least the average. */
    const uint64_t average = totals->calls && !totals->has_uncounted_call
                                 ? (figures[METRIC_INCL] + totals->calls / 2) / totals->calls
                                 : 0;
    figures[METRIC_MAX] = MAX(totals->max_ns, average);
}

bool accumulator_read(struct accumulator *accumulator, struct snapshot *snapshot,
                      const struct frame *top, bool begin_lap)
{
    struct track *track = &accumulator->track;
    const struct timeline *timeline = &track->timeline;
    save_running(track);
    snapshot->timeline = array_copy(timeline->spans, timeline->count, sizeof *timeline->spans);
    snapshot->span_count = timeline->count;
    if (!snapshot->timeline || !paths_read(&accumulator->paths, snapshot) ||
        !read_stack(track, snapshot, top) || !steps_read(&accumulator->steps, snapshot))
        return false;
    if (timeline->count > 0)
        snapshot->timeline[timeline->count - 1].end_ns = track->now_ns;
    snapshot->total_ns = track->now_ns;

    for (size_t id = 0; id < track->thread_count; id++)
        measure_open_calls(accumulator, &track->threads[id]);
    for (size_t id = 0; id < snapshot->function_count; id++) {
        struct function_totals *totals = &accumulator->functions[id];
        read_totals(totals, snapshot->functions[id].metrics, snapshot->contents);
        snapshot->calls += totals->calls;
        if (begin_lap)
            totals->lap_max_ns = 0;
    }
    return true;
}
