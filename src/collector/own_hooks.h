/* own_hooks.h - the collector's hook functions. They are defined in versions/ and in events.c. */
#ifndef LUATOP_COLLECTOR_OWN_HOOKS_H
#define LUATOP_COLLECTOR_OWN_HOOKS_H

#include "collector/collector.h"

enum own_hook {
    HOOK_CALLS,            /* takes call, tail-call and return events */
    HOOK_STANDALONE_CALLS, /* the same for the stock interpreter; see events_standalone */
    HOOK_STEPS,            /* takes line or count events too */
    FAST_HOOK_COUNT,
    HOOK_GUARDED_LINES =
        FAST_HOOK_COUNT,  /* for lines on 5.4.0: count events keep Lua from crashing */
    HOOK_WAKING,          /* takes any event, to end a pause or answer a request */
    HOOK_INTERRUPT,       /* see interrupt.h */
    HOOK_LUAJIT_CHAINING, /* calls the collector's `chained` too */
    OWN_HOOK_COUNT,
};

enum {
    EVENT_HOOK_YIELD = VM_NO_EVENT + 1, /* a chained hook has made the thread yield */
    EVENT_HOOK_RESUME,                  /* the thread goes on after that */
    EVENT_CALL_AFTER_ERROR, /* on LuaJIT: a call or a tail call, once an error has ended frames */
};

/* For the Lua of this process. */
lua_Hook hooks_own(enum own_hook hook);

/* `event` is as Lua has reported it, or one of those above. */
void events_take_slow_path(lua_State *L, int event);

/* The collector that is `standalone`, which HOOK_STANDALONE_CALLS need not look up. */
extern struct collector *events_standalone __attribute__((visibility("hidden")));

extern const lua_Hook events_hooks_5_1[FAST_HOOK_COUNT], events_hooks_5_2[FAST_HOOK_COUNT],
    events_hooks_5_3[FAST_HOOK_COUNT], events_hooks_5_4[FAST_HOOK_COUNT],
    events_hooks_5_5[FAST_HOOK_COUNT], events_hooks_luajit[FAST_HOOK_COUNT];

void events_luajit_chaining_hook(lua_State *L, lua_Debug *event);

/*
 * Stands in for LuaJIT's lua_pcall. The next call after an error that C code has caught would
 * otherwise look like a tail call by the function that failed.
 */
int events_luajit_pcall(lua_State *L, int arguments, int results, int handler);

#endif
