/*
 * traces.h - finds the frames and the instruction that LuaJIT's compiled code stands for.
 *
 * A trace has snapshots, each of which says where the interpreter would go on from one stretch of
 * the machine code. Usually a stretch may run through several inlined functions. But a trace that
 * was compiled for profiling starts a new one wherever the function changes.
 */
#ifndef LUATOP_VM_LUAJIT_TRACES_H
#define LUATOP_VM_LUAJIT_TRACES_H

#include "os/registers.h"
#include "vm/luajit/frames.h"

/* What stays the same for as long as a trace lives. */
struct luajit_trace {
    uintptr_t address;
    struct range code;
    bool has_calls;   /* it may have inlined Lua functions */
    bool hides_calls; /* and its snapshots do not show them all */
    bool has_blocked; /* the thread has been seen asleep in a call from it */
};

/* The traces that have been seen running. Zeroed, it is empty. */
struct luajit_traces {
    struct luajit_trace *items;
    size_t count, capacity;
    size_t list_offset; /* where the global state has the list of all traces */
};

void luajit_traces_free(struct luajit_traces *traces);

/* NULL if it cannot be read, or without memory. It is valid until the next call. */
struct luajit_trace *luajit_find_trace(struct luajit_traces *traces, struct vm vm, uintptr_t global,
                                       uint32_t number);

struct luajit_trace_place {
    struct luajit_place place;
    bool hides_calls;           /* the place is that of the function which holds the trace */
    uintptr_t foreign_function; /* a C function that is being called through the FFI */
};

/*
 * `trace` is NULL if none has said yet that it is running. `base` is that of its own frame. Without
 * `registers`, the place is that of the trace's latest call if `is_in_call`, and otherwise that of
 * the function which holds it.
 */
struct luajit_trace_place luajit_trace_place(const struct luajit_traces *traces, struct vm vm,
                                             const struct lua_thread *thread,
                                             const struct luajit_trace *trace, uintptr_t base,
                                             const struct registers *registers, bool is_in_call);

#endif
