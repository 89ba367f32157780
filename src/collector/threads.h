/*
 * threads.h - learns when Lua threads are created and freed.
 *
 * That takes a wrapper around the allocator. It goes in only when a coroutine first runs or
 * collection is paused, so other scripts allocate at full speed.
 */
#ifndef LUATOP_COLLECTOR_THREADS_H
#define LUATOP_COLLECTOR_THREADS_H

#include "collector/collector.h"

/* During a pause, notes a thread that may lack the hook, so that it is armed at the end. */
void threads_note_unarmed(struct collector *collector, lua_State *L);

void threads_watch(struct collector *collector);

/* Removes the allocator's wrapper. False if it has to stay, as for allocator_unwrap. */
bool threads_unwatch(struct collector *collector);

/* The wrapper, whose context is the collector. */
void *threads_allocate(void *context, void *block, size_t old_size, size_t size);

#endif
