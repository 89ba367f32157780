#include "profile/accumulator.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    LARGEST_IDLE_STACK = 1024
};

#define NO_NODE UINT32_MAX

/* Visits a thread's first frames, from the top down. */
#define FOR_FIRST_FRAMES(each, frames, top)                                        \
    for (struct frame * (each) = &(frames)[(top)->last_first]; (each) != (frames); \
         (each) = &(frames)[(each)[-1].last_first])

static void make_running(struct accumulator *accumulator, uint32_t id)
{
    const struct accumulator_thread *thread = &accumulator->threads[id];
    accumulator->thread = id;
    accumulator->frames = thread->frames;
    accumulator->top = &thread->frames[thread->top];
    accumulator->last = &thread->frames[thread->capacity - 1];
    accumulator->thread_now_ns = accumulator->now_ns - thread->lag_ns;
}

static struct accumulator_thread *save_running(struct accumulator *accumulator)
{
    struct accumulator_thread *thread = &accumulator->threads[accumulator->thread];
    thread->top = (size_t)(accumulator->top - accumulator->frames);
    return thread;
}

static bool add_thread(struct accumulator *accumulator)
{
    struct accumulator_thread thread = { 0 };
    if (!array_reserve(accumulator->threads, accumulator->thread_capacity,
                       accumulator->thread_count + 1) ||
        !array_reserve(thread.frames, thread.capacity, 1))
        return false;
    thread.frames[0] = (struct frame){ .function = FUNCTION_ROOT, .ticked = true };
    accumulator->threads[accumulator->thread_count++] = thread;
    return true;
}

bool accumulator_init(struct accumulator *accumulator)
{
    if (!paths_init(&accumulator->paths) || !steps_init(&accumulator->steps) ||
        !add_thread(accumulator))
        return false;
    accumulator->threads[ACCUMULATOR_HOST].running = true;
    make_running(accumulator, ACCUMULATOR_HOST);
    return true;
}

void accumulator_free(struct accumulator *accumulator)
{
    for (size_t id = 0; id < accumulator->thread_count; id++)
        free(accumulator->threads[id].frames);
    free(accumulator->threads);
    free(accumulator->functions);
    paths_free(&accumulator->paths);
    steps_free(&accumulator->steps);
}

bool accumulator_add_function(struct accumulator *accumulator, uint8_t cost)
{
    if (!array_reserve(accumulator->functions, accumulator->function_capacity,
                       accumulator->function_count + 1))
        return false;
    accumulator->functions[accumulator->function_count++] =
        (struct function_totals){ .cost = cost };
    return true;
}

bool accumulator_grow_stack(struct accumulator *accumulator)
{
    struct accumulator_thread *thread = save_running(accumulator);
    if (!array_reserve(thread->frames, thread->capacity, thread->capacity + 1))
        return false;
    make_running(accumulator, accumulator->thread);
    return true;
}

/* Moves a thread's frames to the nodes beneath its resumer's top frame. */
static bool hang_beneath(struct accumulator *accumulator, struct accumulator_thread *thread,
                         const struct frame *resumer)
{
    struct frame *frames = thread->frames;
    frames[0].function = resumer->function;
    if (frames[0].node == resumer->node)
        return true;
    frames[0].node = resumer->node;
    bool complete = true;
    for (size_t i = 1; i <= thread->top; i++) {
        frames[i].node =
            paths_child(&accumulator->paths, frames[i - 1].node, frames[i].function, i - 1);
        complete &= frames[i].node != 0;
    }
    return complete;
}

static void drop_frames(struct accumulator_thread *thread)
{
    thread->top = 0;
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
    if (id == accumulator->thread_count && !add_thread(accumulator))
        return false;
    struct accumulator_thread *thread = &accumulator->threads[id];
    if (afresh)
        drop_frames(thread);
    if (!hang_beneath(accumulator, thread, accumulator->top))
        return false;
    save_running(accumulator);
    thread->resumer = accumulator->thread;
    thread->running = true;
    thread->lag_ns = accumulator->now_ns - thread->lag_ns;
    make_running(accumulator, id);

    FOR_FIRST_FRAMES (frame, accumulator->frames, accumulator->top) {
        struct function_totals *totals = &accumulator->functions[frame->function];
        frame->outer_holder = totals->holder;
        totals->incl_ns -= totals->holder == ACCUMULATOR_HOST ? accumulator->now_ns : 0;
        totals->holder = id;
    }
    return true;
}

void accumulator_suspend(struct accumulator *accumulator)
{
    FOR_FIRST_FRAMES (frame, accumulator->frames, accumulator->top)
        accumulator_close(accumulator, frame);
    struct accumulator_thread *thread = save_running(accumulator);
    thread->running = false;
    thread->lag_ns = accumulator->thread_now_ns;
    make_running(accumulator, thread->resumer);
}

struct frame *accumulator_frame_beneath(const struct accumulator *accumulator, uint32_t gone)
{
    struct frame *frame = accumulator->top;
    for (; gone > 0 && frame != accumulator->frames; frame--)
        gone -= !frame->is_tail;
    return frame;
}

/* Frames not yet ticked are the newest, so this costs each frame one visit. */
static void discount_first_tick(struct accumulator *accumulator, const struct frame *charged,
                                uint64_t ns)
{
    save_running(accumulator);
    for (uint32_t id = accumulator->thread; id != ACCUMULATOR_HOST;
         id = accumulator->threads[id].resumer) {
        const struct accumulator_thread *thread = &accumulator->threads[id];
        size_t top = id == accumulator->thread ? (size_t)(charged - thread->frames) : thread->top;
        for (; !thread->frames[top].ticked; top--) {
            thread->frames[top].ticked = true;
            thread->frames[top].began_ns += ns;
        }
    }
}

void accumulator_charge(struct accumulator *accumulator, const struct frame *frame, uint64_t ns,
                        bool is_tick)
{
    accumulator->now_ns += ns;
    accumulator->thread_now_ns += ns;
    accumulator->functions[frame->function].excl_ns += ns;
    accumulator->paths.nodes[frame->node].excl_ns += ns;
    timeline_note(&accumulator->timeline, frame->node, accumulator->now_ns);
    if (frame->step)
        steps_charge(&accumulator->steps, frame->step, frame->node, ns);
    if (is_tick)
        discount_first_tick(accumulator, frame, ns);
    if (frame == accumulator->top)
        return;
    FOR_FIRST_FRAMES (above, accumulator->frames, accumulator->top) {
        if (above <= frame)
            break;
        above->began_ns += ns;
        accumulator->functions[above->function].incl_ns -=
            above->outer_holder == ACCUMULATOR_HOST ? ns : 0;
    }
}

/* Hangs the running threads beneath each other again, from the host up. */
static bool hang_running_threads(struct accumulator *accumulator)
{
    for (uint32_t below = ACCUMULATOR_HOST; below != accumulator->thread;) {
        uint32_t id = accumulator->thread;
        while (accumulator->threads[id].resumer != below)
            id = accumulator->threads[id].resumer;
        const struct accumulator_thread *resumer = &accumulator->threads[below];
        if (!hang_beneath(accumulator, &accumulator->threads[id], &resumer->frames[resumer->top]))
            return false;
        below = id;
    }
    return true;
}

bool accumulator_reset(struct accumulator *accumulator)
{
    accumulator->now_ns = accumulator->thread_now_ns = 0;
    for (size_t id = 0; id < accumulator->function_count; id++) {
        struct function_totals *totals = &accumulator->functions[id];
        *totals = (struct function_totals){ .holder = totals->holder, .cost = totals->cost };
    }
    paths_clear(&accumulator->paths);
    steps_clear(&accumulator->steps);
    timeline_clear(&accumulator->timeline);

    save_running(accumulator);
    for (size_t id = ACCUMULATOR_HOST + 1; id < accumulator->thread_count; id++) {
        struct accumulator_thread *thread = &accumulator->threads[id];
        thread->lag_ns = 0;
        thread->frames[0].node = NO_NODE;
        for (size_t i = 1; i <= thread->top; i++) {
            thread->frames[i].began_ns = 0;
            accumulator->functions[thread->frames[i].function].has_uncounted_call = true;
        }
    }
    return hang_running_threads(accumulator);
}

/* Also brings the longest calls up to date with those still open. */
static bool read_stack(struct accumulator *accumulator, struct snapshot *snapshot,
                       const struct frame *top)
{
    save_running(accumulator);
    size_t depth = 0;
    for (uint32_t id = accumulator->thread; id != ACCUMULATOR_HOST;
         id = accumulator->threads[id].resumer)
        depth += accumulator->threads[id].top;
    snapshot->stack = calloc(depth + 1, sizeof *snapshot->stack);
    if (!snapshot->stack)
        return false;
    snapshot->stack_depth = top ? depth - (size_t)(accumulator->top - top) : 0;

    for (uint32_t id = accumulator->thread; id != ACCUMULATOR_HOST;
         id = accumulator->threads[id].resumer) {
        const struct accumulator_thread *thread = &accumulator->threads[id];
        for (size_t i = thread->top; i > 0; i--)
            snapshot->stack[--depth] = thread->frames[i].function;
        FOR_FIRST_FRAMES (frame, thread->frames, &thread->frames[thread->top]) {
            struct function_totals *totals = &accumulator->functions[frame->function];
            const uint64_t duration = accumulator->now_ns - thread->lag_ns - frame->began_ns;
            if (duration > totals->lap_max_ns)
                totals->lap_max_ns = duration;
        }
    }
    for (size_t i = 0; i < snapshot->stack_depth; i++)
        snapshot->functions[snapshot->stack[i]].on_stack = true;
    return true;
}

static void read_totals(const struct accumulator *accumulator, struct function_totals *totals,
                        struct function *function)
{
    if (totals->lap_max_ns > totals->max_ns)
        totals->max_ns = totals->lap_max_ns;
    function->metrics[METRIC_CALLS] = totals->calls;
    function->metrics[METRIC_EXCL] = totals->excl_ns;
    function->metrics[METRIC_INCL] =
        totals->incl_ns + (totals->holder != ACCUMULATOR_HOST ? accumulator->now_ns : 0);
    function->metrics[METRIC_LAP_MAX] = totals->lap_max_ns;
    /* Ticks miss calls shorter than themselves, but the longest is at least the average. */
    const uint64_t average =
        totals->calls ? (function->metrics[METRIC_INCL] + totals->calls / 2) / totals->calls : 0;
    function->metrics[METRIC_MAX] =
        totals->max_ns > average || totals->has_uncounted_call ? totals->max_ns : average;
}

bool accumulator_read(struct accumulator *accumulator, struct snapshot *snapshot,
                      const struct frame *top, bool begin_lap)
{
    const struct paths *paths = &accumulator->paths;
    const struct timeline *timeline = &accumulator->timeline;
    snapshot->nodes = calloc(paths->count, sizeof *snapshot->nodes);
    snapshot->node_count = paths->count;
    snapshot->timeline = array_copy(timeline->spans, timeline->count, sizeof *timeline->spans);
    snapshot->span_count = timeline->count;
    if (!snapshot->nodes || !snapshot->timeline || !snapshot_allocate_node_metrics(snapshot) ||
        !read_stack(accumulator, snapshot, top))
        return false;
    for (size_t i = 0; i < paths->count; i++) {
        const struct path *path = &paths->nodes[i];
        snapshot->nodes[i] = (struct node){ path->parent, path->function };
        snapshot->node_metrics[METRIC_CALLS][i] = path->calls;
        snapshot->node_metrics[METRIC_EXCL][i] = path->excl_ns;
    }
    if (timeline->count > 0)
        snapshot->timeline[timeline->count - 1].end_ns = accumulator->now_ns;

    snapshot->total_ns = accumulator->now_ns;
    snapshot->notices |= paths->full ? NOTICE_TREE_FULL : 0;
    for (size_t id = 0; id < snapshot->function_count; id++) {
        read_totals(accumulator, &accumulator->functions[id], &snapshot->functions[id]);
        snapshot->calls += accumulator->functions[id].calls;
        if (begin_lap)
            accumulator->functions[id].lap_max_ns = 0;
    }
    return true;
}
