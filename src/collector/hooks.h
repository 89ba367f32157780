/*
 * hooks.h - puts the collector's hook on threads, which is called arming them.
 *
 * Lua has one hook for each thread, so a hook of the script's or of its host's is chained: the
 * collector's hook does its own work, and then passes on the events that the chained hook asked
 * for.
 */
#ifndef LUATOP_COLLECTOR_HOOKS_H
#define LUATOP_COLLECTOR_HOOKS_H

#include "collector/own_hooks.h"

/*
 * The events to ask Lua for, given the ring's extras. The count is always 1. LuaJIT's hook drops
 * count events by itself whenever it has no use for them.
 */
static inline int hooks_mask(unsigned extras)
{
    const bool counts = vm_runs_luajit() || extras & EXTRA_OPCODES ||
                        (extras & EXTRA_LINES && vm_facts.traces_by_address);
    return LUA_MASKCALL | LUA_MASKRET | (extras & EXTRA_LINES ? LUA_MASKLINE : 0) |
           (counts ? LUA_MASKCOUNT : 0);
}

/* The hook to use when `extras` has lines or opcodes. */
static inline lua_Hook hooks_for_steps(unsigned extras)
{
    return hooks_own(extras & EXTRA_LINES && vm_facts.traces_by_address ? HOOK_GUARDED_LINES
                                                                        : HOOK_STEPS);
}

/* The hook that the thread would have without the collector. */
struct hook_setting hooks_chained(lua_State *L);

/* Arms the thread, unless the collector is paused or stopped, after its hook has been replaced. */
void hooks_rearm(struct collector *collector, lua_State *L);

/* Leaves the thread with no hook but the one that the collector needs now, if any. */
void hooks_drop_chained(const struct collector *collector, lua_State *L);

/* Arms every thread of the state. */
void hooks_arm_all(struct collector *collector);

/* The next three are async-signal-safe. */

/* Does what lua_sethook would do without the collector, whose hook stays if it is there. */
void hooks_set_chained(lua_State *L, struct hook_setting chained);

/* Arms a thread so that there is an event soon, even in a loop without calls. */
void hooks_arm_to_wake(struct collector *collector, lua_State *L);

/* Removes the collector's hook, and puts back the chained hook if there is one. */
void hooks_disarm(lua_State *L);

/* The same, but a thread without a chained hook goes on having call and return events. */
void hooks_keep_calls(lua_State *L);

/* Tells the reader if a thread that should have the hook has lost it. `L` may be NULL. */
void hooks_check(const struct collector *collector, lua_State *L);

/* The same for every thread that has a shadow stack. */
void hooks_check_all(const struct collector *collector);

/* The addresses of all the collector's hook functions. */
void hooks_list(uint64_t addresses[RING_HOOKS]);

#endif
