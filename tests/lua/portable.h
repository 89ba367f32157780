/* portable.h - the parts of Lua 5.4's API that the tests' C code uses, on every version. */
#ifndef LUATOP_TESTS_PORTABLE_H
#define LUATOP_TESTS_PORTABLE_H

#include <lauxlib.h>
#include <lualib.h>

#if LUA_VERSION_NUM == 501
#define LUA_OK 0
#define luaL_newlib(L, functions) (lua_newtable(L), luaL_register(L, NULL, functions))
#define luaL_setfuncs(L, functions, upvalues) luaL_openlib(L, NULL, functions, upvalues)
#endif

/* Resumes a thread without arguments, and drops what it yields or returns. */
static inline int portable_resume(lua_State *thread, lua_State *from)
{
#if LUA_VERSION_NUM >= 504
    int results = 0;
    const int status = lua_resume(thread, from, 0, &results);
#elif LUA_VERSION_NUM >= 502
    const int status = lua_resume(thread, from, 0), results = lua_gettop(thread);
#else
    lua_setlevel(from, thread);
    const int status = lua_resume(thread, 0), results = lua_gettop(thread);
#endif
    if (status <= LUA_YIELD)
        lua_pop(thread, results);
    return status;
}

static inline lua_State *portable_new_state(lua_Alloc allocate, void *context)
{
#if LUA_VERSION_NUM >= 505
    return lua_newstate(allocate, context, 0);
#else
    return lua_newstate(allocate, context);
#endif
}

#endif
