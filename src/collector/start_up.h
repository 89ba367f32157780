/* start_up.h - gives the stock interpreter the start that it would have had without luatop. */
#ifndef LUATOP_COLLECTOR_START_UP_H
#define LUATOP_COLLECTOR_START_UP_H

#include <lua.h>

/* `users_init` is what LUA_INIT_5_4 held before luatop set it, or NULL. */
void start_up_restore_environment(const char *users_init);

/* Runs LUA_INIT by the interpreter's rules. An error comes out as that would print it. */
void start_up_run_users_init(lua_State *L);

#endif
