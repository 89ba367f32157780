/*
 * interpreter SCRIPT - starts as the stock interpreter does, for builds that luatop cannot enter.
 *
 * With -DNO_LOADLIB it has no package.loadlib.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

static int add_traceback(lua_State *L)
{
    if (!lua_isstring(L, 1) && luaL_callmeta(L, 1, "__tostring"))
        return 1;
    luaL_traceback(L, L, lua_tostring(L, 1), 1);
    return 1;
}

static void run_loaded(lua_State *L, int status)
{
    if (status == LUA_OK && lua_pcall(L, 0, 0, -2) == LUA_OK)
        return;
    fprintf(stderr, "interpreter: %s\n", lua_tostring(L, -1));
    exit(EXIT_FAILURE);
}

static int run(lua_State *L)
{
    luaL_openlibs(L);
#ifdef NO_LOADLIB
    (void)luaL_dostring(L, "package.loadlib = nil");
#endif
    lua_pushcfunction(L, add_traceback);
    const char *name = getenv("LUA_INIT_5_4") ? "=LUA_INIT_5_4" : "=LUA_INIT";
    const char *init = getenv(name + 1);
    if (init)
        run_loaded(L, *init == '@' ? luaL_loadfile(L, init + 1)
                                   : luaL_loadbuffer(L, init, strlen(init), name));
    run_loaded(L, luaL_loadfile(L, lua_tostring(L, 1)));
    return 0;
}

int main(int argc, char **argv)
{
    lua_State *L = luaL_newstate();
    lua_pushcfunction(L, run);
    lua_pushstring(L, argv[argc - 1]);
    lua_call(L, 1, 0);
    lua_close(L);
    return EXIT_SUCCESS;
}
