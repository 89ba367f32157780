/*
 * abort_event.h - tells when a LuaJIT of this process can safely have a handler of trace events.
 *
 * To report an abort, LuaJIT looks for a Lua function among the running thread's frames. Before
 * autumn 2023 it crashes if there is none. That can come about while it records a trace, in two
 * ways: the outermost Lua function tail-calls a built-in, or an error ends that function and the
 * host then calls C through Lua.
 */
#ifndef LUATOP_VM_LUAJIT_ABORT_EVENT_H
#define LUATOP_VM_LUAJIT_ABORT_EVENT_H

#include "vm/api.h"

/* Whether this release is free of that fault. */
bool luajit_abort_event_is_sound(void);

/* The outermost function that was looked at last. It starts as zeros. */
struct luajit_outermost {
    uintptr_t proto;
    int code_count;
    bool has_tail_call;
};

/* These two are for an event's handler to call. */

/* Whether neither can happen in the trace that is being recorded. */
bool luajit_trace_keeps_lua_frame(lua_State *L, struct luajit_outermost *outermost);

/*
 * Whether neither can happen in one instruction, of those at which traces often abort. The function
 * at a stack index and the position are as the event gives them.
 */
bool luajit_step_keeps_lua_frame(lua_State *L, int index, int64_t position);

#endif
