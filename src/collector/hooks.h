/*
 * hooks.h - shares each thread's one hook with the script.
 *
 * A hook of the script's, or of its host's, is a guest: the collector's hook does its own work and
 * then passes on the events that the guest asked for. debug.sethook and debug.gethook are wrapped,
 * so that the script sees only its guest.
 */
#ifndef LUATOP_COLLECTOR_HOOKS_H
#define LUATOP_COLLECTOR_HOOKS_H

#include "collector/collector.h"

/* These two are async-signal-safe. */

/* Puts the hook on a thread so that there is an event soon, even in a loop without calls. */
void hooks_arm_to_wake(struct collector *collector, lua_State *L);

/* Leaves the thread with its guest alone. */
void hooks_disarm(lua_State *L);

/* Arms every thread of the state. */
void hooks_arm_all(struct collector *collector);

/* Tells the reader if a thread that should have the hook has lost it. `L` may be NULL. */
void hooks_check(const struct collector *collector, lua_State *L);

/* The same for every thread that has run. */
void hooks_check_all(const struct collector *collector);

/* The addresses of all the collector's hook functions. */
void hooks_list(uint64_t addresses[RING_HOOKS]);

void hooks_wrap_debug_library(lua_State *L);

#endif
