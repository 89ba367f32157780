/* start_up.h - gives the stock interpreter the start that it would have had without luatop. */
#ifndef LUATOP_COLLECTOR_START_UP_H
#define LUATOP_COLLECTOR_START_UP_H

#include <lua.h>

/* Runs LUA_INIT by the interpreter's rules. An error is printed as it would be without luatop. */
void start_up_run_users_init(lua_State *L);

#endif
