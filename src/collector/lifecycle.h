/* lifecycle.h - sets up groups and their collectors, and takes them down again. */
#ifndef LUATOP_COLLECTOR_LIFECYCLE_H
#define LUATOP_COLLECTOR_LIFECYCLE_H

#include <stdbool.h>

#include "collector/group.h"
#include "vm/api.h"

/* Checks this process's Lua. Returns NULL, or why it cannot be profiled. Call it first. */
const char *collector_prepare(void);

/* As group_create and group_create_with_ring, for groups that follow the process through forks. */
struct collector_group *collector_open_group(struct reader_link *link, ring_supplier *supply);
struct collector_group *collector_open_own_group(struct reader_link *link, struct ring *ring);

/* For one from collector_open_own_group that has no collector left. Does nothing for NULL. */
void collector_close_group(struct collector_group *group);

/* As collector_create, for a state of the program. */
struct collector *collector_add(lua_State *L, struct collector_group *group);

/* Collects from the next event on. */
void collector_begin(struct collector *collector);

/*
 * Like collector_begin, for a state that is already running in `L`. Nothing is collected until the
 * script asks for it. `in_interpreter` says that the host is the stock interpreter.
 */
void collector_begin_paused(struct collector *collector, lua_State *L, bool in_interpreter);

/* Tells the reader that the state has ended, and stops. */
void collector_finish(struct collector *collector);

/* The process exits: the same for the states that the calling thread is running. */
void collector_finish_thread(struct collector_group *group);

/* It finishes first. The collector's Lua state must still be alive. Does nothing for NULL. */
void collector_destroy(struct collector *collector);

#endif
