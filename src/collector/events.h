/* events.h - the hook: turns Lua's events into records. */
#ifndef LUATOP_COLLECTOR_EVENTS_H
#define LUATOP_COLLECTOR_EVENTS_H

#include <lua.h>

#include "ring/ring.h"

/* The events to ask Lua for, given the ring's extras. The count is always 1. */
static inline int events_mask(unsigned extras)
{
    return LUA_MASKCALL | LUA_MASKRET | (extras & EXTRA_LINES ? LUA_MASKLINE : 0) |
           (extras & EXTRA_OPCODES ? LUA_MASKCOUNT : 0);
}

/* Takes call, tail-call and return events only. */
void events_hook(lua_State *L, lua_Debug *event);

/* Takes line or count events too. */
void events_step_hook(lua_State *L, lua_Debug *event);

static inline lua_Hook events_hook_for(unsigned extras)
{
    return extras & (EXTRA_LINES | EXTRA_OPCODES) ? events_step_hook : events_hook;
}

/* Takes any event, and ends a pause. */
void events_waking_hook(lua_State *L, lua_Debug *event);

#endif
