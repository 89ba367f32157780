/* A C library with the kinds of functions that have to be named. Each calls its argument. */
#include "portable.h"

/* The results differ, so that the compiler keeps the functions apart. */
static int call_argument(lua_State *L, int result)
{
    lua_call(L, 0, 0);
    lua_pushinteger(L, result);
    return 1;
}

static int method(lua_State *L)
{
    return call_argument(L, 1);
}

static int add(lua_State *L)
{
    return call_argument(L, 2);
}

static int next_row(lua_State *L)
{
    return call_argument(L, 3);
}

static int guarded(lua_State *L)
{
    return call_argument(L, 4);
}

static int trampoline(lua_State *L)
{
    return call_argument(L, 5);
}

int binding_exported(lua_State *L);

int binding_exported(lua_State *L)
{
    return call_argument(L, 6);
}

static int wrapped(lua_State *L)
{
    return call_argument(L, 7);
}

static int wrapper(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, 1, 1);
    return 1;
}

static int rows(lua_State *L)
{
    lua_pushcfunction(L, next_row);
    return 1;
}

__attribute__((noinline)) static void push_guarded(lua_State *L)
{
    lua_pushcclosure(L, guarded, 1);
}

static int guard(lua_State *L)
{
    lua_pushnil(L);
    push_guarded(L);
    return 1;
}

int luaopen_binding(lua_State *L);

int luaopen_binding(lua_State *L)
{
    static const luaL_Reg functions[] = { { "rows", rows }, { "guard", guard }, { 0 } };
    static const luaL_Reg generated[] = { { "left", trampoline }, { "right", trampoline }, { 0 } };
    static const luaL_Reg wrappers[] = { { "protect", wrapper }, { 0 } };
    static const luaL_Reg metamethods[] = { { "__add", add }, { "__call", method }, { 0 } };
    static const luaL_Reg methods[] = { { "visit", method }, { 0 } };
    luaL_newlib(L, functions);
    lua_pushlightuserdata(L, NULL);
    luaL_setfuncs(L, generated, 1);
    lua_pushcfunction(L, wrapped);
    luaL_setfuncs(L, wrappers, 1);

    lua_newuserdata(L, 0);
    luaL_newmetatable(L, "shape{round}");
    luaL_setfuncs(L, metamethods, 0);
    luaL_newlib(L, methods);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    lua_setfield(L, -2, "object");
    return 1;
}
