#include "collector/final_walk.h"

#include <errno.h>

#include "collector/walk_sender.h"
#include "vm/objects.h"
#include "vm/safe_points.h"

/* More chunks are lines typed at the prompt, which should not each wait for a walk. */
enum {
    MOST_WALKED_CHUNKS = 16
};

void final_walk_prepare(struct collector *collector, lua_State *L)
{
    const int top = lua_gettop(L);
    if (api_get_library(L, "os") == LUA_TTABLE && api_get_field(L, -1, "exit") == LUA_TFUNCTION)
        collector->final_walk.os_exit = (uintptr_t)lua_tocfunction(L, -1);
    lua_settop(L, top);
}

static bool take_idle_state(struct collector *collector)
{
    const bool was_done = collector->final_walk.is_done;
    collector->final_walk.is_done = true;
    return !was_done;
}

static void walk(struct collector *collector, const lua_State *L, bool process_ends)
{
    const int script_errno = errno;
    enum timing timing;
    if (walk_sender_open(collector, &timing)) {
        const bool with_references = collector->ring->wants_final_holders;
        collector->final_walk.is_done = true;
        walk_sender_walk(collector, L, with_references);
        walk_sender_note(collector, HEAP_RUN_ENDED);
        if (process_ends)
            walk_sender_walk_idle(collector, take_idle_state, with_references);
        walk_sender_close(collector, timing);
    }
    errno = script_errno;
}

/* The interpreter also calls `require`, `print` and the handlers of variables to be closed. */
static bool runs_chunk(const struct vm_record *frame)
{
    struct vm_proto proto;
    return vm_runs_lua(frame) && vm_read_proto(vm_own(), vm_lua_proto(frame), &proto) &&
           proto.line == 0;
}

static void resume_run(struct collector *collector)
{
    const int script_errno = errno;
    enum timing timing;
    collector->final_walk.is_done = false;
    if (walk_sender_open(collector, &timing)) {
        walk_sender_note(collector, HEAP_RUN_RESUMED);
        walk_sender_close(collector, timing);
    }
    errno = script_errno;
}

static void note_call_by_interpreter(struct collector *collector, const lua_State *L)
{
    struct final_walk *end = &collector->final_walk;
    const bool is_chunk = runs_chunk(vm_top_record(L));
    end->is_in_chunk = is_chunk && end->chunks < MOST_WALKED_CHUNKS;
    end->chunks += end->is_in_chunk;
    if (end->is_done && is_chunk)
        resume_run(collector);
    end->handler_place = vm_message_handler_place(L);
}

static bool error_would_end_chunk(const struct collector *collector, const lua_State *L)
{
    return collector->final_walk.is_in_chunk && L == collector->main_thread &&
           vm_message_handler_place(L) == collector->final_walk.handler_place;
}

void final_walk_note_event(struct collector *collector, lua_State *L, int event)
{
    struct final_walk *end = &collector->final_walk;
    const struct vm_frame *frame = vm_top_frame(L);
    if (collector->standalone && vm_caller(frame) == collector->floor) {
        if (event == LUA_HOOKCALL)
            note_call_by_interpreter(collector, L);
        else if (event == LUA_HOOKRET && end->is_in_chunk)
            walk(collector, L, false);
    } else if (event == LUA_HOOKCALL && !vm_runs_lua(vm_record(frame))) {
        const bool exits = vm_frame_c_function(vm_record(frame)) == end->os_exit;
        if (exits || (error_would_end_chunk(collector, L) && vm_runs_message_handler(L)))
            walk(collector, L, exits);
    }
}

void final_walk_note_interrupt(struct collector *collector, lua_State *L)
{
    if (collector && error_would_end_chunk(collector, L))
        walk(collector, L, false);
}

/* A paused interpreter has lost its locals unseen, so a census would miss most that was live. */
void final_walk_at_close(struct collector *collector)
{
    if (final_walk_is_wanted(collector) && !collector->final_walk.is_done && collector->number &&
        (!collector->standalone || !collector->in_pause || collector->ring->wants_final_holders))
        walk(collector, collector->main_thread, false);
}

/* A handler runs with its own signal blocked, and may have interrupted Lua in mid-change. */
static bool may_be_in_signal_handler(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&blocked, number) == 1)
            return true;
    return false;
}

void final_walk_at_exit(struct collector *collector)
{
    const lua_State *running = collector->stacks.position.thread;
    const lua_State *L = running ? running : collector->main_thread;
    if (final_walk_is_wanted(collector) && !collector->final_walk.is_done &&
        collector_is_current(collector) && !vm_is_lua_frame(vm_top_record(L)) &&
        !may_be_in_signal_handler())
        walk(collector, L, true);
}

bool final_walk_needs_events(const struct collector *collector, const lua_State *L)
{
    return collector->standalone && L == collector->main_thread &&
           collector->state == COLLECTOR_PAUSED && collector->ring &&
           collector->ring->wants_final_holders;
}
