/* linker.h - finds the files that this process runs, and changes how their symbols are bound. */
#ifndef LUATOP_OS_LINKER_H
#define LUATOP_OS_LINKER_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The absolute path of the program. False on failure. */
bool linker_program_path(char path[PATH_MAX]);

/* Whether a file is a program that runs without the dynamic linker. */
bool linker_is_static(const char *path);

/* Whether the program itself exports a function, and not one of its libraries. */
bool linker_program_defines(const char *name);

/* Whether a library has been loaded since the last call. Not thread-safe. */
bool linker_has_new_libraries(void);

/* How many libraries the process has unloaded. */
uint64_t linker_count_unloads(void);

/* Returns what is to stand in for a function: a wrapper, or the function itself. */
typedef void *linker_wrapper(void *context, void *function);

/*
 * Wraps each shared library's own definition of a function. The dynamic linker still chooses a
 * library for each caller by its usual rules, and the caller then gets that library's wrapper.
 * With `in_program`, the program's definition is wrapped too, for the libraries that call it.
 * Call it before the code of any new library has run on another thread.
 */
void linker_wrap(const char *name, bool in_program, linker_wrapper *wrap, void *context);

enum {
    LINKER_MOST_REPLACEMENTS = 8
};

struct linker_replacement {
    const char *name;
    void (*function)(void);
};

/*
 * Replaces functions of the program or library that holds `address`, for every caller that reaches
 * them through the dynamic linker. Their names must start with the same letter.
 */
void linker_replace(uintptr_t address, const struct linker_replacement *replacements, size_t count);

/*
 * Like dlopen, but the library takes each symbol that starts with `prefix` from `provider`, a
 * handle, whatever else the process has loaded. A weak symbol that `provider` lacks is null. NULL
 * on failure, which dlerror explains. With
 * `as_copy` it is loaded anew, with data of its own.
 */
void *linker_open_bound(const char *path, bool as_copy, const char *prefix, void *provider);

#endif
