/*
 * walk.h - reads the Lua stack of one thread of the process, across its coroutines.
 *
 * These are the parts that change all the time, so the thread must stand still. code.h does the
 * rest.
 *
 * The memory is untrusted and may be caught in the middle of a change: every frame is checked, and
 * every walk is bounded.
 */
#ifndef LUATOP_SAMPLE_WALK_H
#define LUATOP_SAMPLE_WALK_H

#include "sample/find_states.h"

enum {
    WALK_MOST_FRAMES = 1 << 20, /* more than a Lua stack has slots */
    WALK_MOST_THREADS = 256,    /* more than Lua lets nest */
};

struct walk_frame {
    uintptr_t global;
    uintptr_t value;            /* the closure or light C function */
    uintptr_t c_function;       /* 0 for a Lua function */
    uintptr_t next_instruction; /* of a Lua function */
    uintptr_t suspects[2]; /* threads that a C function may be resuming: an upvalue, an argument */
    bool has_call_site;    /* the frame before it made the call */
    bool is_top;           /* of its coroutine */
    /* Set by code_resolve, but for the prototype of a top frame. */
    uint64_t key;    /* tells the function from all others that are, or were, at its address */
    uintptr_t proto; /* 0 for a C function */
};

/* Zeroed, it is empty. */
struct walk {
    struct walk_frame *frames; /* outermost first */
    size_t depth, capacity;
    uintptr_t threads[WALK_MOST_THREADS];
    size_t thread_count;
    struct lua_thread innermost; /* if there is any */
};

enum walk_result {
    WALK_WHOLE,
    WALK_TORN,
    WALK_NO_MEMORY,
};

enum walk_result walk_stack(struct walk *walk, const struct finder *finder,
                            struct memory_cache *cache);
void walk_free(struct walk *walk);

#endif
