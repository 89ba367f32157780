/*
 * jit_watch.h - follows the compiler of a LuaJIT that luatop samples from outside.
 *
 * It has the compiler mark each change of function in a trace, by which the sampler tells inlined
 * functions apart, and it counts the traces that are aborted. It sets no hook and no timer, and
 * runs only while LuaJIT compiles. The program's own jit.attach gets all its events too.
 */
#ifndef LUATOP_COLLECTOR_JIT_WATCH_H
#define LUATOP_COLLECTOR_JIT_WATCH_H

#include "ring/abort_table.h"
#include "vm/api.h"

/*
 * For a state that has compiled nothing yet, once vm_check has passed. With a NULL table,
 * no abort is counted. A second call for a state does no harm.
 */
void jit_watch_start(lua_State *L, struct abort_table *aborts);

#endif
