/*
 * threads.h - learns when Lua threads are created and freed.
 *
 * That takes a wrapper around the allocator. It goes in only when a coroutine first runs or
 * collection is paused, so other scripts allocate at full speed.
 */
#ifndef LUATOP_COLLECTOR_THREADS_H
#define LUATOP_COLLECTOR_THREADS_H

#include "collector/collector.h"

void threads_watch(struct collector *collector);

/* False if the wrapper has to stay. */
bool threads_unwatch(struct collector *collector);

#endif
