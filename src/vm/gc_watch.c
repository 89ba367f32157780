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

/* A write barrier also adds to the gray list, but mostly for an object that was just allocated. */
static bool has_advanced(const struct vm_global *earlier, const struct vm_global *later)
{
    return later->phase != earlier->phase || later->sweep_position != earlier->sweep_position ||
           later->to_finalize != earlier->to_finalize ||
           (later->phase != VM_PHASE_PROPAGATE &&
            later->heap_counters[1] < earlier->heap_counters[1]) ||
           (later->gray != earlier->gray && later->heap_counters[1] <= earlier->heap_counters[1]);
}

/*
 * An incremental step is many single steps, between which Lua's flag is off; before 5.4.3 there is
 * none. But a step that has advanced since the last look has not ended unless the first heap
 * counter has changed. Failing that, a thread that is running shows its progress in a second read.
 */
static bool is_within_step(const struct gc_watch *watch, struct memory_cache *memory,
                           const struct vm_global *before)
{
    const struct vm_global *global = &watch->global;
    if (global->is_generational || global->phase == VM_PHASE_PAUSE)
        return false;
    const bool is_same_step = global->heap_counters[0] == before->heap_counters[0];
    struct vm_global again;
    if (is_same_step
            ? global->phase != before->phase || global->sweep_position != before->sweep_position
            : global->heap_counters[1] > 0)
        return true;
    return memory_cache_read_afresh(memory, watch->address, &again, sizeof again) &&
           has_advanced(global, &again);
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
    if (is_within_step(watch, memory, &before))
        return global->phase == VM_PHASE_FINALIZE ? GC_FINALIZING : GC_COLLECTING;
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
