/* states.h - recognises Lua 5.4's states in remote memory, and tells what their gc does. */
#ifndef LUATOP_SAMPLE_STATES_H
#define LUATOP_SAMPLE_STATES_H

#include "os/memory_cache.h"

/* A main thread or a coroutine, as it was when it was read. */
struct lua_thread {
    uintptr_t address, global, main_thread;
    uintptr_t frame, base_frame;
    uintptr_t catcher; /* where on a C stack its innermost protected call is; 0 outside any */
    bool is_suspended; /* or dead */
};

/* False if no thread of a Lua 5.4 state is at the address. */
bool states_read_thread(struct memory_cache *cache, uintptr_t address, struct lua_thread *thread);

/* Whether it has been entered, from this C stack, and has not come back. */
static inline bool states_runs_on(const struct lua_thread *thread, struct range stack)
{
    return !thread->is_suspended && range_holds(stack, thread->catcher);
}

/* Where on the C stack it was entered: its outermost protected call. UINTPTR_MAX without one. */
uintptr_t states_entry(struct memory_cache *cache, const struct lua_thread *thread);

struct heap_status {
    uint64_t bytes;
    bool is_collecting;
};

struct heap_status states_heap(struct memory_cache *cache, uintptr_t global);

/* Whether any state, running or not, lies in the range. It reads all of it, if need be. */
bool states_exist_in(struct memory_cache *cache, struct range range);

#endif
