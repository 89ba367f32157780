/*
 * debug_library.h - wraps debug.sethook and debug.gethook, so that the script sees only its own
 * hook and cannot remove the collector's.
 */
#ifndef LUATOP_COLLECTOR_DEBUG_LIBRARY_H
#define LUATOP_COLLECTOR_DEBUG_LIBRARY_H

#include "vm/api.h"

/* The state need not have a collector yet. */
void debug_library_wrap(lua_State *L);

#endif
