/* shebang.h - finds the Lua that a script's #! line names, or that has compiled it. */
#ifndef LUATOP_SESSION_SHEBANG_H
#define LUATOP_SESSION_SHEBANG_H

#include <limits.h>
#include <stdbool.h>

/* Debian's launcher, which reads from the script's comments which Lua to run. */
#define SHEBANG_ANY_LUA "lua-any"

#define SHEBANG_LUAJIT "luajit"

/*
 * Copies the word that names a Lua or a LuaJIT: a path, or a name that env would look up. False if
 * there is none. Only a regular file is read, since what is read from a pipe is lost to the script.
 */
bool shebang_find_lua(const char *script, char lua[PATH_MAX]);

/* The N of a name such as lua5.N, lua5N or lua-5.N; 0 for any other. */
int shebang_version_in_name(const char *lua);

#endif
