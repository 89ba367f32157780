/* plugin.c - a library that brings Lua into a program that has none; see loader.c. */
#include <lauxlib.h>

lua_State *plugin_open(void);
int plugin_run(lua_State *L, const char *code);

/* Optimised, this is a tail call: Lua seems to be called by the program. */
lua_State *plugin_open(void)
{
    return luaL_newstate();
}

int plugin_run(lua_State *L, const char *code)
{
    const int failed = luaL_dostring(L, code);
    lua_close(L);
    return failed;
}
