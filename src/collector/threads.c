#include "collector/threads.h"

#include "collector/collector.h"
#include "collector/hooks.h"

void threads_visit(const struct collector *collector, thread_visitor *visit, void *context)
{
    visit(context, collector->main_thread);
    for (const struct vm_object *object = collector->global->objects; object; object = object->next)
        if (object->type == VM_THREAD && (const void *)object != collector->main_thread)
            visit(context, (lua_State *)object);
}

static bool is_watching(const struct collector *collector)
{
    return collector->state != COLLECTOR_STOPPED && collector_owns_caller(collector);
}

static lua_State *thread_in(const struct collector *collector, void *block)
{
    return (lua_State *)((char *)block + collector->facts.thread_lead);
}

__attribute__((noinline)) static void *free_possible_thread(struct collector *collector,
                                                            void *block, size_t old_size)
{
    lua_State *L = thread_in(collector, block);
    if (is_watching(collector) && map_slot(&collector->stacks.by_thread, (uintptr_t)L)->key) {
        hooks_check(collector, L);
        collector_set_busy(collector, true);
        stacks_forget_thread(&collector->stacks, L);
        map_remove(&collector->guest_counts, (uintptr_t)L);
        collector_set_busy(collector, false);
    }
    return collector->allocate(collector->allocator_context, block, old_size, 0);
}

/* A thread born during a pause must be found when the hook comes back. */
__attribute__((noinline)) static void *allocate_thread(struct collector *collector, size_t size)
{
    void *block = collector->allocate(collector->allocator_context, NULL, VM_THREAD, size);
    if (block && collector->state == COLLECTOR_PAUSED && is_watching(collector)) {
        memset(block, 0, size); /* a signal may look at it before Lua has set it up */
        collector_set_busy(collector, true);
        map_put(&collector->stacks.by_thread, (uintptr_t)thread_in(collector, block), 0);
        collector_set_busy(collector, false);
    }
    return block;
}

/* For a new object, Lua passes its type as the old size. */
static void *allocate(void *context, void *block, size_t old_size, size_t size)
{
    struct collector *collector = context;
    if (__builtin_expect(old_size == collector->facts.thread_block_size, 0) && size == 0)
        return free_possible_thread(collector, block, old_size);
    if (__builtin_expect(old_size == VM_THREAD, 0) && !block)
        return allocate_thread(collector, size);
    return collector->allocate(collector->allocator_context, block, old_size, size);
}

void threads_watch(struct collector *collector)
{
    if (collector->allocate)
        return;
    collector->allocate = lua_getallocf(collector->main_thread, &collector->allocator_context);
    lua_setallocf(collector->main_thread, allocate, collector);
}

bool threads_unwatch(struct collector *collector)
{
    if (collector->allocate && lua_getallocf(collector->main_thread, NULL) == allocate) {
        lua_setallocf(collector->main_thread, collector->allocate, collector->allocator_context);
        collector->allocate = NULL;
    }
    return !collector->allocate;
}
