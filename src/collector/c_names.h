/* c_names.h - names C functions after their place in package.loaded. */
#ifndef LUATOP_COLLECTOR_C_NAMES_H
#define LUATOP_COLLECTOR_C_NAMES_H

#include <lua.h>

#include "base/map.h"

struct c_names {
    struct map by_function; /* to an index into `names`, plus 1 */
    char **names;
    size_t count, capacity;
};

bool c_names_init(struct c_names *names);
void c_names_free(struct c_names *names);

/*
 * Notes every C function that the loaded modules now hold. A function keeps the name of the first
 * search that found it, so a later alias does not rename it. This allocates nothing in Lua's heap,
 * runs no metamethod, and needs 6 free slots on the stack.
 */
void c_names_search(struct c_names *names, lua_State *L);

/* NULL for a function that no search has found. */
const char *c_names_get(const struct c_names *names, lua_CFunction function);

#endif
