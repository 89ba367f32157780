/* events.c - turns Lua's events into records, where the hooks of fast_path.h cannot. */
#include <errno.h>

#include "collector/calibration.h"
#include "collector/cycles.h"
#include "collector/final_walk.h"
#include "collector/heap_requests.h"
#include "collector/hooks.h"
#include "collector/host.h"
#include "collector/interrupt.h"
#include "collector/lifecycle.h"
#include "collector/pause.h"
#include "collector/switches.h"
#include "collector/threads.h"
#include "os/cpus.h"
#include "vm/workarounds.h"

struct collector *events_standalone;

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
        if (collector_has_heap_request(collector))
            heap_requests_answer(collector, L);
        return false;
    }
}

/* Brings the shadow stacks up to date for an unexpected event. False if it is to be ignored. */
static bool follow(struct collector *collector, lua_State *L, int event,
                   const struct vm_frame *frame)
{
    struct stacks *stacks = &collector->stacks;
    vm_allow_steps_while_closing(L);
    cycles_check(collector, L); /* the event may follow a stack overflow */
    while (stacks->running->L != L && stacks_thread_has_left(stacks)) {
        /* Frames that end without events may also mean that the hook was taken away. */
        if (!stacks_is_empty(stacks))
            hooks_check(collector, stacks->running->L);
        stacks_leave(stacks);
    }
    if (L != collector->main_thread)
        threads_watch(collector);

    if (event != LUA_HOOKCALL &&
        !functions_is_hidden(collector_functions(collector), vm_record(frame)))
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
    const uint32_t id =
        functions_identify(collector_functions(collector), stream, L, vm_top_record(L));
    if (id == FUNCTION_ID_HIDDEN)
        return;
    stream_put_call(stream, id, vm_top_record(L));
    stacks_push(&collector->stacks, frame);
    /* The resumer may be C code that runs on without an event, so the switch cannot wait. */
    if (id == collector_functions(collector)->yield_id) {
        if (stream->extras & EXTRA_LINES && vm_calls_implicitly(vm_caller_record(vm_top_record(L))))
            stream_put(stream, RECORD_FALLBACK, 0);
        stacks_suspend(&collector->stacks);
    }
}

/* Only on LuaJIT can the callee be a C function. */
static void record_tail_call(struct collector *collector, lua_State *L, enum record_kind kind)
{
    struct stream *stream = collector_stream(collector);
    struct functions *functions = collector_functions(collector);
    const uint32_t id = functions_identify(functions, stream, L, vm_top_record(L));
    if (id == FUNCTION_ID_HIDDEN)
        return;
    stream_put(stream, kind, id);
    *collector->stacks.position.top |= RING_FRAME_MARK;
    if (id == functions->yield_id)
        stacks_suspend(&collector->stacks);
}

static void record(struct collector *collector, lua_State *L, int event)
{
    struct stacks *stacks = &collector->stacks;
    struct stream *stream = collector_stream(collector);
    const struct vm_frame *frame = vm_top_frame(L);
    if (unlikely(event == EVENT_CALL_AFTER_ERROR) && !stacks_has_place_of(stacks, L, frame))
        event = LUA_HOOKCALL;
    const struct vm_frame *place = event == LUA_HOOKTAILCALL ? vm_replaced_frame(frame) : frame;
    if (!stacks_has_on_top(stacks, event == LUA_HOOKCALL ? vm_caller(frame) : place) &&
        !follow(collector, L, event, place))
        return;

    if (event == LUA_HOOKRET) {
        stream_put(stream, RECORD_RETURN, 0);
        stacks->position.top--;
        if (stacks_is_empty(stacks) && stacks->running->is_callback)
            stacks_suspend(stacks);
    } else if (event == LUA_HOOKCALL) {
        record_new_frame(collector, L, frame);
    } else if (event == LUA_HOOKTAILCALL || event == EVENT_CALL_AFTER_ERROR) {
        record_tail_call(collector, L,
                         event == LUA_HOOKTAILCALL ? RECORD_TAIL_CALL : RECORD_REPLACE);
    } else if (event == EVENT_HOOK_YIELD) {
        stacks_suspend(stacks);
    } else if (event != EVENT_HOOK_RESUME &&
               stream->extras & (event == LUA_HOOKLINE ? EXTRA_LINES : EXTRA_OPCODES)) {
        stream_put(stream, RECORD_STEP, vm_position(L));
    }
}

/*
 * A frame stays marked for as long as its function is timed by stopwatch. `callee` is the frame of
 * a tail call's event, which may not have replaced the top entry's yet, or else NULL.
 */
static enum timing choose_timing(struct collector *collector, const struct vm_record *callee)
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
    collector->timed_function = functions_known(
        collector_functions(collector), callee ? callee : vm_record(stacks_frame(*position->top)));
    if (functions_has_budget(collector_functions(collector), collector->timed_function))
        return TIMING_STOPWATCH;
    *position->top &= ~RING_FRAME_MARK;
    return TIMING_TICKS;
}

void events_take_slow_path(lua_State *L, int event)
{
    struct collector *collector = *collector_slot(L);
    if (unlikely(!collector)) {
        hooks_disarm(L);
        return;
    }
    event = vm_event(L, event);
    if (event == VM_NO_EVENT)
        return;
    if (final_walk_is_wanted(collector))
        final_walk_note_event(collector, L, event);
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
    if (unlikely(collector->sentinel_is_suspended || vm_may_fail_to_finalize(L)))
        cycles_check(collector, L);
    record(collector, L, event);
    if (unlikely(stream->broken)) {
        collector_stop(collector);
        return;
    }
    const enum timing timing =
        choose_timing(collector, event == LUA_HOOKTAILCALL ? vm_top_record(L) : NULL);
    stream_close(stream, timing);
    if (timing == TIMING_TICKS)
        stream->interval = INTERVAL_WINDOW;
    else
        stream->interval = vm_runs_lua(vm_record(stacks_frame(*collector->stacks.position.top)))
                               ? INTERVAL_IN_LUA
                               : INTERVAL_IN_C;
    if (unlikely(collector->outer) && stacks_are_all_empty(&collector->stacks))
        switches_return(collector);
    else if (unlikely(collector_has_heap_request(collector)) && !vm_has_stopped(L))
        heap_requests_answer(collector, L);
}

/* A count event comes just before Lua decides on the line event of the same instruction. */
static void guarded_line_hook(lua_State *L, lua_Debug *event)
{
    if (event->event != LUA_HOOKCOUNT)
        events_hooks_5_4[HOOK_STEPS](L, event);
    else if (!vm_can_find_line(L))
        vm_forget_traced_instruction(L);
}

static void waking_hook(lua_State *L, lua_Debug *event)
{
    struct collector *collector = *collector_slot(L);
    if (collector && collector->state == COLLECTOR_COLLECTING)
        hooks_rearm(collector, L);
    events_take_slow_path(L, event->event);
}

lua_Hook hooks_own(enum own_hook hook)
{
    static const lua_Hook *const fast[] = {
        events_hooks_5_1, events_hooks_5_2, events_hooks_5_3,
        events_hooks_5_4, events_hooks_5_5, events_hooks_luajit,
    };
    static const lua_Hook others[OWN_HOOK_COUNT] = {
        [HOOK_GUARDED_LINES] = guarded_line_hook,
        [HOOK_WAKING] = waking_hook,
        [HOOK_INTERRUPT] = interrupt_hook,
        [HOOK_LUAJIT_CHAINING] = events_luajit_chaining_hook,
    };
    return hook < FAST_HOOK_COUNT ? fast[vm_facts.layout.version][hook] : others[hook];
}
