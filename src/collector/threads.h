/*
 * threads.h - finds a state's Lua threads, and learns when they are born and freed.
 *
 * That takes a wrapper around the allocator. It goes in only when a coroutine first runs or
 * collection is paused, so other scripts allocate at full speed.
 */
#ifndef LUATOP_COLLECTOR_THREADS_H
#define LUATOP_COLLECTOR_THREADS_H

#include <lua.h>
#include <stdbool.h>

struct collector;

typedef void thread_visitor(void *context, lua_State *L);

/* Visits the main thread and then all others, by walking the whole heap. */
void threads_visit(const struct collector *collector, thread_visitor *visit, void *context);

void threads_watch(struct collector *collector);

/* Takes the wrapper out again, and says whether it could: another may be around it. */
bool threads_unwatch(struct collector *collector);

#endif
