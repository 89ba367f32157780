/*
 * fast_path.h - the hooks. Each file in versions/ compiles them for one Lua, whose offsets are then
 * constants.
 *
 * Nearly all events take the fast path: it is the state's turn on this thread, the frame is where
 * the shadow stack expects it, the ring has room, and no stopwatch starts or stops. That is a few
 * loads and compares and one word stored. Whatever needs more makes one of those compares fail.
 *
 * A hook may outlive its collector, or be copied into another state; it then takes itself off.
 */
#ifndef LUATOP_COLLECTOR_FAST_PATH_H
#define LUATOP_COLLECTOR_FAST_PATH_H

#include "collector/hooks.h"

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

__attribute__((always_inline)) static inline void on_call(lua_State *L, struct collector *collector,
                                                          uint32_t id)
{
    const struct vm_frame *frame = vm_top_frame(L);
    uintptr_t *top = collector->stacks.position.top;
    if (unlikely(collector_functions(collector)->budgets[id] != BUDGET_SPENT ||
                 top == collector->stacks.last ||
                 !try_to_put(collector, record_call(id, vm_call_position(vm_top_record(L)))))) {
        events_take_slow_path(L, LUA_HOOKCALL);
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
        events_take_slow_path(L, LUA_HOOKCALL);
        return;
    }
    *++stacks->position.top = (uintptr_t)vm_top_frame(L);
    stream_continue(collector_stream(collector));
    stream_put_call(collector_stream(collector), collector_functions(collector)->yield_id,
                    vm_top_record(L));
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
        stack->top[-1] != (uintptr_t)vm_caller_of_call(frame) ||
        !can_switch_quickly(collector, stack->top[-1])) {
        events_take_slow_path(L, LUA_HOOKRET);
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
    const uint32_t id = functions_known_c(collector_functions(collector), vm_top_record(L));
    if (id == collector_functions(collector)->yield_id && id != FUNCTION_ID_NONE)
        on_yield(L, collector);
    else
        on_call(L, collector, id);
}

/* `event` is as Lua has reported it. */
__attribute__((noinline)) static void on_tail_call(lua_State *L, struct collector *collector,
                                                   int event)
{
    const struct vm_frame *frame = vm_top_frame(L);
    if (*collector->stacks.position.top == (uintptr_t)vm_replaced_frame(frame) &&
        vm_event(L, event) == LUA_HOOKTAILCALL) {
        const uint32_t id = vm_marked_id(vm_header(vm_lua_proto(vm_top_record(L))));
        if (collector_functions(collector)->budgets[id] == BUDGET_SPENT &&
            try_to_put(collector, record_word(RECORD_TAIL_CALL, id)))
            return;
    }
    events_take_slow_path(L, event);
}

__attribute__((always_inline)) static inline void on_event(lua_State *L, lua_Debug *event,
                                                           struct collector *collector)
{
    const struct vm_frame *frame = vm_top_frame(L);
    uintptr_t *top = collector->stacks.position.top;
    if (unlikely(!collector_is_current(collector))) {
        events_take_slow_path(L, event->event);
        return;
    }
    if (event->event == LUA_HOOKRET) {
        if (unlikely(top[0] != (uintptr_t)frame))
            on_unexpected_return(L, collector);
        else if (unlikely(top[-1] != (uintptr_t)vm_caller_of_call(frame) ||
                          !try_to_put(collector, record_word(RECORD_RETURN, 0))))
            events_take_slow_path(L, event->event);
        else
            collector->stacks.position.top = top - 1;
    } else if (unlikely(event->event != LUA_HOOKCALL)) {
        if (!vm_hides_tail_calls())
            on_tail_call(L, collector, LUA_HOOKTAILCALL);
    } else if (unlikely(top[0] != (uintptr_t)vm_caller_of_call(frame) ||
                        vm_nears_c_stack_overflow(L))) {
        events_take_slow_path(L, event->event);
    } else if (!vm_runs_lua(vm_top_record(L))) {
        on_c_call(L, collector);
    } else if (vm_hides_tail_calls() && vm_will_replace_caller(vm_top_record(L))) {
        on_tail_call(L, collector, LUA_HOOKCALL);
    } else {
        on_call(L, collector, vm_marked_id(vm_header(vm_lua_proto(vm_top_record(L)))));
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

static inline void standalone_call_hook(lua_State *L, lua_Debug *event)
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
    if (unlikely(vm_calls_implicitly(vm_caller_record(vm_top_record(L)))))
        note_fallback(L, collector, vm_top_frame(L));
}

static inline void step_hook(lua_State *L, lua_Debug *event)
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
                     !try_to_put(collector, record_word(RECORD_STEP, vm_position(L)))))
            events_take_slow_path(L, event->event);
    } else if (event->event == LUA_HOOKCALL && collector->extras & EXTRA_LINES) {
        on_call_from_line(L, event, collector);
    } else {
        call_hook(L, event);
    }
}

#define FAST_HOOKS                                 \
    {                                              \
        call_hook, standalone_call_hook, step_hook \
    }

#endif
