#include "vm/api.h"

#include "vm/facts.h"

/* A weak reference lets luatop's libraries load into a Lua that lacks the function. */
#define IN_SOME_VERSIONS __attribute__((weak))

IN_SOME_VERSIONS void *lua_newuserdata(lua_State *L, size_t size);
IN_SOME_VERSIONS void *lua_newuserdatauv(lua_State *L, size_t size, int user_values);
IN_SOME_VERSIONS int lua_pcall(lua_State *L, int arguments, int results, int handler);
IN_SOME_VERSIONS int lua_pcallk(lua_State *L, int arguments, int results, int handler,
                                intptr_t context, const void *continuation);
IN_SOME_VERSIONS int lua_cpcall(lua_State *L, lua_CFunction function, void *context);
IN_SOME_VERSIONS int luaopen_base(lua_State *L);
IN_SOME_VERSIONS int luaopen_coroutine(lua_State *L);

typedef const char *chunk_reader(lua_State *L, void *context, size_t *size);

int lua_load(lua_State *L, chunk_reader *read, void *context, const char *name, const char *mode);

enum {
    GLOBALS_IN_REGISTRY = 2
};

/* LuaJIT has the API of 5.1. */
static bool is_5_1(void)
{
    return vm_facts.layout.version == VM_LUA_5_1 || vm_is_luajit(&vm_facts.layout);
}

int api_registry(void)
{
    return vm_facts.layout.registry_index;
}

int api_upvalue(int number)
{
    return vm_facts.layout.upvalue_index - number;
}

int api_get_field(lua_State *L, int index, const char *key)
{
    lua_getfield(L, index, key);
    return lua_type(L, -1);
}

int api_get_item(lua_State *L, int index, int64_t key)
{
    lua_rawgeti(L, index, key);
    return lua_type(L, -1);
}

static void push_own_key(lua_State *L, const void *key)
{
    const uintptr_t mark = vm_is_luajit(&vm_facts.layout) ? 0 : API_OWN_KEY_MARK;
    lua_pushlightuserdata(L, (const void *)((uintptr_t)key | mark));
}

int api_get_registered(lua_State *L, const void *key)
{
    push_own_key(L, key);
    lua_rawget(L, api_registry());
    return lua_type(L, -1);
}

int api_get_library(lua_State *L, const char *name)
{
    if (api_get_field(L, api_registry(), "_LOADED") == LUA_TTABLE)
        return api_get_field(L, -1, name);
    lua_pushnil(L);
    return LUA_TNIL;
}

int api_get_global(lua_State *L, const char *name)
{
    if (is_5_1())
        lua_pushvalue(L, api_upvalue(0));
    else
        lua_rawgeti(L, api_registry(), GLOBALS_IN_REGISTRY);
    lua_pushstring(L, name);
    lua_rawget(L, -2);
    return lua_type(L, -1);
}

void api_register(lua_State *L, const void *key)
{
    push_own_key(L, key);
    lua_pushvalue(L, -2);
    lua_rawset(L, api_registry());
    api_pop(L, 1);
}

void *api_new_userdata(lua_State *L, size_t size)
{
    return is_5_1() || vm_facts.layout.version < VM_LUA_5_4 ? lua_newuserdata(L, size)
                                                            : lua_newuserdatauv(L, size, 0);
}

void api_set_metamethod(lua_State *L, const char *event, lua_CFunction handler)
{
    lua_createtable(L, 0, 1);
    api_push_function(L, handler);
    lua_setfield(L, -2, event);
    lua_setmetatable(L, -2);
}

int api_pcall(lua_State *L, int arguments, int results, int handler)
{
    return is_5_1() ? lua_pcall(L, arguments, results, handler)
                    : lua_pcallk(L, arguments, results, handler, 0, NULL);
}

/* In 5.1, pushing a function allocates, and so may itself raise an error. */
bool api_protect(lua_State *L, lua_CFunction function, void *context)
{
    if (!is_5_1()) {
        api_push_function(L, function);
        lua_pushlightuserdata(L, context);
    }
    if ((is_5_1() ? lua_cpcall(L, function, context) : api_pcall(L, 1, 0, 0)) == LUA_OK)
        return true;
    api_pop(L, 1);
    return false;
}

struct unread_text {
    const char *start;
    size_t size;
};

static const char *read_text(lua_State *L, void *context, size_t *size)
{
    (void)L;
    struct unread_text *text = context;
    *size = text->size;
    text->size = 0;
    return text->start;
}

/* 5.1 has no mode that refuses compiled code, so that is given as a text that does not compile. */
bool api_compile(lua_State *L, const char *text, size_t size)
{
    const bool is_compiled = size > 0 && *text == '\033';
    struct unread_text unread = { is_compiled ? "?" : text, is_compiled ? 1 : size };
    return lua_load(L, read_text, &unread, "=", "t") == LUA_OK;
}

/* 5.1's base library includes it, and leaves it on top. */
void api_open_coroutines(lua_State *L)
{
    const lua_CFunction open = is_5_1() ? luaopen_base : luaopen_coroutine;
    if (open)
        open(L);
    else
        luaL_error(L, "no coroutine library");
}
