#include "collector/cycles.h"

#include "collector/allocations.h"

enum {
    SENTINELS = 8,
    FINALIZER = SENTINELS + 1,
};

/*
 * Its address is the registry's key for a table that holds the sentinels, then their finalizer, and
 * is their metatable.
 */
static const char key;

static void count(struct collector *collector, unsigned cycles)
{
    collector->counted_white = vm_white(collector->global);
    if (collector->state == COLLECTOR_COLLECTING)
        collector->gc_cycles += cycles;
    if (!collector_is_current(collector))
        return;
    struct ring *ring = collector->ring;
    atomic_store_explicit(&ring->status.gc_cycles, collector->gc_cycles, memory_order_relaxed);
    atomic_store_explicit(&ring->counted_white, collector->counted_white, memory_order_relaxed);
    /* A steady program comes back to the same vm_gc_step with every second cycle. */
    collector_stream(collector)->gc_step = 0;
}

/* A cycle drops the sentinel while that has no finalizer. The change allocates nothing. */
static void suspend_while_deep(struct collector *collector, lua_State *L)
{
    if (vm_may_fail_to_finalize(L) == collector->sentinel_is_suspended)
        return;
    collector->sentinel_is_suspended = !collector->sentinel_is_suspended;
    if (api_get_registered(L, &key) == LUA_TTABLE) {
        if (collector->sentinel_is_suspended)
            lua_pushnil(L);
        else
            api_get_item(L, -1, FINALIZER);
        lua_setfield(L, -2, "__gc");
    }
    api_pop(L, 1);
}

int cycles_finalize(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (!collector || collector->sentinel != lua_touserdata(L, 1))
        return 0;
    /* An emergency collection calls no finalizer, so the white may have been swapped twice. */
    if (vm_white(collector->global) != collector->counted_white)
        count(collector, 1);
    else if (!vm_may_finalize_for_closing(L))
        count(collector, 2);
    allocations_check_sweep(collector);
    lua_getmetatable(L, 1);
    vm_finalize_in_next_cycle(L, 1);
    suspend_while_deep(collector, L);
    /* The slot may become a register of the interrupted function, which would keep it alive. */
    lua_settop(L, 0);
    lua_pushnil(L);
    return 0;
}

static int make_sentinels(lua_State *L)
{
    lua_createtable(L, FINALIZER, 1);
    api_push_function(L, cycles_finalize);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, FINALIZER);
    lua_setfield(L, -2, "__gc");
    for (int i = 1; i <= SENTINELS; i++) {
        api_new_userdata(L, 0);
        lua_rawseti(L, -2, i);
    }
    api_register(L, &key);
    return 0;
}

bool cycles_prepare(lua_State *L)
{
    return api_protect(L, make_sentinels, NULL);
}

void cycles_start(struct collector *collector, lua_State *L)
{
    const int top = lua_gettop(L), table = top + 1, sentinel = top + 2;
    collector->counted_white = vm_white(collector->global);
    collector->sentinel = NULL;
    const bool has_table =
        !collector->sentinel_is_suspended && api_get_registered(L, &key) == LUA_TTABLE;
    for (int i = 1; has_table && i <= SENTINELS && !collector->sentinel; i++) {
        if (api_get_item(L, table, i) == LUA_TUSERDATA) {
            collector->sentinel = lua_touserdata(L, sentinel);
            lua_pushnil(L);
            lua_rawseti(L, table, i);
            lua_pushvalue(L, table);
            vm_finalize_in_next_cycle(L, sentinel);
        }
        lua_settop(L, table);
    }
    lua_pushnil(L); /* as in cycles_finalize, no slot may keep it */
    lua_settop(L, top);
}

void cycles_check(struct collector *collector, lua_State *L)
{
    const bool was_suspended = collector->sentinel_is_suspended;
    suspend_while_deep(collector, L);
    if (vm_white(collector->global) != collector->counted_white &&
        vm_has_finalized(collector->global)) {
        count(collector, 1);
        cycles_start(collector, L);
    } else if (was_suspended && !collector->sentinel_is_suspended && !collector->sentinel) {
        cycles_start(collector, L);
    }
}
