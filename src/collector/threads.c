#include "collector/threads.h"

#include "collector/allocations.h"
#include "collector/hooks.h"
#include "collector/interrupt.h"

static bool is_watching(const struct collector *collector)
{
    return collector->state != COLLECTOR_STOPPED && collector_is_usable_here(collector);
}

/* Otherwise the reader would list the thread as suspended, until its id is used again. */
static void tell_if_abandoned(struct collector *collector, const lua_State *L)
{
    const uint32_t id = map_get(&collector->stacks.by_thread, (uintptr_t)L);
    if (!id || collector->state != COLLECTOR_COLLECTING || collector->busy ||
        !collector_is_current(collector))
        return;
    const struct stack *stack = collector->stacks.all[id];
    if (!stack->running && stack->top != &stack->entries[STACK_FLOOR])
        allocations_put_record(collector, RECORD_ABANDON, id);
}

__attribute__((noinline)) static void *
free_possible_thread(struct collector *collector, void *block, size_t old_size, size_t size)
{
    lua_State *L = vm_thread_in(block);
    if (is_watching(collector))
        tell_if_abandoned(collector, L); /* the collector may stop in it, for lack of a reader */
    if (is_watching(collector) && map_slot(&collector->stacks.by_thread, (uintptr_t)L)->key) {
        hooks_check(collector, L);
        collector_set_busy(collector, true);
        stacks_forget_thread(&collector->stacks, L);
        map_remove(&collector->chained_counts, (uintptr_t)L);
        collector_set_busy(collector, false);
    }
    return allocator_call(&collector->inner_for_threads, block, old_size, size);
}

void threads_note_unarmed(struct collector *collector, lua_State *L)
{
    if (collector->state < COLLECTOR_PAUSED)
        return;
    const bool was_busy = collector->busy;
    collector_set_busy(collector, true);
    if (!map_put(&collector->stacks.by_thread, (uintptr_t)L, 0))
        collector_report(collector, TROUBLE_NO_MEMORY);
    collector_set_busy(collector, was_busy);
}

/*
 * The stock interpreter installs its SIGINT handler again for each chunk that it runs, and during a
 * pause no event shows that. The allocation of a prototype does: a chunk is compiled just before it
 * runs, or for -l, as the first thing that it does.
 */
static void look_for_new_chunk(struct collector *collector)
{
    if (vm_top_frame(collector->main_thread) == collector->floor)
        hooks_arm_to_wake(collector, collector->main_thread); /* for the chunk's first event */
    else
        interrupt_watch(collector);
}

__attribute__((noinline)) static void *allocate_in_pause(struct collector *collector,
                                                         void *old_block, size_t type, size_t size)
{
    void *block = allocator_call(&collector->inner_for_threads, old_block, type, size);
    if (old_block || !block || !is_watching(collector))
        return block;
    if (vm_may_be_new_thread(type, size)) {
        memset(block, 0, size); /* a signal may look at it before Lua has set it up */
        threads_note_unarmed(collector, vm_thread_in(block));
    } else if (collector->standalone) {
        look_for_new_chunk(collector);
    }
    return block;
}

/*
 * For a new object, Lua passes its type as the old size. 5.1 does not, so during a pause any block
 * of a thread's size is noted as one, until it is freed or resized.
 */
void *threads_allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct collector *collector = context;
    if (unlikely(old_size == vm_facts.thread_block_size))
        return free_possible_thread(collector, block, old_size, size);
    if (unlikely(collector->in_pause) &&
        (vm_may_be_new_thread(old_size, size) || vm_may_be_new_proto(old_size, size)))
        return allocate_in_pause(collector, block, old_size, size);
    return allocator_call(&collector->inner_for_threads, block, old_size, size);
}

void threads_watch(struct collector *collector)
{
    allocator_wrap(&collector->inner_for_threads, collector->main_thread, threads_allocate,
                   collector);
}

bool threads_unwatch(struct collector *collector)
{
    return allocator_unwrap(&collector->inner_for_threads, collector->main_thread,
                            threads_allocate);
}
