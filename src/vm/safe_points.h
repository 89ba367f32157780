/* safe_points.h - what the collector must know of an event before it collects garbage there. */
#ifndef LUATOP_VM_SAFE_POINTS_H
#define LUATOP_VM_SAFE_POINTS_H

#include "vm/running.h"

/* Whether a hook or a finalizer is running on the thread, or waits there for a resume to return. */
static inline bool vm_is_in_hook_or_finalizer(const lua_State *L)
{
    return !vm_byte(L, vm_facts.layout.thread.allows_hook);
}

/* A number that is the same for as long as the same protected call would catch an error. */
static inline size_t vm_message_handler_place(const lua_State *L)
{
    return vm_word(L, vm_facts.message_handler_offset);
}

/*
 * Runs a full collection, with its finalizers. A gc that was stopped stays stopped, and an error in
 * a finalizer goes no further. Call it from a hook, outside any finalizer.
 */
void vm_collect_garbage(lua_State *L);

#endif
