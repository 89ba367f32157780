/*
 * heap_list.h - goes through Lua's list of objects in this process, or moves one of them. All but
 * the last function here walk the whole heap.
 */
#ifndef LUATOP_VM_HEAP_LIST_H
#define LUATOP_VM_HEAP_LIST_H

#include "vm/running.h"

/* The thread after `L`, or NULL. Start with the main thread. */
lua_State *vm_next_thread(const lua_State *main_thread, const lua_State *L);

/* Unmarks all prototypes of a state; see marks.h. */
void vm_clear_marks(const struct vm_global *state);

/* Replaces the state's allocator, also in the strings that have kept it to free their bytes with.
 */
void vm_replace_allocator(lua_State *L, struct allocator allocator);

/*
 * Gives the userdata at `index` the finalizer of the metatable on top of the stack, which is
 * popped. The next cycle will find it dead, whatever its age was, so nothing else may refer to it.
 * It must have no user values.
 */
void vm_finalize_in_next_cycle(lua_State *L, int index);

#endif
