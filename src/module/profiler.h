/*
 * profiler.h - the profile behind `require "luatop"`, one per Lua state.
 *
 * Under the command it is the live one. Anywhere else the module sets up a ring, a collector and a
 * reader thread of its own, at the first start.
 */
#ifndef LUATOP_MODULE_PROFILER_H
#define LUATOP_MODULE_PROFILER_H

#include "base/error.h"
#include "collector/lifecycle.h"
#include "trace/reader_thread.h"

/* The pointers are NULL until the first start, and stay NULL under the command. */
struct profiler {
    struct reader_thread *reader_thread;
    struct ring *ring; /* the reader thread's */
    struct collector_group *group;
    struct collector *collector;
    pid_t pid; /* in a forked child there is no reader thread */
    char command[SNAPSHOT_FILE_SIZE];
};

/* Whether the module can work in this state. Call nothing else here unless it returns true. */
bool profiler_check(lua_State *L, struct error *error);

/*
 * Makes sure that the state has a collector. If the module's own collector reports other extras
 * than these, a new collector replaces it and adds to the same profile. After a fork, the profile
 * begins empty.
 */
bool profiler_prepare(struct profiler *profiler, lua_State *L, unsigned extras,
                      struct error *error);

/*
 * Valid until the profiler is next prepared or closed. NULL on failure. With `with_holders`, it has
 * this state's holders as they are now, if allocations are tracked.
 */
struct snapshot *profiler_snapshot(struct profiler *profiler, lua_State *L, bool with_holders,
                                   struct error *error);

void profiler_close(struct profiler *profiler);

#endif
