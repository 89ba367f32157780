/*
 * api.h - stands for the functions and macros of Lua's C API that differ among versions. All but
 * the inline ones need vm_check to have identified the version.
 */
#ifndef LUATOP_VM_API_H
#define LUATOP_VM_API_H

#include "vm/common_api.h"

static inline void api_pop(lua_State *L, int count)
{
    lua_settop(L, -count - 1);
}

static inline void api_push_function(lua_State *L, lua_CFunction function)
{
    lua_pushcclosure(L, function, 0);
}

static inline const char *api_to_string(lua_State *L, int index)
{
    return lua_tolstring(L, index, NULL);
}

/* Pseudo-indexes. */
int api_registry(void);
int api_upvalue(int number);

/* These push a value, and return its type. */
int api_get_field(lua_State *L, int index, const char *key);
int api_get_item(lua_State *L, int index, int64_t key);
int api_get_registered(lua_State *L, const void *key);
int api_get_library(lua_State *L, const char *name); /* from package.loaded; it pushes two values */
int api_get_global(lua_State *L, const char *name);  /* without a metamethod; likewise */

/* Pops a value into the registry. */
void api_register(lua_State *L, const void *key);

/*
 * In the registry those keys have a mark in bits that no address uses, by which a heap walk knows
 * them, whichever of luatop's libraries made them. LuaJIT has no room for it.
 */
#define API_OWN_KEY_MARK (UINT64_C(0x6C75) << 48)

static inline bool api_is_own_key(uint64_t light_userdata)
{
    return (light_userdata ^ API_OWN_KEY_MARK) >> 48 == 0;
}

/* Pushes a userdata without user values. */
void *api_new_userdata(lua_State *L, size_t size);

/* Gives the value on top of the stack a new metatable, whose one field is a C function. */
void api_set_metamethod(lua_State *L, const char *event, lua_CFunction handler);

int api_pcall(lua_State *L, int arguments, int results, int handler);

/* Calls a function with `context` as its argument, and leaves the stack as it was. False on error.
 */
bool api_protect(lua_State *L, lua_CFunction function, void *context);

/* Pushes the function of a chunk of source text, or an error. */
bool api_compile(lua_State *L, const char *text, size_t size);

/* In a state of luatop's own: pushes the coroutine library. It may leave more beneath that. */
void api_open_coroutines(lua_State *L);

#endif
