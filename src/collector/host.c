#include "collector/host.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "collector/debug_library.h"
#include "collector/environment.h"
#include "collector/final_walk.h"
#include "collector/injection_names.h"
#include "collector/interrupt.h"

static bool runs_start_up_code(const struct vm_frame *frame)
{
    struct vm_proto proto;
    char start[sizeof "=" INJECTION_INIT];
    if (!vm_read_proto(vm_own(), vm_frame_proto(vm_record(frame)), &proto))
        return false;
    vm_read_string(vm_own(), proto.source, start, sizeof start);
    return strcmp(start, "=" INJECTION_INIT) == 0;
}

/*
 * With start-up code, an interpreter that is linked to the shared library is about to attach by
 * itself. LuaJIT's has attached, and its chunk has made a tail call of the user's.
 */
bool host_is_starting(const struct collector *collector, const struct vm_frame *frame)
{
    return (collector->standalone ? vm_caller(frame) == collector->floor
                                  : vm_runs_lua(vm_record(frame))) &&
           !runs_start_up_code(frame);
}

static lua_CFunction stock_getenv; /* NULL unless the environment is hidden */

static int get_variable(lua_State *L)
{
    char *value = environment_users_value(luaL_checklstring(L, 1, NULL));
    lua_pushstring(L, value);
    free(value);
    return 1;
}

/* The first os.getenv that is seen counts as Lua's own. Any other is left alone. */
void host_hide_environment(lua_State *L)
{
    const int top = lua_gettop(L);
    if (api_get_library(L, "os") == LUA_TTABLE && api_get_field(L, -1, "getenv") == LUA_TFUNCTION) {
        if (!stock_getenv)
            stock_getenv = lua_tocfunction(L, -1);
        if (stock_getenv && lua_tocfunction(L, -1) == stock_getenv) {
            api_push_function(L, get_variable);
            lua_setfield(L, -3, "getenv");
        }
    }
    lua_settop(L, top);
}

static void *(*_Atomic open_module)(void);

/* The module is large, so it is loaded only for a script that asks for it. */
static int load_module(lua_State *L)
{
    /* gcc would call through the pointer with a plain load. */
    void *module = atomic_load(&open_module)();
    void *open = module ? dlsym(module, "luaopen_luatop") : NULL;
    if (!open)
        return luaL_error(L, "luatop: %s", dlerror());
    return ((lua_CFunction)(uintptr_t)open)(L);
}

/* The loader goes into an __index table, so that package.preload gains no visible key. */
void host_prepare_libraries(struct collector *collector, lua_State *L)
{
    const int top = lua_gettop(L);
    open_module = collector->group->open_module;
    interrupt_watch(collector);
    debug_library_wrap(L);
    final_walk_prepare(collector, L);
    if (stock_getenv)
        host_hide_environment(L);
    functions_note_libraries(&collector->group->table, L);
    functions_hide(&collector->group->table, load_module);
    if (api_get_library(L, "package") == LUA_TTABLE &&
        api_get_field(L, -1, "preload") == LUA_TTABLE && !lua_getmetatable(L, -1)) {
        lua_createtable(L, 0, 1);
        lua_createtable(L, 0, 1);
        api_push_function(L, load_module);
        lua_setfield(L, -2, "luatop");
        lua_setfield(L, -2, "__index");
        lua_setmetatable(L, -2);
    }
    lua_settop(L, top);
}
