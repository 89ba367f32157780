#include "collector/debug_library.h"

#include "collector/hooks.h"
#include "collector/threads.h"

/* The originals are called as plain C functions, so that the script sees no extra frame. */
static _Atomic(lua_CFunction) stock_sethook, stock_gethook;

static lua_State *target_thread(lua_State *L)
{
    return lua_type(L, 1) == LUA_TTHREAD ? lua_tothread(L, 1) : L;
}

static int sethook(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (!collector)
        return atomic_load(&stock_sethook)(L);
    lua_State *target = target_thread(L);
    void *running = stacks_hide_thread(&collector->stacks);
    const int results = atomic_load(&stock_sethook)(L);
    map_remove(&collector->chained_counts, (uintptr_t)target);
    threads_note_unarmed(collector, target);
    hooks_rearm(collector, target);
    stacks_show_thread(&collector->stacks, running);
    return results;
}

/* The fields are swapped directly, because lua_sethook would restart the chained hook's count. */
static int gethook(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (!collector)
        return atomic_load(&stock_gethook)(L);
    lua_State *target = target_thread(L);
    volatile lua_Hook *hook = vm_hook(target);
    const lua_Hook own_hook = *hook;
    const uint8_t own_mask = *vm_hook_mask(target);
    const int own_count = vm_hook_counts(target)->period;
    const struct hook_setting chained = hooks_chained(target);
    if (chained.hook == own_hook)
        return atomic_load(&stock_gethook)(L);

    void *running = stacks_hide_thread(&collector->stacks);
    *hook = chained.hook;
    *vm_hook_mask(target) = (uint8_t)chained.mask;
    vm_hook_counts(target)->period = chained.count;
    const int results = atomic_load(&stock_gethook)(L);
    if (*hook == chained.hook) {
        *hook = own_hook;
        *vm_hook_mask(target) = own_mask;
        vm_hook_counts(target)->period = own_count;
    }
    stacks_show_thread(&collector->stacks, running);
    return results;
}

/* Only the library's own function is wrapped, which is the same in every state. */
static void wrap(lua_State *L, const char *name, lua_CFunction wrapper,
                 _Atomic(lua_CFunction) *stock)
{
    const int library = lua_gettop(L);
    lua_pushstring(L, name);
    lua_rawget(L, library);
    lua_CFunction found = lua_tocfunction(L, -1), expected = NULL;
    const bool is_plain = found && found != wrapper && !lua_getupvalue(L, -1, 1);
    lua_settop(L, library);
    if (is_plain &&
        (atomic_compare_exchange_strong(stock, &expected, found) || expected == found)) {
        api_push_function(L, wrapper);
        lua_setfield(L, -2, name);
    }
}

void debug_library_wrap(lua_State *L)
{
    const int top = lua_gettop(L);
    if (api_get_library(L, "debug") == LUA_TTABLE) {
        wrap(L, "sethook", sethook, &stock_sethook);
        wrap(L, "gethook", gethook, &stock_gethook);
    }
    lua_settop(L, top);
}
