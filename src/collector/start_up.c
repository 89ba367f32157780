#include "collector/start_up.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

#include "collector/injection_names.h"

enum {
    OWN_FRAMES = 2, /* luatop_attach, and the chunk that called it */
};

static const char *line_before(const char *text, const char *end)
{
    const char *found = memrchr(text, '\n', (size_t)(end - text));
    return found ? found : text;
}

/* Like the interpreter's message handler, but luatop's frames are cut from the traceback. */
static int describe_error(lua_State *L)
{
    const char *message = lua_tostring(L, 1);
    if (!message && luaL_callmeta(L, 1, "__tostring") && lua_type(L, -1) == LUA_TSTRING)
        return 1;
    if (!message)
        message = lua_pushfstring(L, "(error object is a %s value)", luaL_typename(L, 1));
    luaL_traceback(L, L, message, 1);
    const char *text = lua_tostring(L, -1);
    const char *last = line_before(text, text + strlen(text)), *own = last;
    for (int i = 0; i < OWN_FRAMES; i++)
        own = line_before(text, own);
    lua_pushlstring(L, text, (size_t)(own - text));
    lua_pushstring(L, last);
    lua_concat(L, 2);
    return 1;
}

static int return_upvalue(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    return 1;
}

/* The interpreter adds no traceback to an error that can print itself. */
static void raise_without_traceback(lua_State *L)
{
    lua_newtable(L);
    lua_newtable(L);
    lua_pushvalue(L, -3);
    lua_pushcclosure(L, return_upvalue, 1);
    lua_setfield(L, -2, "__tostring");
    lua_setmetatable(L, -2);
    lua_error(L);
}

void start_up_run_users_init(lua_State *L)
{
    const char *name = getenv(INJECTION_INIT) ? "=" INJECTION_INIT : "=LUA_INIT";
    const char *code = getenv(name + 1);
    if (!code)
        return;
    lua_pushcfunction(L, describe_error);
    const int status =
        code[0] == '@' ? luaL_loadfile(L, code + 1) : luaL_loadbuffer(L, code, strlen(code), name);
    if (status != LUA_OK || lua_pcall(L, 0, 0, -2) != LUA_OK)
        raise_without_traceback(L);
    lua_pop(L, 1);
}
