/* states.h - reads Lua's threads in another process. */
#ifndef LUATOP_VM_STATES_H
#define LUATOP_VM_STATES_H

#include "vm/objects.h"

enum {
    VM_LARGEST_THREAD = 256,
    VM_LARGEST_STATE = 2048, /* the block that holds a main thread and what all threads share */
};

/* A main thread or a coroutine, as it was when it was read. */
struct lua_thread {
    const struct vm_layout *layout;
    uintptr_t address, global, main_thread;
    uintptr_t frame, base_frame;
    uintptr_t stack_end;        /* only on LuaJIT */
    uintptr_t next_instruction; /* of the top frame; 0 where that keeps its own */
    uintptr_t handler; /* where on a C stack its innermost protected call is; 0 outside any */
    bool is_suspended; /* or dead */
    bool allows_hook;  /* it is in no hook and in no finalizer */
};

/* Says that vm_read_thread or vm_identify will be asked about this address. */
void vm_prefetch_thread(struct memory_cache *memory, uintptr_t address);

/* False if no thread of this Lua is at the address. It checks less than vm_identify, and is faster.
 */
bool vm_read_thread(struct vm vm, uintptr_t address, struct lua_thread *thread);

/* Whether the thread was entered from this C stack, and has neither yielded nor returned. */
static inline bool vm_runs_on(const struct lua_thread *thread, struct range stack)
{
    return !thread->is_suspended && range_holds(stack, thread->handler);
}

/* Where on the C stack it was entered: its outermost protected call. UINTPTR_MAX without one. */
uintptr_t vm_thread_entry(struct memory_cache *memory, const struct lua_thread *thread);

#endif
