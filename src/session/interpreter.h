/* interpreter.h - finds the Lua that is to run the user's script. */
#ifndef LUATOP_SESSION_INTERPRETER_H
#define LUATOP_SESSION_INTERPRETER_H

#include <limits.h>

#include "base/error.h"

enum interpreter_kind {
    INTERPRETER_NONE,
    INTERPRETER_PUC,
    INTERPRETER_LUAJIT,
};

/*
 * Sets the name to run: `chosen`; if that is NULL, the Lua that the script's #! line names; else
 * Lua 5.4 on PATH; else any other there. It is checked to be one of Lua 5.1 to 5.5 or LuaJIT
 * 2.1 first, since another program would run the script unprofiled. INTERPRETER_NONE on failure.
 */
enum interpreter_kind interpreter_find(const char *chosen, const char *script, char name[PATH_MAX],
                                       struct error *error);

/* Which of those a file is the stock interpreter of. A wrapper is none. */
enum interpreter_kind interpreter_stock_kind(const char *path);

static inline bool interpreter_is_stock(const char *path)
{
    return interpreter_stock_kind(path) != INTERPRETER_NONE;
}

/* The file that execvp would run for this name. */
bool interpreter_find_program(const char *name, char path[PATH_MAX]);

/* Describes a failure to execute a program, with the exit status that env would give it. */
bool interpreter_cannot_run(const char *name, int reason, struct error *error);

#endif
