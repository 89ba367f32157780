/*
 * other_lua FILE - stands for a Lua whose global state has another layout. It makes the file
 * `ready`, and is busy within a Lua call until FILE exists.
 */
#include <fcntl.h>
#include <lauxlib.h>
#include <unistd.h>

#include "vm/versions/lua_5_4.h"

/* Nothing looks a metamethod up meanwhile. */
static int work_with_moved_names(lua_State *L)
{
    const char *file = lua_touserdata(L, 1);
    char **names =
        (char **)(vm_word(L, vm_lua_5_4.thread.global) + vm_lua_5_4.global.metamethod_names);
    memcpy(names, (char *[]){ NULL, NULL, names[0], names[1] }, 4 * sizeof *names);
    close(creat("ready", S_IRUSR));
    while (access(file, F_OK) != 0)
        continue;
    _exit(0);
}

int main(int argc, char **argv)
{
    lua_State *L = luaL_newstate();
    lua_pushcfunction(L, work_with_moved_names);
    lua_pushlightuserdata(L, argv[argc - 1]);
    return lua_pcall(L, 1, 0, 0);
}
