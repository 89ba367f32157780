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

static void make_running(struct ledger *ledger, uint32_t id)
{
    const struct ledger_thread *thread = &ledger->threads[id];
    ledger->thread = id;
    ledger->frames = thread->frames;
    ledger->top = &thread->frames[thread->top];
    ledger->last = &thread->frames[thread->capacity - 1];
    ledger->thread_now_ns = ledger->now_ns - thread->lag_ns;
}

static struct ledger_thread *save_running(struct ledger *ledger)
{
    struct ledger_thread *thread = &ledger->threads[ledger->thread];
    thread->top = (size_t)(ledger->top - ledger->frames);
    return thread;
}

static bool add_thread(struct ledger *ledger)
{
    struct ledger_thread thread = { 0 };
    if (!array_reserve(ledger->threads, ledger->thread_capacity, ledger->thread_count + 1) ||
        !array_reserve(thread.frames, thread.capacity, 1))
        return false;
    thread.frames[0] = (struct frame){ .function = FUNCTION_ROOT, .ticked = true };
    ledger->threads[ledger->thread_count++] = thread;
    return true;
}

bool ledger_init(struct ledger *ledger)
{
    if (!paths_init(&ledger->paths) || !steps_init(&ledger->steps) || !add_thread(ledger))
        return false;
    ledger->threads[LEDGER_HOST].running = true;
    make_running(ledger, LEDGER_HOST);
    return true;
}

void ledger_free(struct ledger *ledger)
{
    for (size_t id = 0; id < ledger->thread_count; id++)
        free(ledger->threads[id].frames);
    free(ledger->threads);
    free(ledger->accounts);
    paths_free(&ledger->paths);
    steps_free(&ledger->steps);
}

bool ledger_add_account(struct ledger *ledger, uint8_t cost)
{
    if (!array_reserve(ledger->accounts, ledger->account_capacity, ledger->account_count + 1))
        return false;
    ledger->accounts[ledger->account_count++] = (struct account){ .cost = cost };
    return true;
}

bool ledger_grow_stack(struct ledger *ledger)
{
    struct ledger_thread *thread = save_running(ledger);
    if (!array_reserve(thread->frames, thread->capacity, thread->capacity + 1))
        return false;
    make_running(ledger, ledger->thread);
    return true;
}

/* Moves a thread's frames to the nodes beneath its resumer's top frame. */
static bool hang_beneath(struct ledger *ledger, struct ledger_thread *thread,
                         const struct frame *resumer)
{
    struct frame *frames = thread->frames;
    frames[0].function = resumer->function;
    if (frames[0].node == resumer->node)
        return true;
    frames[0].node = resumer->node;
    bool complete = true;
    for (size_t i = 1; i <= thread->top; i++) {
        frames[i].node = paths_child(&ledger->paths, frames[i - 1].node, frames[i].function, i - 1);
        complete &= frames[i].node != 0;
    }
    return complete;
}

static void drop_frames(struct ledger_thread *thread)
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

bool ledger_resume(struct ledger *ledger, uint32_t id, bool afresh)
{
    if (id == ledger->thread_count && !add_thread(ledger))
        return false;
    struct ledger_thread *thread = &ledger->threads[id];
    if (afresh)
        drop_frames(thread);
    if (!hang_beneath(ledger, thread, ledger->top))
        return false;
    save_running(ledger);
    thread->resumer = ledger->thread;
    thread->running = true;
    thread->lag_ns = ledger->now_ns - thread->lag_ns;
    make_running(ledger, id);

    FOR_FIRST_FRAMES (frame, ledger->frames, ledger->top) {
        struct account *account = &ledger->accounts[frame->function];
        frame->outer_holder = account->holder;
        account->incl_ns -= account->holder == LEDGER_HOST ? ledger->now_ns : 0;
        account->holder = id;
    }
    return true;
}

void ledger_suspend(struct ledger *ledger)
{
    FOR_FIRST_FRAMES (frame, ledger->frames, ledger->top)
        ledger_close(ledger, frame);
    struct ledger_thread *thread = save_running(ledger);
    thread->running = false;
    thread->lag_ns = ledger->thread_now_ns;
    make_running(ledger, thread->resumer);
}

struct frame *ledger_frame_beneath(const struct ledger *ledger, uint32_t gone)
{
    struct frame *frame = ledger->top;
    for (; gone > 0 && frame != ledger->frames; frame--)
        gone -= !frame->is_tail;
    return frame;
}

/* Frames not yet ticked are the newest, so this costs each frame one visit. */
static void discount_first_tick(struct ledger *ledger, const struct frame *charged, uint64_t ns)
{
    save_running(ledger);
    for (uint32_t id = ledger->thread; id != LEDGER_HOST; id = ledger->threads[id].resumer) {
        const struct ledger_thread *thread = &ledger->threads[id];
        size_t top = id == ledger->thread ? (size_t)(charged - thread->frames) : thread->top;
        for (; !thread->frames[top].ticked; top--) {
            thread->frames[top].ticked = true;
            thread->frames[top].began_ns += ns;
        }
    }
}

void ledger_charge(struct ledger *ledger, const struct frame *frame, uint64_t ns, bool is_tick)
{
    ledger->now_ns += ns;
    ledger->thread_now_ns += ns;
    ledger->accounts[frame->function].excl_ns += ns;
    ledger->paths.nodes[frame->node].excl_ns += ns;
    timeline_note(&ledger->timeline, frame->node, ledger->now_ns);
    if (frame->step)
        steps_charge(&ledger->steps, frame->step, frame->node, ns);
    if (is_tick)
        discount_first_tick(ledger, frame, ns);
    if (frame == ledger->top)
        return;
    FOR_FIRST_FRAMES (above, ledger->frames, ledger->top) {
        if (above <= frame)
            break;
        above->began_ns += ns;
        ledger->accounts[above->function].incl_ns -= above->outer_holder == LEDGER_HOST ? ns : 0;
    }
}

/* Hangs the running threads beneath each other again, from the host up. */
static bool hang_running_threads(struct ledger *ledger)
{
    for (uint32_t below = LEDGER_HOST; below != ledger->thread;) {
        uint32_t id = ledger->thread;
        while (ledger->threads[id].resumer != below)
            id = ledger->threads[id].resumer;
        const struct ledger_thread *resumer = &ledger->threads[below];
        if (!hang_beneath(ledger, &ledger->threads[id], &resumer->frames[resumer->top]))
            return false;
        below = id;
    }
    return true;
}

bool ledger_reset(struct ledger *ledger)
{
    ledger->now_ns = ledger->thread_now_ns = 0;
    for (size_t id = 0; id < ledger->account_count; id++) {
        struct account *account = &ledger->accounts[id];
        *account = (struct account){ .holder = account->holder, .cost = account->cost };
    }
    paths_clear(&ledger->paths);
    steps_clear(&ledger->steps);
    timeline_clear(&ledger->timeline);

    save_running(ledger);
    for (size_t id = LEDGER_HOST + 1; id < ledger->thread_count; id++) {
        struct ledger_thread *thread = &ledger->threads[id];
        thread->lag_ns = 0;
        thread->frames[0].node = NO_NODE;
        for (size_t i = 1; i <= thread->top; i++) {
            thread->frames[i].began_ns = 0;
            ledger->accounts[thread->frames[i].function].has_uncounted_call = true;
        }
    }
    return hang_running_threads(ledger);
}

/* Also brings the longest calls up to date with those still open. */
static bool read_stack(struct ledger *ledger, struct snapshot *snapshot, const struct frame *top)
{
    save_running(ledger);
    size_t depth = 0;
    for (uint32_t id = ledger->thread; id != LEDGER_HOST; id = ledger->threads[id].resumer)
        depth += ledger->threads[id].top;
    snapshot->stack = calloc(depth + 1, sizeof *snapshot->stack);
    if (!snapshot->stack)
        return false;
    snapshot->stack_depth = top ? depth - (size_t)(ledger->top - top) : 0;

    for (uint32_t id = ledger->thread; id != LEDGER_HOST; id = ledger->threads[id].resumer) {
        const struct ledger_thread *thread = &ledger->threads[id];
        for (size_t i = thread->top; i > 0; i--)
            snapshot->stack[--depth] = thread->frames[i].function;
        FOR_FIRST_FRAMES (frame, thread->frames, &thread->frames[thread->top]) {
            struct account *account = &ledger->accounts[frame->function];
            const uint64_t duration = ledger->now_ns - thread->lag_ns - frame->began_ns;
            if (duration > account->lap_max_ns)
                account->lap_max_ns = duration;
        }
    }
    for (size_t i = 0; i < snapshot->stack_depth; i++)
        snapshot->functions[snapshot->stack[i]].on_stack = true;
    return true;
}

static void read_account(const struct ledger *ledger, struct account *account,
                         struct function *function)
{
    if (account->lap_max_ns > account->max_ns)
        account->max_ns = account->lap_max_ns;
    function->calls = account->calls;
    function->excl_ns = account->excl_ns;
    function->incl_ns = account->incl_ns + (account->holder != LEDGER_HOST ? ledger->now_ns : 0);
    function->lap_max_ns = account->lap_max_ns;
    /* Ticks miss calls shorter than themselves, but the longest is at least the average. */
    const uint64_t average =
        account->calls ? (function->incl_ns + account->calls / 2) / account->calls : 0;
    function->max_ns =
        account->max_ns > average || account->has_uncounted_call ? account->max_ns : average;
}

bool ledger_read(struct ledger *ledger, struct snapshot *snapshot, const struct frame *top,
                 bool begin_lap)
{
    const struct paths *paths = &ledger->paths;
    const struct timeline *timeline = &ledger->timeline;
    snapshot->nodes = array_copy(paths->nodes, paths->count, sizeof *paths->nodes);
    snapshot->node_count = paths->count;
    snapshot->timeline = array_copy(timeline->spans, timeline->count, sizeof *timeline->spans);
    snapshot->span_count = timeline->count;
    if (!snapshot->nodes || !snapshot->timeline || !read_stack(ledger, snapshot, top))
        return false;
    if (timeline->count > 0)
        snapshot->timeline[timeline->count - 1].end_ns = ledger->now_ns;

    snapshot->total_ns = ledger->now_ns;
    snapshot->notices |= paths->full ? NOTICE_TREE_FULL : 0;
    for (size_t id = 0; id < snapshot->function_count; id++) {
        read_account(ledger, &ledger->accounts[id], &snapshot->functions[id]);
        snapshot->calls += ledger->accounts[id].calls;
        if (begin_lap)
            ledger->accounts[id].lap_max_ns = 0;
    }
    return true;
}
