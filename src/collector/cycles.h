/*
 * cycles.h - counts the gc's cycles, minor ones included.
 *
 * The sentinel is a userdata that nothing refers to. So every cycle calls its finalizer, which
 * counts and has itself called again. That allocates nothing, and Lua hides it from hooks.
 */
#ifndef LUATOP_COLLECTOR_CYCLES_H
#define LUATOP_COLLECTOR_CYCLES_H

#include "collector/collector.h"

/* Makes the sentinels. It allocates in Lua's heap, so call it before the collector is in its slot.
 */
bool cycles_prepare(lua_State *L);

/* Starts counting, with a sentinel from cycles_prepare. It needs three free slots on L's stack. */
void cycles_start(struct collector *collector, lua_State *L);

/*
 * Lua drops the sentinel if it cannot call the finalizer, as on the brink of a stack overflow. This
 * then counts the cycle and takes a spare one. Where that failure would reach the script, it keeps
 * Lua from trying while the stack is deep. Call it from the hook.
 */
void cycles_check(struct collector *collector, lua_State *L);

/* The sentinel's finalizer. */
int cycles_finalize(lua_State *L);

#endif
