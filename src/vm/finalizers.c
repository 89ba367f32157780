#include "vm/finalizers.h"

#include "vm/gc_steps.h"

struct finalizer_search finalizers_begin_search(struct memory_cache *memory,
                                                const struct lua_thread *thread)
{
    return (struct finalizer_search){ { thread->layout, memory }, !thread->allows_hook };
}

/*
 * Before 5.4.2, `may_call_finalizer` marks a frame that runs a call hook instead. The Lua function
 * of such a hook never has the bit `is_called_from_c`, which a finalizer has in later releases.
 */
static bool is_flagged(const struct vm_layout *layout, const struct vm_frame_copy *caller,
                       const struct vm_frame_copy *frame)
{
    return caller->flags & layout->frame.calls_finalizer ||
           (caller->flags & layout->frame.may_call_finalizer &&
            (!frame->is_lua || frame->flags & layout->frame.is_called_from_c));
}

/*
 * Without a flag, the finalizer is the innermost call that looks like the gc's, in a thread whose
 * hooks are off: it wants no results, and its argument is no string, as that of a hook would be.
 */
static bool looks_like_finalizer(struct vm vm, const struct vm_frame_copy *caller,
                                 const struct vm_frame_copy *frame)
{
    struct vm_value argument;
    return (uint16_t)frame->flags == 0 &&
           vm_read_value(vm, frame->slot + VM_VALUE_SIZE, &argument) &&
           !vm_value_string(argument) && gc_steps_may_start_in(vm, caller);
}

bool finalizers_is_next(struct finalizer_search *search, const struct vm_frame_copy *caller,
                        const struct vm_frame_copy *frame)
{
    const struct vm_layout *layout = search->vm.layout;
    if (layout->frame.calls_finalizer)
        return is_flagged(layout, caller, frame);
    search->is_possible &= !((frame->flags | caller->flags) & layout->frame.is_interrupted);
    const bool is_found = search->is_possible && looks_like_finalizer(search->vm, caller, frame);
    search->is_possible &= !is_found;
    return is_found;
}
