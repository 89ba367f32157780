/* Linked into a C module that is compiled for Lua 5.1, so that LuaJIT can load it too. */
#include <lua.h>

/* Only Lua 5.1's header declares it. */
void lua_setlevel(lua_State *from, lua_State *to);

/* LuaJIT has no limit on nested C calls to pass on. */
void lua_setlevel(lua_State *from, lua_State *to)
{
    (void)from, (void)to;
}
