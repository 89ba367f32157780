/* empty_hook.c - a Lua module whose hook does nothing: the least that any tracer can cost. */
#include <lauxlib.h>

static void do_nothing(lua_State *L, lua_Debug *event)
{
    (void)L, (void)event;
}

/* empty_hook(mask) */
int empty_hook(lua_State *L);

int empty_hook(lua_State *L)
{
    lua_sethook(L, do_nothing, (int)luaL_checkinteger(L, 1), 1);
    return 0;
}
