/* hosts.h - words for command lines that run Lua in a C program, or with the module. */
#ifndef LUATOP_TESTS_HOSTS_H
#define LUATOP_TESTS_HOSTS_H

/* tests/hosts/host.c, on the shared Lua library and with a Lua of its own. */
#define HOST "'" BUILD_DIR "/tests/hosts/host'"
#define STATIC_HOST "'" BUILD_DIR "/tests/hosts/static_host'"

/* Starts a command line that builds a program; see the suites in tests/hosts. */
#define COMPILE "cc -O2 -D_GNU_SOURCE "
#define HOSTS "\"$SOURCE\"/tests/hosts/"

/* Lets the commands after it require the module and tests/lua/expect.lua. */
#define WITH_MODULE                                                               \
    "export LUA_PATH_5_4=\"$SOURCE/tests/lua/?.lua;;\" LUA_CPATH_5_4='" BUILD_DIR \
    "/?.so;'\"$LUA_CPATH_5_4\"; "

/* Steps for a host: f is called 100 times, g 7 times. */
#define CALL_F "'local function f() return {} end for _ = 1, 100 do f() end'"
#define CALL_G "'local function g() end for _ = 1, 7 do g() end'"

#endif
