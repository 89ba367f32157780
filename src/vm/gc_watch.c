#include "vm/gc_watch.h"

#include "base/map.h"

enum {
    DEEPEST_FINALIZER = 256,
    HEAP_SIZE_BITS = 48,
};

static bool may_be_in_finalizer(const struct gc_watch *watch, const struct vm_global *global)
{
    return (global->settings & watch->signs.setting) != watch->signs.usual_setting;
}

/*
 * In generational mode, a collection calls all its finalizers before it ends. Only an emergency
 * collection leaves them waiting, and then the same object stays first.
 */
static bool is_between_finalizers(const struct vm_global *global, const struct vm_global *before)
{
    return global->is_generational && global->to_finalize &&
           global->to_finalize != before->to_finalize;
}

enum gc_activity gc_watch_look(struct gc_watch *watch, struct memory_cache *memory)
{
    const struct vm_global before = watch->global, *global = &watch->global;
    if (!vm_get(memory, watch->address, &watch->global) || global->registry.tag != VM_TAG_TABLE ||
        vm_heap_bytes(global) >> HEAP_SIZE_BITS)
        return GC_UNREADABLE;
    const bool may_finalize = may_be_in_finalizer(watch, global);
    if (may_finalize && !watch->signs.usual_setting)
        return GC_FINALIZING;
    if (vm_is_collecting(memory, global, watch->address))
        return GC_COLLECTING;
    if (is_between_finalizers(global, &before))
        return GC_FINALIZING;
    return may_finalize ? GC_STOPPED_OR_FINALIZING : GC_AT_REST;
}

/*
 * The first heap counter changes only between steps, but a steady program gives it the same value
 * in every cycle. So the cycle's number is added: the count, with this cycle if that lacks it yet.
 */
uint64_t gc_watch_pause(const struct gc_watch *watch, enum gc_activity activity, uint64_t cycles,
                        bool counted_white)
{
    const struct vm_global *global = &watch->global;
    const bool is_marking = activity == GC_COLLECTING &&
                            (global->phase < VM_PHASE_SWEEP || global->phase == VM_PHASE_PAUSE);
    return hash_word((uint64_t)global->heap_counters[0],
                     cycles + (is_marking || vm_white(global) != counted_white));
}

enum gc_stack gc_watch_walk(const struct gc_watch *watch, struct memory_cache *memory,
                            uintptr_t thread, struct walk *walk)
{
    struct lua_thread finalizer;
    if (!vm_read_thread(memory, thread, &finalizer) || finalizer.is_suspended ||
        finalizer.global != watch->address)
        return GC_STACK_UNKNOWN;
    struct vm_frame frame;
    uintptr_t address = finalizer.frame;
    for (int depth = 0; depth < DEEPEST_FINALIZER && vm_get(memory, address, &frame); depth++) {
        if (frame.flags & watch->signs.frame_flag) {
            finalizer.base_frame = address;
            if (walk_stack(walk, memory, (struct range){ 0 }, &finalizer, 1) != WALK_WHOLE ||
                !walk_resolve(walk, memory))
                walk->depth = 0;
            return GC_STACK_FINALIZER;
        }
        if (address == finalizer.base_frame)
            return depth > 0 ? GC_STACK_ORDINARY : GC_STACK_UNKNOWN;
        address = (uintptr_t)frame.previous;
    }
    return GC_STACK_UNKNOWN;
}

bool gc_watch_is_in_same_finalizer(const struct gc_watch *watch, struct memory_cache *memory)
{
    struct vm_global again;
    return may_be_in_finalizer(watch, &watch->global) &&
           memory_cache_read_afresh(memory, watch->address, &again, sizeof again) &&
           may_be_in_finalizer(watch, &again) && again.to_finalize == watch->global.to_finalize &&
           vm_gc_step(&again) == vm_gc_step(&watch->global);
}
