/* finalizers.h - tells which frame of a thread is a finalizer's. */
#ifndef LUATOP_VM_FINALIZERS_H
#define LUATOP_VM_FINALIZERS_H

#include "vm/states.h"

/* How a release shows in its global state that a finalizer is running. */
struct vm_finalizer_signs {
    /*
     * The bit of the gc's `settings` that changes, and its usual value. From 5.2 to 5.4.3 it is
     * usually set, and a script that stops the gc clears it too.
     */
    uint64_t setting, usual_setting;
};

/* A search of one thread's frames, from the top down. */
struct finalizer_search {
    struct vm vm;
    bool is_possible;
};

struct finalizer_search finalizers_begin_search(struct memory_cache *memory,
                                                const struct lua_thread *thread);

/* Whether the gc made the call of `frame`. Call it for each frame in turn. */
bool finalizers_is_next(struct finalizer_search *search, const struct vm_frame_copy *caller,
                        const struct vm_frame_copy *frame);

#endif
