/* lifecycle.h - sets a collector up as a ring's writer, and takes it down again. */
#ifndef LUATOP_COLLECTOR_LIFECYCLE_H
#define LUATOP_COLLECTOR_LIFECYCLE_H

#include <lua.h>
#include <stdbool.h>

struct collector;
struct ring;

/* Checks this process's Lua. Returns NULL, or why it cannot be profiled. Call it first. */
const char *collector_prepare(void);

/* A stopped collector for a state that has none; NULL when memory runs out. */
struct collector *collector_create_writer(lua_State *L, struct ring *ring);

/* Tells the reader that a new state begins, and collects. */
void collector_begin(struct collector *collector);

/*
 * Like collector_begin, for a state that is already running in `L`. Nothing is collected until the
 * script asks for it. `in_interpreter` says that the host is the stock interpreter.
 */
void collector_begin_paused(struct collector *collector, lua_State *L, bool in_interpreter);

/* Tells the reader that Lua has ended, and stops. */
void collector_finish(struct collector *collector);

/* The collector's Lua state must still be alive. Does nothing for NULL. */
void collector_destroy(struct collector *collector);

#endif
