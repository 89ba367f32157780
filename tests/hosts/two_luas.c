/*
 * two_luas SCOPE PLUGIN... - loads every plug-in, and then lets each run s.lua, and the program
 * too.
 *
 * This file is also the plug-in. SCOPE is local, global or deep. With -DNO_LUA the program has no
 * Lua of its own.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef NO_LUA
#include <lauxlib.h>
#include <lualib.h>

void *new_state(void);
void run_script(void *L);

/* Optimised, this is a tail call: Lua seems to be called by the program. */
void *new_state(void)
{
    return luaL_newstate();
}

void run_script(void *L)
{
    luaL_openlibs(L);
    if (luaL_dofile(L, "s.lua"))
        puts(lua_tostring(L, -1));
    lua_close(L);
}
#endif

#ifndef RTLD_DEEPBIND
#define RTLD_DEEPBIND 0
#endif

int main(int argc, char **argv)
{
    const int scope = strcmp(argv[1], "global") == 0 ? RTLD_GLOBAL
                      : strcmp(argv[1], "deep") == 0 ? RTLD_DEEPBIND
                                                     : RTLD_LOCAL;
    for (int i = 2; i < argc; i++)
        if (!dlopen(argv[i], RTLD_LAZY | scope))
            return EXIT_FAILURE;
    for (int i = 2; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_LAZY | RTLD_NOLOAD);
        void *L = ((void *(*)(void))(uintptr_t)dlsym(plugin, "new_state"))();
        ((void (*)(void *))(uintptr_t)dlsym(plugin, "run_script"))(L);
    }
#ifndef NO_LUA
    run_script(new_state());
#endif
    printf("visible to all: %d %d\n", dlsym(RTLD_DEFAULT, "luaL_newstate") != NULL,
           dlsym(RTLD_DEFAULT, "lua_toclose") != NULL);
    return EXIT_SUCCESS;
}
