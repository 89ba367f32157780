/*
 * common_api.h - the part of Lua's C API that luatop uses and that every version has.
 *
 * No header of Lua's is included, since each describes only its own version. These have the same
 * signatures in all, but for results that are not used and arguments that older versions ignore.
 */
#ifndef LUATOP_VM_COMMON_API_H
#define LUATOP_VM_COMMON_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct lua_State lua_State;

/* The rest of it differs among versions and builds. */
typedef struct lua_Debug {
    int event;
} lua_Debug;

typedef int (*lua_CFunction)(lua_State *L);
typedef void (*lua_Hook)(lua_State *L, lua_Debug *event);
typedef void *(*lua_Alloc)(void *context, void *block, size_t old_size, size_t size);

enum {
    LUA_OK,
    LUA_YIELD,
    LUA_ERRRUN,
    LUA_MULTRET = -1,
};

enum {
    LUA_TNIL = 0,
    LUA_TBOOLEAN = 1,
    LUA_TNUMBER = 3,
    LUA_TSTRING,
    LUA_TTABLE,
    LUA_TFUNCTION,
    LUA_TUSERDATA,
    LUA_TTHREAD,
};

enum {
    LUA_HOOKCALL,
    LUA_HOOKRET,
    LUA_HOOKLINE,
    LUA_HOOKCOUNT,
    LUA_HOOKTAILCALL, /* but see vm_event */
    LUA_MASKCALL = 1 << LUA_HOOKCALL,
    LUA_MASKRET = 1 << LUA_HOOKRET,
    LUA_MASKLINE = 1 << LUA_HOOKLINE,
    LUA_MASKCOUNT = 1 << LUA_HOOKCOUNT,
};

lua_State *lua_newstate(lua_Alloc allocate, void *context, unsigned seed);
void lua_close(lua_State *L);
lua_State *lua_newthread(lua_State *L);
int lua_gc(lua_State *L, int what, ...);
int lua_error(lua_State *L);

int lua_gettop(lua_State *L);
void lua_settop(lua_State *L, int index);
void lua_pushvalue(lua_State *L, int index);
void lua_xmove(lua_State *from, lua_State *to, int count);

int lua_type(lua_State *L, int index);
const char *lua_typename(lua_State *L, int type);
int lua_toboolean(lua_State *L, int index);
const char *lua_tolstring(lua_State *L, int index, size_t *length);
lua_CFunction lua_tocfunction(lua_State *L, int index);
void *lua_touserdata(lua_State *L, int index);
lua_State *lua_tothread(lua_State *L, int index);
const void *lua_topointer(lua_State *L, int index);

void lua_pushnil(lua_State *L);
void lua_pushboolean(lua_State *L, int value);
void lua_pushinteger(lua_State *L, int64_t value);
void lua_pushstring(lua_State *L, const char *text);
void lua_pushlstring(lua_State *L, const char *text, size_t length);
const char *lua_pushfstring(lua_State *L, const char *format, ...);
void lua_pushcclosure(lua_State *L, lua_CFunction function, int upvalues);
void lua_pushlightuserdata(lua_State *L, const void *pointer);
void lua_concat(lua_State *L, int count);

void lua_createtable(lua_State *L, int items, int fields);
void lua_getfield(lua_State *L, int index, const char *key);
void lua_setfield(lua_State *L, int index, const char *key);
void lua_rawget(lua_State *L, int index);
void lua_rawset(lua_State *L, int index);
void lua_rawgeti(lua_State *L, int index, int64_t key);
void lua_rawseti(lua_State *L, int index, int64_t key);
int lua_next(lua_State *L, int index);
int lua_getmetatable(lua_State *L, int index);
int lua_setmetatable(lua_State *L, int index);
const char *lua_getupvalue(lua_State *L, int index, int number);

int luaL_loadstring(lua_State *L, const char *code);
void luaL_where(lua_State *L, int level);
int luaL_error(lua_State *L, const char *format, ...);
int luaL_argerror(lua_State *L, int index, const char *message);
void luaL_checktype(lua_State *L, int index, int type);
int64_t luaL_checkinteger(lua_State *L, int index);
double luaL_checknumber(lua_State *L, int index);
const char *luaL_checklstring(lua_State *L, int index, size_t *length);
const char *luaL_optlstring(lua_State *L, int index, const char *absent, size_t *length);

#endif
