/*
 * running.h - tells which threads of a LuaJIT are running, what they are doing, and where.
 *
 * Memory alone shows that while C code, the gc or the compiler runs. In Lua code, interpreted or
 * compiled, the position is only in the processor's registers.
 */
#ifndef LUATOP_VM_LUAJIT_RUNNING_H
#define LUATOP_VM_LUAJIT_RUNNING_H

#include "vm/luajit/traces.h"

enum luajit_work {
    LUAJIT_WORK_OTHER,
    LUAJIT_WORK_INTERPRETED, /* the top frame may still be a built-in's */
    LUAJIT_WORK_COMPILED,
    LUAJIT_WORK_WITH_INLINED, /* compiled, and maybe within calls that the frames do not show */
    LUAJIT_WORK_UNSEEN, /* interpreted, but without the registers the thread shows no frames */
    LUAJIT_WORK_GC,
    LUAJIT_WORK_COMPILER, /* leaving a trace is part of that */
};

/* What the reader of one OS thread keeps. Zeroed, it is ready. */
struct luajit_reader {
    /* The caller sets these for each reading. */
    uintptr_t innermost; /* the Lua thread that `registers` and `is_asleep` are about */
    const struct registers *registers; /* NULL without any */
    bool is_asleep;

    /* What the last reading found of the trace that it was in. */
    bool may_be_blocked, has_marked_calls;

    struct luajit_traces traces;
    uintptr_t ffi_dispatcher;
};

struct luajit_position {
    struct luajit_trace_place at;
    enum luajit_work work;
    bool is_in_finalizer;
};

/*
 * Gives the thread that a VM ran last, and the outermost of those that resumed it from Lua code.
 * Either may be 0.
 */
void luajit_latest_threads(struct vm vm, uintptr_t global, uintptr_t threads[2]);

/*
 * Whether the innermost running thread is in Lua code, and may be stopped for its registers. It may
 * not in a trace that has blocked, since a stop would cut a system call short. One that `is_moving`
 * is stopped in the gc and the compiler too, for frames that stand still.
 */
bool luajit_needs_stop(struct luajit_reader *reader, struct vm vm, const struct lua_thread *thread,
                       bool is_moving);

/*
 * Whether a VM was in Lua code, and has gone on to another thread since it was read. Its threads
 * were then read too late to show it running.
 */
bool luajit_has_switched(struct vm vm, uintptr_t global);

/* False if the thread was caught in a change. */
bool luajit_locate(struct luajit_reader *reader, struct vm vm, const struct lua_thread *thread,
                   struct luajit_position *position);

/*
 * Whether the gc made the next entry into the VM, going outwards. `entry` starts as the thread's
 * `handler`. Call it for each frame that C has called.
 */
bool luajit_next_entry_is_finalizer(struct memory_cache *memory, uintptr_t *entry);

#endif
