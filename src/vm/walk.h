/*
 * walk.h - reads the Lua stack of one thread of another process, across its coroutines.
 *
 * Frames change all the time, so the thread must stand still while they are walked. Closures and
 * prototypes stay as they are until Lua frees them, so it may run on while those are resolved.
 *
 * The memory is untrusted and may be caught in the middle of a change: every frame is checked, and
 * every walk is bounded.
 */
#ifndef LUATOP_VM_WALK_H
#define LUATOP_VM_WALK_H

#include "vm/luajit/running.h"
#include "vm/naming.h"
#include "vm/states.h"

enum {
    WALK_MOST_FRAMES = 1 << 20, /* more than a Lua stack has slots */
    WALK_MOST_THREADS = 256,    /* more than Lua lets nest */
};

struct walk_frame {
    const struct vm_layout *layout;
    uintptr_t global;
    uintptr_t value;            /* the closure or light C function; LuaJIT may not show it */
    uintptr_t c_function;       /* 0 for a Lua function */
    uintptr_t next_instruction; /* of a Lua function */
    uintptr_t base;             /* only on LuaJIT */
    uintptr_t resumable[2]; /* threads that a C function may be resuming: an upvalue, an argument */
    bool has_call_site;     /* Lua code of the frame before it made the call */
    bool is_finalizer;      /* the gc called it */
    bool has_upvalues;      /* of a C function */
    bool is_foreign;        /* a C function that LuaJIT calls through the FFI */
    bool is_top;            /* of its coroutine */
    /* Set by walk_resolve. walk_stack sets the `proto` of a top frame, and of LuaJIT's. */
    uint64_t key;    /* tells the function from all others that are, or were, at its address */
    uintptr_t proto; /* 0 for a C function */
};

/* Zeroed, it is empty. */
struct walk {
    struct walk_frame *frames; /* outermost first */
    size_t depth, capacity;
    uintptr_t threads[WALK_MOST_THREADS];
    size_t thread_count;
    struct lua_thread innermost; /* valid if thread_count > 0 */
    unsigned incomplete_walks;   /* walks in a row whose top frame Lua was still setting up */
    struct luajit_reader luajit;
    enum luajit_work work; /* of the innermost thread */
};

enum walk_result {
    WALK_WHOLE,
    WALK_TORN, /* the memory made no sense, as when it changes while it is read */
    WALK_NO_MEMORY,
};

/* `running` are threads that were entered from `c_stack`, outermost first. */
enum walk_result walk_stack(struct walk *walk, struct memory_cache *memory, struct range c_stack,
                            const struct lua_thread *running, size_t running_count);
void walk_free(struct walk *walk);

/*
 * Sets each frame's `key` and `proto`, and removes a top frame that Lua was still setting up. False
 * if a prototype cannot be read, or does not hold the instruction of a frame beneath the top.
 */
bool walk_resolve(struct walk *walk, struct memory_cache *memory);

/* The rest is for the frames of a resolved walk. */

struct vm_call walk_call(const struct walk_frame *frame);

/* Whether the code of the frame and of its call site is still what it was. It reads them afresh. */
bool walk_code_has_lasted(struct memory_cache *memory, const struct walk_frame *frame);

#endif
