/*
 * gc_watch.h - follows the gc of a Lua that keeps running while it is read: its pauses, and the
 * stacks of its finalizers.
 */
#ifndef LUATOP_VM_GC_WATCH_H
#define LUATOP_VM_GC_WATCH_H

#include "vm/finalizers.h"
#include "vm/gc_steps.h"
#include "vm/walk.h"

enum gc_activity {
    GC_UNREADABLE,
    GC_AT_REST,
    GC_COLLECTING,
    GC_FINALIZING,
    GC_STOPPED_OR_FINALIZING, /* from 5.2 to 5.4.3, only a thread's frames tell which */
};

/* The look that gc_watch_pause was last asked about. */
struct gc_watch_pause {
    uint64_t number;
    uint64_t cycle, count; /* the cycle that the gc was in, and the sentinel's count */
    enum gc_activity activity;
    struct vm_gc gc;
};

/* The caller sets the first four members, and zeroes the rest. */
struct gc_watch {
    uintptr_t address;        /* of the global state */
    uintptr_t running_thread; /* the address of a pointer to it */
    struct vm_finalizer_signs signs;
    struct vm_layout layout;
    struct vm_gc gc; /* at the latest look */
    struct gc_steps steps;
    struct gc_watch_pause pause;
};

enum gc_activity gc_watch_look(struct gc_watch *watch, struct memory_cache *memory);

/*
 * A number that is the same for all looks in one pause, and differs in the next. `cycles` is the
 * sentinel's count, and `counted_white` what the gc's white was when it last counted.
 */
uint64_t gc_watch_pause(struct gc_watch *watch, enum gc_activity activity, uint64_t cycles,
                        bool counted_white);

enum gc_stack {
    GC_STACK_UNKNOWN,  /* the thread is not running, or changed while it was read */
    GC_STACK_ORDINARY, /* it runs no finalizer */
    GC_STACK_FINALIZER,
};

/*
 * With GC_STACK_FINALIZER, leaves the frames of the thread's finalizer in `walk`, resolved. There
 * are none if they made no sense. They may have been read at different moments.
 */
enum gc_stack gc_watch_walk(const struct gc_watch *watch, struct memory_cache *memory,
                            uintptr_t thread, struct walk *walk);

/* Whether the finalizer of the latest look is still running, and not just another after it. */
bool gc_watch_is_in_same_finalizer(const struct gc_watch *watch, struct memory_cache *memory);

#endif
