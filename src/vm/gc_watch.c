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
    if (gc->is_generational || gc->phase == VM_PHASE_PAUSE || watch->layout.gc.flag_suffices)
        return false;
    const bool is_same_step = gc->threshold == before->threshold;
    struct vm_gc again;
    if (is_same_step ? gc->phase != before->phase || gc->sweep_position != before->sweep_position
                     : gc->debt > 0)
        return true;
    return vm_read_gc_afresh((struct vm){ &watch->layout, memory }, watch->address, &again) &&
           vm_gc_has_advanced(gc, &again);
}

/*
 * A second read shows whether the thread is running. If the gc seems stopped, that read may show
 * that a finalizer has ended, which a walk would come too late for.
 */
static enum gc_activity look_without_flag(struct gc_watch *watch, struct vm vm)
{
    const struct vm_gc *gc = &watch->gc;
    const bool may_finalize = may_be_in_finalizer(watch, gc);
    struct vm_gc again = *gc;
    uintptr_t thread = 0;
    if (gc->phase != VM_PHASE_PAUSE || may_finalize) {
        vm_get(vm.memory, watch->running_thread, &thread);
        if (!vm_read_gc_afresh(vm, watch->address, &again))
            return GC_UNREADABLE;
    }
    if (may_finalize &&
        (!may_be_in_finalizer(watch, &again) || again.to_finalize != gc->to_finalize))
        return GC_FINALIZING;
    if (gc_steps_look(&watch->steps, vm, thread, gc, may_finalize ? gc : &again))
        return GC_COLLECTING;
    return may_finalize ? GC_STOPPED_OR_FINALIZING : GC_AT_REST;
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
    if (gc_steps_are_unflagged(vm.layout))
        return look_without_flag(watch, vm);
    if (vm_is_collecting(vm, gc))
        return GC_COLLECTING;
    if (is_between_finalizers(gc, &before))
        return GC_FINALIZING;
    if (is_within_step(watch, memory, &before))
        return gc->phase == VM_PHASE_FINALIZE ? GC_FINALIZING : GC_COLLECTING;
    return may_finalize ? GC_STOPPED_OR_FINALIZING : GC_AT_REST;
}

/*
 * Before 5.4 a finalizer may have another threshold than the step that calls it. 5.1's steps then
 * differ in their unpaid debt, and 5.2 calls all that are left once the cycle has ended.
 */
static bool finalizer_continues_pause(const struct gc_watch *watch)
{
    const struct gc_watch_pause *pause = &watch->pause;
    const struct vm_gc *gc = &watch->gc;
    if (!gc_steps_are_unflagged(&watch->layout))
        return false;
    if (pause->activity == GC_COLLECTING || gc->phase == VM_PHASE_PAUSE)
        return true;
    return watch->layout.global.unpaid_debt ? gc->unpaid_debt == pause->gc.unpaid_debt
                                            : gc->to_finalize == pause->gc.to_finalize;
}

/*
 * The threshold changes only between steps, but a steady program gives it the same value in every
 * cycle. So the cycle's number must agree too: the count, with this cycle if that lacks it yet. A
 * full collection may sweep for one cycle and then mark for the next, at the same count.
 */
uint64_t gc_watch_pause(struct gc_watch *watch, enum gc_activity activity, uint64_t cycles,
                        bool counted_white)
{
    const struct vm_gc *gc = &watch->gc;
    const struct gc_watch_pause *last = &watch->pause;
    const bool is_marking =
        activity == GC_COLLECTING && (gc->phase < VM_PHASE_SWEEP || gc->phase == VM_PHASE_PAUSE);
    const uint64_t cycle = cycles + (is_marking || gc->is_second_white != counted_white);
    const bool goes_on =
        gc->threshold == last->gc.threshold
            ? cycle == last->cycle || cycles == last->count
            : cycle == last->cycle && activity > GC_COLLECTING && finalizer_continues_pause(watch);
    watch->pause = (struct gc_watch_pause){ last->number + !goes_on, cycle, cycles, activity, *gc };
    return watch->pause.number;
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
