/*
 * gc_steps.h - tells whether the gc of a Lua before 5.4 is in a step, for which those have no flag.
 *
 * A step lasts a few microseconds. Three things show it: where the running function stands, the
 * gc's debt, and what has changed since an earlier look.
 */
#ifndef LUATOP_VM_GC_STEPS_H
#define LUATOP_VM_GC_STEPS_H

#include "vm/gc.h"

enum {
    GC_STEPS_FUNCTIONS = 256
};

/* What one look leaves for the next. Zeroed, it is ready for the first. */
struct gc_steps {
    struct vm_gc before;
    bool was_at_work;
    unsigned hidden_sweeps; /* looks that are owed to the gc; see is_sweeping */
    uintptr_t collectgarbage;
    unsigned searches;                  /* for that function */
    bool has_swept[GC_STEPS_FUNCTIONS]; /* by a hash: the C function was seen to run the gc */
};

static inline bool gc_steps_are_unflagged(const struct vm_layout *layout)
{
    return !layout->global.in_step;
}

/*
 * Whether the gc was at work when `gc` was copied. `thread` is the Lua thread that was running, or
 * 0 for none. `again` is a copy from just afterwards, or `gc` itself if the thread stands still.
 * For a later Lua this is vm_is_collecting.
 */
bool gc_steps_look(struct gc_steps *steps, struct vm vm, uintptr_t thread, const struct vm_gc *gc,
                   const struct vm_gc *again);

/* Whether the frame stands at a place where Lua may run its gc. */
bool gc_steps_may_start_in(struct vm vm, const struct vm_frame_copy *frame);

#endif
