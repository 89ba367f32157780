/*
 * heap_walk.h - goes through everything that is reachable in a Lua state of this process.
 *
 * It only reads the state: it calls none of Lua's functions, allocates nothing in Lua's heap and
 * leaves the gc's marks alone. It follows no reference that the gc would not follow, so it is safe
 * in any phase of the gc. What it finds goes out as a stream of words, which holders/graph.h reads.
 */
#ifndef LUATOP_VM_HEAP_WALK_H
#define LUATOP_VM_HEAP_WALK_H

#include "vm/common_api.h"
#include "vm/heap_request.h"

/* Once vm_check has passed: why this Lua's heap cannot be walked, or NULL if it can. */
const char *vm_walk_refusal(void);

/*
 * `L` is the thread that runs, or any thread of a state that is idle. Call it from a hook, from a C
 * function, a finalizer (also one that lua_close calls) or between calls of the API, but never from
 * the allocator. In a return event before Lua
 * 5.3, whatever the hook has pushed has overwritten a local of the returning function.
 */
enum vm_walk_result vm_walk_heap(const lua_State *L, const struct vm_walk_request *request);

#endif
