/*
 * embed.c - a C program that runs Lua for each frame, and profiles it.
 *
 *     cc embed.c -o embed $(pkg-config --cflags --libs luatop lua5.4)
 *     ./embed [PROFILE]
 *
 * It prints the table and, given a name such as frames.svg, writes that file.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <luatop.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FRAMES = 60
};

static const char game[] = "-- game\n"
                           "local bodies = {}\n"
                           "for i = 1, 500 do bodies[i] = { height = i, speed = 0 } end\n"
                           "local function fall(body)\n"
                           "  body.speed = body.speed + 0.16\n"
                           "  body.height = math.max(body.height - body.speed, 0)\n"
                           "end\n"
                           "function frame()\n"
                           "  local _ <close> = luatop.zone 'physics'\n"
                           "  for i = 1, #bodies do fall(bodies[i]) end\n"
                           "end\n";

/* Pushes luatop[name]. */
static void push_profiler(lua_State *L, const char *name)
{
    lua_getglobal(L, "luatop");
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

static int play(lua_State *L)
{
    const char *path = lua_touserdata(L, 1);
    luaL_openlibs(L);
    luaL_requiref(L, "luatop", luaopen_luatop, 1);
    if (luaL_loadstring(L, game) != LUA_OK)
        return lua_error(L);
    lua_call(L, 0, 0);

    push_profiler(L, "start");
    lua_call(L, 0, 0);
    for (int i = 0; i < FRAMES; i++) {
        lua_getglobal(L, "frame");
        lua_call(L, 0, 0);
    }
    push_profiler(L, "stop");
    lua_call(L, 0, 0);

    push_profiler(L, "report");
    lua_call(L, 0, 1);
    fputs(lua_tostring(L, -1), stdout);
    if (!path)
        return 0;
    push_profiler(L, "write");
    lua_pushstring(L, path);
    lua_call(L, 1, 2);
    return lua_toboolean(L, -2) ? 0 : lua_error(L);
}

int main(int argc, char **argv)
{
    lua_State *L = luaL_newstate();
    if (!L)
        return EXIT_FAILURE;
    lua_pushcfunction(L, play);
    lua_pushlightuserdata(L, argc > 1 ? argv[1] : NULL);
    const int status = lua_pcall(L, 1, 0, 0);
    if (status != LUA_OK)
        fprintf(stderr, "embed: %s\n", lua_tostring(L, -1));
    lua_close(L);
    return status == LUA_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
