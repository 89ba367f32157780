#include "vm/gc_watch.h"

#include "base/map.h"

enum {
    DEEPEST_FINALIZER = 256,
};

static bool may_be_in_finalizer(const struct gc_watch *watch, const struct vm_gc *gc)
{
    return (gc->settings & watch->signs.setting) != watch->signs.usual_setting;
}

/*
 * In generational mode, a collection calls all its finalizers before it ends. Only an emergency
 * collection leaves them waiting, and then the same object stays first.
 */
static bool is_between_finalizers(const struct vm_gc *gc, const struct vm_gc *before)
{
    return gc->is_generational && gc->to_finalize && gc->to_finalize != before->to_finalize;
}

/* A write barrier also adds to the gray list, but mostly for an object that was just allocated. */
static bool has_advanced(const struct vm_gc *earlier, const struct vm_gc *later)
{
    return later->phase != earlier->phase || later->sweep_position != earlier->sweep_position ||
           later->to_finalize != earlier->to_finalize ||
           (later->phase != VM_PHASE_PROPAGATE && later->debt < earlier->debt) ||
           (later->gray != earlier->gray && later->debt <= earlier->debt);
}

/*
 * An incremental step is many single steps, between which Lua's flag is off; before 5.4.3 there is
 * none. But a step that has advanced since the last look has not ended unless the
 * threshold has changed. Failing that, a thread that is running shows its progress in a second
 * read.
 */
static bool is_within_step(const struct gc_watch *watch, struct memory_cache *memory,
                           const struct vm_gc *before)
{
    const struct vm_gc *gc = &watch->gc;
    if (gc->is_generational || gc->phase == VM_PHASE_PAUSE)
        return false;
    const bool is_same_step = gc->threshold == before->threshold;
    struct vm_gc again;
    if (is_same_step ? gc->phase != before->phase || gc->sweep_position != before->sweep_position
                     : gc->debt > 0)
        return true;
    return vm_read_gc_afresh((struct vm){ &watch->layout, memory }, watch->address, &again) &&
           has_advanced(gc, &again);
}

enum gc_activity gc_watch_look(struct gc_watch *watch, struct memory_cache *memory)
{
    const struct vm_gc before = watch->gc, *gc = &watch->gc;
    const struct vm vm = { &watch->layout, memory };
    if (!vm_read_gc(vm, watch->address, &watch->gc))
        return GC_UNREADABLE;
    const bool may_finalize = may_be_in_finalizer(watch, gc);
    if (may_finalize && !watch->signs.usual_setting)
        return GC_FINALIZING;
    if (vm_is_collecting(vm, gc))
        return GC_COLLECTING;
    if (is_between_finalizers(gc, &before))
        return GC_FINALIZING;
    if (is_within_step(watch, memory, &before))
        return gc->phase == VM_PHASE_FINALIZE ? GC_FINALIZING : GC_COLLECTING;
    return may_finalize ? GC_STOPPED_OR_FINALIZING : GC_AT_REST;
}

/*
 * The threshold changes only between steps, but a steady program gives it the same value
 * in every cycle. So the cycle's number is added: the count, with this cycle if that lacks it yet.
 */
uint64_t gc_watch_pause(const struct gc_watch *watch, enum gc_activity activity, uint64_t cycles,
                        bool counted_white)
{
    const struct vm_gc *gc = &watch->gc;
    const bool is_marking =
        activity == GC_COLLECTING && (gc->phase < VM_PHASE_SWEEP || gc->phase == VM_PHASE_PAUSE);
    return hash_word((uint64_t)gc->threshold,
                     cycles + (is_marking || gc->is_second_white != counted_white));
}

enum gc_stack gc_watch_walk(const struct gc_watch *watch, struct memory_cache *memory,
                            uintptr_t thread, struct walk *walk)
{
    const struct vm vm = { &watch->layout, memory };
    struct lua_thread finalizer;
    struct vm_frame_copy frame, caller;
    if (!vm_read_thread(vm, thread, &finalizer) || finalizer.is_suspended ||
        finalizer.global != watch->address || finalizer.frame == finalizer.base_frame ||
        !vm_read_frame(vm, finalizer.frame, &frame))
        return GC_STACK_UNKNOWN;
    struct finalizer_search search = finalizers_begin_search(memory, &finalizer);
    for (int depth = 0; depth < DEEPEST_FINALIZER && vm_read_frame(vm, frame.previous, &caller);
         depth++, frame = caller) {
        if (finalizers_is_next(&search, &caller, &frame)) {
            finalizer.base_frame = frame.previous;
            if (walk_stack(walk, memory, (struct range){ 0 }, &finalizer, 1) != WALK_WHOLE ||
                !walk_resolve(walk, memory))
                walk->depth = 0;
            return GC_STACK_FINALIZER;
        }
        if (frame.previous == finalizer.base_frame)
            return GC_STACK_ORDINARY;
    }
    return GC_STACK_UNKNOWN;
}

bool gc_watch_is_in_same_finalizer(const struct gc_watch *watch, struct memory_cache *memory)
{
    struct vm_gc again;
    return may_be_in_finalizer(watch, &watch->gc) &&
           vm_read_gc_afresh((struct vm){ &watch->layout, memory }, watch->address, &again) &&
           may_be_in_finalizer(watch, &again) && again.to_finalize == watch->gc.to_finalize &&
           vm_is_same_step(&again, &watch->gc);
}
