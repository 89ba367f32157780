/* states.h - recognises Lua's threads in another process, and tells what their gc is doing. */
#ifndef LUATOP_VM_STATES_H
#define LUATOP_VM_STATES_H

#include "vm/memory.h"

enum vm_kind {
    VM_KIND_NONE,
    VM_KIND_OTHER, /* another version of Lua, or a build with another layout */
    VM_KIND_SUPPORTED,
};

/*
 * Which kind of Lua has a thread at the address. Of other Luas, only main threads are recognised.
 */
enum vm_kind vm_kind_at(struct memory_cache *memory, uintptr_t address);

/* Whether any supported state, running or not, lies in the range. It may read all of it. */
bool vm_range_has_state(struct memory_cache *memory, struct range range);

/* A main thread or a coroutine, as it was when it was read. */
struct lua_thread {
    uintptr_t address, global, main_thread;
    uintptr_t frame, base_frame;
    uintptr_t handler; /* where on a C stack its innermost protected call is; 0 outside any */
    bool is_suspended; /* or dead */
};

/* Says that vm_read_thread or vm_kind_at will be asked about this address. */
void vm_prefetch_thread(struct memory_cache *memory, uintptr_t address);

/* False if no thread is at the address. It checks less than vm_kind_at does, and is faster. */
bool vm_read_thread(struct memory_cache *memory, uintptr_t address, struct lua_thread *thread);

/* Whether the thread was entered from this C stack, and has neither yielded nor returned. */
static inline bool vm_runs_on(const struct lua_thread *thread, struct range stack)
{
    return !thread->is_suspended && range_holds(stack, thread->handler);
}

/* Where on the C stack it was entered: its outermost protected call. UINTPTR_MAX without one. */
uintptr_t vm_thread_entry(struct memory_cache *memory, const struct lua_thread *thread);

struct vm_global;

/*
 * Whether the gc was marking or sweeping when `global` was copied from `address`; Lua has no single
 * flag for that. The thread may be running.
 */
bool vm_is_collecting(struct memory_cache *memory, const struct vm_global *global,
                      uintptr_t address);

struct heap_status {
    uint64_t bytes;
    bool is_in_gc;
};

struct heap_status vm_read_heap(struct memory_cache *memory, uintptr_t global);

#endif
