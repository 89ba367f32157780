/* events.h - the hook: turns Lua's events into records. */
#ifndef LUATOP_COLLECTOR_EVENTS_H
#define LUATOP_COLLECTOR_EVENTS_H

#include <lua.h>

#include "collector/collector.h"

/* The events to ask Lua for, given the ring's extras. The count is always 1. */
static inline int events_mask(unsigned extras)
{
    return LUA_MASKCALL | LUA_MASKRET | (extras & EXTRA_LINES ? LUA_MASKLINE : 0) |
           (extras & EXTRA_OPCODES ? LUA_MASKCOUNT : 0);
}

/* Takes call, tail-call and return events only. */
void events_hook(lua_State *L, lua_Debug *event);

/* The same for the stock interpreter's one state, whose collector it need not look up. */
void events_standalone_hook(lua_State *L, lua_Debug *event);
extern struct collector *events_standalone __attribute__((visibility("hidden")));

/* Takes line or count events too. */
void events_step_hook(lua_State *L, lua_Debug *event);

static inline lua_Hook events_hook_for(const struct collector *collector)
{
    if (collector->stream.extras & (EXTRA_LINES | EXTRA_OPCODES))
        return events_step_hook;
    return collector == events_standalone ? events_standalone_hook : events_hook;
}

/* Takes any event, and ends a pause. */
void events_waking_hook(lua_State *L, lua_Debug *event);

#endif
