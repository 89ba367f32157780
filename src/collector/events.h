/* events.h - the hook: turns Lua's call and return events into records. */
#ifndef LUATOP_COLLECTOR_EVENTS_H
#define LUATOP_COLLECTOR_EVENTS_H

#include <lua.h>

enum {
    EVENTS_MASK = LUA_MASKCALL | LUA_MASKRET
};

/* Takes call, tail-call and return events only. */
void events_hook(lua_State *L, lua_Debug *event);

/* Takes any event, and ends a pause. */
void events_waking_hook(lua_State *L, lua_Debug *event);

#endif
