#include "collector/c_names.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "vm/definitions.h"
#include "vm/library.h"

/* A larger module is data, and would be walked again for every nameless function. */
enum {
    MOST_FIELDS = 8192
};

bool c_names_init(struct c_names *names)
{
    *names = (struct c_names){ 0 };
    return map_init(&names->by_function);
}

void c_names_free(struct c_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->names[i]);
    free(names->names);
    map_free(&names->by_function);
}

/* Names past the first `settled` come from this search, and may still give way to better ones. */
static void note(struct c_names *names, size_t settled, lua_CFunction function, const char *module,
                 const char *field)
{
    const uint32_t known = map_get(&names->by_function, (uintptr_t)function);
    if (known && known <= settled)
        return;
    char name[VM_NAME_SIZE];
    snprintf(name, sizeof name, "%s%s%s", module, *module && *field ? "." : "", field);
    if (known && !vm_library_name_is_better(name, names->names[known - 1]))
        return;

    char *copy = strdup(name);
    if (copy && known) {
        free(names->names[known - 1]);
        names->names[known - 1] = copy;
    } else if (copy && array_reserve(names->names, names->capacity, names->count + 1) &&
               map_put(&names->by_function, (uintptr_t)function, (uint32_t)names->count + 1)) {
        names->names[names->count++] = copy;
    } else {
        free(copy);
    }
}

/* They compile every module, and have no call site that names them. The list is on top. */
static void search_searchers(struct c_names *names, size_t settled, lua_State *L)
{
    for (int i = 1; i <= MOST_FIELDS && lua_rawgeti(L, -1, i) != LUA_TNIL; i++) {
        char field[32];
        snprintf(field, sizeof field, "searchers[%d]", i);
        if (lua_iscfunction(L, -1))
            note(names, settled, lua_tocfunction(L, -1), LUA_LOADLIBNAME, field);
        lua_pop(L, 1);
    }
}

/* The module's name and value are on top of the stack. */
static void search_module(struct c_names *names, size_t settled, lua_State *L)
{
    const char *module = lua_tostring(L, -2);
    if (lua_iscfunction(L, -1))
        note(names, settled, lua_tocfunction(L, -1), module, "");
    if (!lua_istable(L, -1))
        return;
    if (strcmp(module, LUA_GNAME) == 0)
        module = "";

    const int table = lua_gettop(L);
    lua_pushnil(L);
    for (int seen = 0; seen < MOST_FIELDS && lua_next(L, table); seen++) {
        const char *field = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
        if (lua_iscfunction(L, -1) && *field)
            note(names, settled, lua_tocfunction(L, -1), module, field);
        else if (lua_istable(L, -1) && strcmp(field, "searchers") == 0 &&
                 strcmp(module, LUA_LOADLIBNAME) == 0)
            search_searchers(names, settled, L);
        lua_settop(L, table + 1);
    }
    lua_settop(L, table);
}

void c_names_search(struct c_names *names, lua_State *L)
{
    const size_t settled = names->count;
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) == LUA_TTABLE) {
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
            if (lua_type(L, -2) == LUA_TSTRING)
                search_module(names, settled, L);
    }
    lua_pop(L, 1);
}

const char *c_names_get(const struct c_names *names, lua_CFunction function)
{
    const uint32_t known = map_get(&names->by_function, (uintptr_t)function);
    return known ? names->names[known - 1] : NULL;
}
