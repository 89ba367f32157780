/* luas.h - runs a test on one version of Lua or another. Without this, $LUA is Lua 5.4. */
#ifndef LUATOP_TESTS_LUAS_H
#define LUATOP_TESTS_LUAS_H

#include <stdbool.h>

/* Oldest first, so that versions can be compared, and can be the index of a loop test. */
enum lua_version {
    LUA_5_1,
    LUA_5_2,
    LUA_5_3,
    LUA_5_4,
    LUA_5_5,
    LUA_VERSIONS,
    LUA_JIT = LUA_VERSIONS, /* no loop over the versions takes it in; it has the C API of 5.1 */
};

/* Such as "5.3"; "jit" for LuaJIT. */
const char *luas_number(enum lua_version version);

/*
 * Makes it the Lua of the running test, or skips the test if it is missing. Commands then have its
 * interpreter in $LUA, and its scripts can require tests/lua's C modules, built for it. luatop does
 * not read $LUA: give it `--lua "$LUA"`. Returns the interpreter.
 *
 * With CI=true a missing version is a failure, except for 5.5, which Debian 12 lacks. A test may
 * use several versions in turn; the earlier ones keep their C modules.
 *
 * LuaJIT is the one on PATH, or the one that is installed under $LUATOP_TEST_LUAJIT.
 */
const char *luas_use(enum lua_version version);

/* Whether luas_use would go on. */
bool luas_has(enum lua_version version);

/* Its luac; the compiler's flags for its headers; the linker's for its shared library. */
const char *luas_compiler(enum lua_version version);
const char *luas_cflags(enum lua_version version);
const char *luas_libs(enum lua_version version);

/* As luas_use, and builds tests/hosts/host.c as ./host, with that shared library. */
void luas_build_host(enum lua_version version);

/* After luas_use: lets its scripts require the module of the build tree, and tests/lua/expect.lua.
 */
void luas_offer_module(enum lua_version version);

/*
 * A long suite is linked once for each version, so that those can run side by side. The program's
 * name says which it tests: test_cases_5_1 is for Lua 5.1, and test_cases for 5.4.
 */
enum lua_version luas_of_suite(void);

#endif
