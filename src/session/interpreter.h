/* interpreter.h - finds the user's Lua 5.4. */
#ifndef LUATOP_SESSION_INTERPRETER_H
#define LUATOP_SESSION_INTERPRETER_H

#include <limits.h>

#include "base/error.h"

/*
 * The name to run: `chosen`, or if that is NULL the first usual name on PATH that is Lua 5.4. Each
 * is checked first, since any other Lua would run the script without the collector. NULL on
 * failure.
 */
const char *interpreter_find(const char *chosen, struct error *error);

/* Whether a file is the stock interpreter of Lua 5.4, not a wrapper or another program. */
bool interpreter_is_stock(const char *path);

/* Whether a command is another version of Lua, or a script for one. If so, `reason` names it. */
bool interpreter_is_other(const char *command, struct error *reason);

/* The file that execvp would run for this name. */
bool interpreter_find_program(const char *name, char path[PATH_MAX]);

/* Describes a failure to execute a program, with the exit status that env would give it. */
bool interpreter_cannot_run(const char *name, int reason, struct error *error);

#endif
