/*
 * events.c - the hook: turns Lua's events into records. Others reach it through hooks_own.
 *
 * Nearly all events take the fast path: it is the state's turn on this thread, the frame is where
 * the shadow stack expects it, the ring has room, and no stopwatch starts or stops. That is a few
 * loads and compares and one word stored. Whatever needs more makes one of those compares fail.
 *
 * A hook may outlive its collector, or be copied into another state; it then takes itself off.
 */
#include <errno.h>

#include "collector/calibration.h"
#include "collector/cycles.h"
#include "collector/hooks.h"
#include "collector/host.h"
#include "collector/interrupt.h"
#include "collector/lifecycle.h"
#include "collector/pause.h"
#include "collector/switches.h"
#include "collector/threads.h"
#include "os/cpus.h"

/* Runs when the head reaches the ring's limit: once in each window of time, and on a request. */
__attribute__((noinline)) static void checkpoint(struct collector *collector, lua_State *L)
{
    const int script_errno = errno;
    struct ring_writer *writer = collector->writer;
    struct ring *ring = collector->ring;
    collector->checkpoint_due = false;
    collector_answer_requests(collector);
    cycles_check(collector, L);
    atomic_store_explicit(&ring->status.heap_bytes, vm_heap_bytes(collector->global),
                          memory_order_relaxed);
    atomic_store_explicit(&ring->writer_cpu, cpus_current(), memory_order_relaxed);
    /* Another library may have been loaded where one was unloaded. */
    if (writer->unloads != collector->group->unloads) {
        writer->unloads = collector->group->unloads;
        map_clear(&writer->functions.by_c_function);
    }
    if (!writer->stream.broken && !ring->collecting)
        pause_begin(collector, L);
    else if (writer->stream.link)
        calibration_keep_current(collector->group, &writer->stream);
    errno = script_errno;
}

/* Handles an event in any state but that of collecting. Returns whether it is to be recorded. */
__attribute__((noinline)) static bool change_state(struct collector *collector, lua_State *L,
                                                   int event)
{
    switch (atomic_load(&collector->state)) {
    case COLLECTOR_STARTING:
        if (event != LUA_HOOKCALL || !host_is_starting(collector, vm_top_frame(L)))
            return false;
        /* By now the interpreter has reset its SIGINT handler, or a host opened its libraries. */
        if (collector->standalone)
            interrupt_watch(collector);
        else
            host_prepare_libraries(collector, L);
        collector_begin(collector);
        return true;
    case COLLECTOR_WAKING:
        vm_allow_steps_while_closing(L);
        pause_end(collector, L);
        return collector->state == COLLECTOR_COLLECTING;
    default:
        if (collector->state == COLLECTOR_PAUSED && vm_caller(vm_top_frame(L)) == collector->floor)
            interrupt_watch(collector);
        pause_disarm(collector, L);
        return false;
    }
}

/* Brings the shadow stacks up to date for an unexpected event. False if it is to be ignored. */
static bool follow(struct collector *collector, lua_State *L, int event)
{
    struct stacks *stacks = &collector->stacks;
    vm_allow_steps_while_closing(L);
    while (stacks->running->L != L && stacks_thread_has_left(stacks)) {
        /* Frames that end without events may also mean that the hook was taken away. */
        if (!stacks_is_empty(stacks))
            hooks_check(collector, stacks->running->L);
        stacks_suspend(stacks);
    }
    if (L != collector->main_thread)
        threads_watch(collector);

    const struct vm_frame *frame = vm_top_frame(L);
    if (event != LUA_HOOKCALL && !functions_is_hidden(collector_functions(collector), frame))
        return stacks_follow_shown(stacks, L, frame);
    /* A new frame is not yet on the shadow stack, and that of a hidden function never is. */
    stacks_follow(stacks, L, vm_caller(frame));
    return event == LUA_HOOKCALL && !collector_stream(collector)->broken;
}

static void record_new_frame(struct collector *collector, lua_State *L,
                             const struct vm_frame *frame)
{
    struct stream *stream = collector_stream(collector);
    if (vm_caller(frame) == collector->floor)
        interrupt_watch(collector);
    const uint32_t id = functions_identify(collector_functions(collector), stream, L, frame);
    if (id == FUNCTION_ID_HIDDEN)
        return;
    stream_put_call(stream, id, frame);
    stacks_push(&collector->stacks, frame);
    /* The resumer may be C code that runs on without an event, so the switch cannot wait. */
    if (id == collector_functions(collector)->yield_id) {
        if (stream->extras & EXTRA_LINES && vm_calls_implicitly(vm_caller(frame)))
            stream_put(stream, RECORD_FALLBACK, 0);
        stacks_suspend(&collector->stacks);
    }
}

static void record(struct collector *collector, lua_State *L, int event)
{
    struct stacks *stacks = &collector->stacks;
    struct stream *stream = collector_stream(collector);
    const struct vm_frame *frame = vm_top_frame(L);
    if (!stacks_has_on_top(stacks, event == LUA_HOOKCALL ? vm_caller(frame) : frame) &&
        !follow(collector, L, event))
        return;

    if (event == LUA_HOOKRET) {
        stream_put(stream, RECORD_RETURN, 0);
        stacks->position.top--;
        if (stacks_is_empty(stacks) && stacks->running->is_callback)
            stacks_suspend(stacks);
    } else if (event == LUA_HOOKCALL) {
        record_new_frame(collector, L, frame);
    } else if (event == LUA_HOOKTAILCALL) {
        const uint32_t id = functions_identify(collector_functions(collector), stream, L, frame);
        stream_put(stream, RECORD_TAIL_CALL, id);
        *stacks->position.top |= RING_FRAME_MARK;
    } else if (stream->extras & (event == LUA_HOOKLINE ? EXTRA_LINES : EXTRA_OPCODES)) {
        stream_put(stream, RECORD_STEP, vm_position(frame));
    }
}

/* A frame stays marked for as long as its function is timed by stopwatch. */
static enum timing choose_timing(struct collector *collector)
{
    struct ring_position *position = &collector->stacks.position;
    if (position->top == position->floor || !collector->stacks.running->L)
        return TIMING_TICKS;
    if (collector_stream(collector)->stamped_at < collector_stream(collector)->stopwatch_until) {
        collector->timed_function = FUNCTION_ID_NONE;
        *position->top |= RING_FRAME_MARK;
        return TIMING_STOPWATCH;
    }
    if (!(*position->top & RING_FRAME_MARK))
        return TIMING_TICKS;
    collector->timed_function =
        functions_known(collector_functions(collector), stacks_frame(*position->top));
    if (functions_has_budget(collector_functions(collector), collector->timed_function))
        return TIMING_STOPWATCH;
    *position->top &= ~RING_FRAME_MARK;
    return TIMING_TICKS;
}

__attribute__((noinline)) static void take_slow_path(lua_State *L, int event)
{
    struct collector *collector = *collector_slot(L);
    if (unlikely(!collector)) {
        hooks_disarm(L);
        return;
    }
    if ((unlikely(collector->state != COLLECTOR_COLLECTING) &&
         !change_state(collector, L, event)) ||
        !switches_take_turn(collector))
        return;

    struct stream *stream = collector_stream(collector);
    struct functions *functions = collector_functions(collector);
    const uint64_t interval_began = stream->stamped_at;
    stream_open(stream);
    if (stream->open_stamp && functions_has_budget(functions, collector->timed_function) &&
        stream->stamped_at - interval_began < LONG_INTERVAL)
        functions_spend_budget(functions, collector->timed_function);
    if (unlikely(collector->is_inherited)) {
        collector->is_inherited = false;
        stacks_follow_resumers(&collector->stacks, L);
    }
    if (unlikely(stream->head >= atomic_load_explicit(&stream->ring->limit, memory_order_relaxed) ||
                 collector->checkpoint_due)) {
        checkpoint(collector, L);
        if (collector->state != COLLECTOR_COLLECTING)
            return;
    }
    record(collector, L, event);
    if (unlikely(stream->broken)) {
        collector_stop(collector);
        return;
    }
    const enum timing timing = choose_timing(collector);
    stream_close(stream, timing);
    if (timing == TIMING_TICKS)
        stream->interval = INTERVAL_WINDOW;
    else
        stream->interval = vm_runs_lua(stacks_frame(*collector->stacks.position.top))
                               ? INTERVAL_IN_LUA
                               : INTERVAL_IN_C;
    if (unlikely(collector->outer) && stacks_are_all_empty(&collector->stacks))
        switches_return(collector);
}

/* The fast path has a small function for each kind of event, so none has registers to save. */

static inline bool try_to_put(struct collector *collector, uint32_t word)
{
    struct ring *ring = collector->ring;
    const uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    if (unlikely(head >= atomic_load_explicit(&ring->limit, memory_order_relaxed)))
        return false;
    *ring_at(ring, head) = word;
    atomic_store_explicit(&ring->head, head + 1, memory_order_release);
    return true;
}

static inline void on_call(lua_State *L, struct collector *collector, uint32_t id)
{
    const struct vm_frame *frame = vm_top_frame(L);
    uintptr_t *top = collector->stacks.position.top;
    if (unlikely(collector_functions(collector)->budgets[id] != BUDGET_SPENT ||
                 top == collector->stacks.last ||
                 !try_to_put(collector, record_call(id, vm_call_position(frame))))) {
        take_slow_path(L, LUA_HOOKCALL);
        return;
    }
    top[1] = (uintptr_t)frame;
    collector->stacks.position.top = top + 1;
}

/* With no stopwatch on either side, a yield and the return from it need none of the slow path. */
static inline bool can_switch_quickly(const struct collector *collector, uintptr_t incoming_top)
{
    const struct ring *ring = collector->ring;
    return !(incoming_top & RING_FRAME_MARK) &&
           atomic_load_explicit(&ring->head, memory_order_relaxed) <
               atomic_load_explicit(&ring->limit, memory_order_relaxed);
}

__attribute__((noinline)) static void on_yield(lua_State *L, struct collector *collector)
{
    struct stacks *stacks = &collector->stacks;
    struct stack *stack = stacks->running;
    if (stacks->position.top == stacks->last || stack->is_callback ||
        !can_switch_quickly(collector, *stack->next->top)) {
        take_slow_path(L, LUA_HOOKCALL);
        return;
    }
    *++stacks->position.top = (uintptr_t)vm_top_frame(L);
    stream_continue(collector_stream(collector));
    stream_put_call(collector_stream(collector), collector_functions(collector)->yield_id,
                    vm_top_frame(L));
    stream_put(collector_stream(collector), RECORD_SUSPEND, 0);
    stream_publish(collector_stream(collector));
    stacks_switch_out(stacks);
}

/* The usual cause is that a coroutine has been resumed, and its call of yield returns. */
__attribute__((noinline)) static void on_unexpected_return(lua_State *L,
                                                           struct collector *collector)
{
    struct stacks *stacks = &collector->stacks;
    const struct vm_frame *frame = vm_top_frame(L);
    const lua_State *resumer = stacks->position.thread;
    const bool resumer_is_as_known = resumer && resumer != L && !vm_has_stopped(resumer) &&
                                     (uintptr_t)vm_top_frame(resumer) == *stacks->position.top &&
                                     !stacks_is_empty(stacks);
    struct stack *stack =
        resumer_is_as_known ? stacks->all[map_get(&stacks->by_thread, (uintptr_t)L)] : NULL;
    if (!stack || stack->running || stacks_frame(stack->top[0]) != frame ||
        stack->top[-1] != (uintptr_t)vm_caller(frame) ||
        !can_switch_quickly(collector, stack->top[-1])) {
        take_slow_path(L, LUA_HOOKRET);
        return;
    }
    stack->top--;
    stream_continue(collector_stream(collector));
    stream_put(collector_stream(collector), RECORD_RESUME, stack->id);
    stream_put(collector_stream(collector), RECORD_RETURN, 0);
    stream_publish(collector_stream(collector));
    stacks_switch_in(stacks, stack);
}

__attribute__((noinline)) static void on_c_call(lua_State *L, struct collector *collector)
{
    const uint32_t id = functions_known_c(collector_functions(collector), vm_top_frame(L));
    if (id == collector_functions(collector)->yield_id && id != FUNCTION_ID_NONE)
        on_yield(L, collector);
    else
        on_call(L, collector, id);
}

__attribute__((noinline)) static void on_tail_call(lua_State *L, struct collector *collector)
{
    const struct vm_frame *frame = vm_top_frame(L);
    if (*collector->stacks.position.top == (uintptr_t)frame) {
        const uint32_t id = vm_marked_id(vm_lua_proto(frame));
        if (collector_functions(collector)->budgets[id] == BUDGET_SPENT &&
            try_to_put(collector, record_word(RECORD_TAIL_CALL, id)))
            return;
    }
    take_slow_path(L, LUA_HOOKTAILCALL);
}

__attribute__((always_inline)) static inline void on_event(lua_State *L, lua_Debug *event,
                                                           struct collector *collector)
{
    const struct vm_frame *frame = vm_top_frame(L);
    uintptr_t *top = collector->stacks.position.top;
    if (unlikely(!collector_is_current(collector))) {
        take_slow_path(L, event->event);
        return;
    }
    if (event->event == LUA_HOOKRET) {
        if (unlikely(top[0] != (uintptr_t)frame))
            on_unexpected_return(L, collector);
        else if (unlikely(top[-1] != (uintptr_t)vm_caller(frame) ||
                          !try_to_put(collector, record_word(RECORD_RETURN, 0))))
            take_slow_path(L, event->event);
        else
            collector->stacks.position.top = top - 1;
    } else if (unlikely(event->event != LUA_HOOKCALL)) {
        on_tail_call(L, collector);
    } else if (unlikely(top[0] != (uintptr_t)vm_caller(frame))) {
        take_slow_path(L, event->event);
    } else if (vm_runs_lua(frame)) {
        on_call(L, collector, vm_marked_id(vm_lua_proto(frame)));
    } else {
        on_c_call(L, collector);
    }
}

static void call_hook(lua_State *L, lua_Debug *event)
{
    struct collector *collector = *collector_slot(L);
    if (unlikely(!collector))
        hooks_disarm(L);
    else
        on_event(L, event, collector);
}

struct collector *events_standalone;

static void standalone_call_hook(lua_State *L, lua_Debug *event)
{
    on_event(L, event, events_standalone);
}

/* Marks the call just recorded as a metamethod's. One more record fits in the ring's slack. */
__attribute__((noinline)) static void note_fallback(lua_State *L, struct collector *collector,
                                                    const struct vm_frame *frame)
{
    if (!collector_is_current(collector) ||
        stacks_frame(*collector->stacks.position.top) != frame || vm_runs_message_handler(L))
        return;
    stream_continue(collector_stream(collector));
    stream_put(collector_stream(collector), RECORD_FALLBACK, 0);
    stream_publish(collector_stream(collector));
}

__attribute__((noinline)) static void on_call_from_line(lua_State *L, lua_Debug *event,
                                                        struct collector *collector)
{
    call_hook(L, event);
    if (unlikely(vm_calls_implicitly(vm_caller(vm_top_frame(L)))))
        note_fallback(L, collector, vm_top_frame(L));
}

static void step_hook(lua_State *L, lua_Debug *event)
{
    struct collector *collector = *collector_slot(L);
    if (unlikely(!collector)) {
        hooks_disarm(L);
        return;
    }
    const struct vm_frame *frame = vm_top_frame(L);
    if (event->event == LUA_HOOKLINE || event->event == LUA_HOOKCOUNT) {
        if (unlikely(!collector_is_current(collector) ||
                     *collector->stacks.position.top != (uintptr_t)frame ||
                     !try_to_put(collector, record_word(RECORD_STEP, vm_position(frame)))))
            take_slow_path(L, event->event);
    } else if (event->event == LUA_HOOKCALL && collector->extras & EXTRA_LINES) {
        on_call_from_line(L, event, collector);
    } else {
        call_hook(L, event);
    }
}

/* A count event comes just before Lua decides on the line event of the same instruction. */
static void guarded_line_hook(lua_State *L, lua_Debug *event)
{
    if (event->event != LUA_HOOKCOUNT)
        step_hook(L, event);
    else if (!vm_can_find_line(L))
        vm_forget_traced_instruction(L);
}

static void waking_hook(lua_State *L, lua_Debug *event)
{
    take_slow_path(L, event->event);
}

const lua_Hook hooks_own[OWN_HOOK_COUNT] = {
    [HOOK_CALLS] = call_hook,    [HOOK_STANDALONE_CALLS] = standalone_call_hook,
    [HOOK_STEPS] = step_hook,    [HOOK_GUARDED_LINES] = guarded_line_hook,
    [HOOK_WAKING] = waking_hook, [HOOK_INTERRUPT] = interrupt_hook,
};
