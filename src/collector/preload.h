/* preload.h - how the collector and the library of preload.c call each other, through dlsym. */
#ifndef LUATOP_COLLECTOR_PRELOAD_H
#define LUATOP_COLLECTOR_PRELOAD_H

#include "vm/api.h"

/*
 * Starts to profile a new state. `address` is that of luatop's channel. `lua` is a handle for the
 * library that made the state, or NULL if that is the Lua which the dynamic linker finds by itself.
 */
typedef void preload_adopter(lua_State *L, const char *address, void *lua);

/* Has `adopt` called for each later state of the Lua that holds `lua_code`, wherever that is. */
typedef void preload_server(const char *address, preload_adopter *adopt, const void *lua_code);

preload_adopter luatop_adopt;            /* in the collector */
preload_server luatop_serve_interpreter; /* in the other library */

#endif
