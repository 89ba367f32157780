/*
 * preload.c - a library of its own, for LD_PRELOAD: hands each new Lua 5.4 state to the collector.
 *
 * It is loaded into every program that the command starts, so it needs nothing of Lua's until a
 * program asks for a state. Other versions of Lua pass through untouched.
 */
#include <dlfcn.h>
#include <errno.h>
#include <lauxlib.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "collector/injection_names.h"
#include "vm/check.h"

/* luaL_newstate may call lua_newstate, and the state is to be adopted once. */
static _Thread_local unsigned depth;

/* NULL if the library sees no such function, or only the one in this file. */
static void *find_in(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    void *found = dlsym(library, name);
    dlclose(library);
    return found == dlsym(RTLD_DEFAULT, name) ? NULL : found;
}

/*
 * Lua may belong to a plug-in that was loaded privately, where only its caller can see it. After a
 * tail call the caller is not that plug-in, which is then the latest library to see a Lua.
 */
static void *find_original(const char *name, const void *caller)
{
    Dl_info place;
    void *original = dlsym(RTLD_NEXT, name);
    if (!original && dladdr(caller, &place))
        original = find_in(place.dli_fname, name);
    if (original)
        return original;
    struct link_map *library = NULL;
    dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &library);
    for (; library; library = library->l_next) {
        void *found = find_in(library->l_name, name);
        original = found ? found : original;
    }
    return original;
}

/* Whether the library is Lua 5.4, and the one that the collector will be bound to. */
static bool share_lua(const void *function)
{
    Dl_info place;
    void *library =
        dladdr(function, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return false;
    const char *identity = dlsym(library, "lua_ident");
    const bool is_shared = identity && strstr(identity, "Lua 5.4") &&
                           dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) &&
                           dlsym(RTLD_DEFAULT, "lua_ident") == identity;
    dlclose(library);
    return is_shared;
}

static lua_State *adopted(lua_State *L, const void *original)
{
    const int host_errno = errno;
    const char *ring = getenv(INJECTION_RING), *path = getenv(INJECTION_COLLECTOR);
    void *collector =
        L && depth == 0 && ring && path && share_lua(original) ? dlopen(path, RTLD_NOW) : NULL;
    void *adopt = collector ? dlsym(collector, "luatop_adopt") : NULL;
    if (adopt)
        ((void (*)(lua_State *, const char *))(uintptr_t)adopt)(L, ring);
    errno = host_errno;
    return L;
}

lua_State *luaL_newstate(void)
{
    void *original = find_original("luaL_newstate", __builtin_return_address(0));
    if (!original)
        return NULL;
    depth++;
    lua_State *L = ((lua_State * (*)(void))(uintptr_t)original)();
    depth--;
    return adopted(L, original);
}

/* Lua 5.5 takes a third argument, which is passed on; older callers leave it undefined. */
lua_State *new_state(lua_Alloc allocate, void *context, unsigned seed) __asm__("lua_newstate");

lua_State *new_state(lua_Alloc allocate, void *context, unsigned seed)
{
    void *original = find_original("lua_newstate", __builtin_return_address(0));
    if (!original)
        return NULL;
    lua_State *L = ((lua_State * (*)(lua_Alloc, void *, unsigned))(uintptr_t)original)(
        allocate, context, seed);
    return context == VM_PRIVATE_TAG ? L : adopted(L, original);
}
