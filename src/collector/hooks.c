#include "collector/hooks.h"

#include <lauxlib.h>
#include <lualib.h>

#include "collector/events.h"
#include "collector/interrupt.h"
#include "collector/threads.h"
#include "util/array.h"

/*
 * A new thread inherits its creator's hook function and mask and nothing else, so those must say
 * everything. The function says which guest; the mask's upper half, which Lua stores but ignores,
 * is the guest's own mask.
 */
enum {
    GUEST_MASK_SHIFT = 4,
    GUEST_SLOTS = 3
};

static _Atomic(lua_Hook) guests[GUEST_SLOTS];

static bool wants_hook(const struct collector *collector)
{
    return collector->state != COLLECTOR_STOPPED && collector->state != COLLECTOR_PAUSED;
}

static void serve_guest(lua_State *L, lua_Debug *event, size_t slot)
{
    const lua_Hook host = lua_gethook(L);
    const int guest_mask = lua_gethookmask(L) >> GUEST_MASK_SHIFT;
    const int bit = event->event == LUA_HOOKTAILCALL ? LUA_MASKCALL : 1 << event->event;
    /* The collector goes first, because the guest may raise an error. */
    if (bit & EVENTS_MASK)
        events_hook(L, event);
    else if (collector_current->state == COLLECTOR_WAKING)
        events_waking_hook(L, event);
    if (!(bit & guest_mask))
        return;
    guests[slot](L, event);
    if (lua_gethook(L) != host && wants_hook(collector_current) &&
        vm_thread(L)->global == collector_current->global)
        hooks_arm(collector_current, L);
}

static void serve_first_guest(lua_State *L, lua_Debug *event)
{
    serve_guest(L, event, 0);
}

static void serve_second_guest(lua_State *L, lua_Debug *event)
{
    serve_guest(L, event, 1);
}

static void serve_third_guest(lua_State *L, lua_Debug *event)
{
    serve_guest(L, event, 2);
}

/* The first few serve the guests of the same index. */
static const lua_Hook own_hooks[] = {
    serve_first_guest, serve_second_guest, serve_third_guest,
    events_hook,       events_waking_hook, interrupt_hook,
};

_Static_assert(ARRAY_LENGTH(own_hooks) <= RING_HOOKS, "the reader must know them all");

/* Its index in own_hooks, or the length of that. */
static size_t find_own(lua_Hook hook)
{
    size_t index = 0;
    while (index < ARRAY_LENGTH(own_hooks) && own_hooks[index] != hook)
        index++;
    return index;
}

struct guest {
    lua_Hook hook; /* NULL for none */
    int mask, count;
};

static struct guest guest_of(lua_State *L)
{
    const size_t own = find_own(lua_gethook(L));
    if (own < GUEST_SLOTS)
        return (struct guest){ guests[own], lua_gethookmask(L) >> GUEST_MASK_SHIFT,
                               lua_gethookcount(L) };
    if (own < ARRAY_LENGTH(own_hooks))
        return (struct guest){ 0 };
    return (struct guest){ lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L) };
}

static void report_loss(const struct collector *collector)
{
    atomic_fetch_or(&collector->stream.ring->troubles, TROUBLE_HOOK_LOST);
}

void hooks_arm(struct collector *collector, lua_State *L)
{
    if (lua_gethook(L) == interrupt_hook)
        return;
    const struct guest guest = guest_of(L);
    if (!guest.hook) {
        lua_sethook(L, events_hook, EVENTS_MASK, 0);
        return;
    }
    for (size_t slot = 0; slot < GUEST_SLOTS; slot++) {
        lua_Hook there = NULL;
        if (atomic_compare_exchange_strong(&guests[slot], &there, guest.hook) ||
            there == guest.hook) {
            lua_sethook(L, own_hooks[slot],
                        EVENTS_MASK | guest.mask | guest.mask << GUEST_MASK_SHIFT, guest.count);
            return;
        }
    }
    report_loss(collector);
}

void hooks_arm_to_wake(struct collector *collector, lua_State *L)
{
    if (lua_gethook(L))
        hooks_arm(collector, L);
    else
        lua_sethook(L, events_waking_hook, EVENTS_MASK | LUA_MASKCOUNT, 1);
}

void hooks_disarm(lua_State *L)
{
    const struct guest guest = guest_of(L);
    if (guest.hook != lua_gethook(L) && lua_gethook(L) != interrupt_hook)
        lua_sethook(L, guest.hook, guest.mask, guest.count);
}

static void arm_visited(void *collector, lua_State *L)
{
    hooks_arm(collector, L);
}

void hooks_arm_all(struct collector *collector)
{
    threads_visit(collector, arm_visited, collector);
}

void hooks_check(const struct collector *collector, lua_State *L)
{
    if (L && collector->state == COLLECTOR_COLLECTING &&
        find_own(lua_gethook(L)) == ARRAY_LENGTH(own_hooks))
        report_loss(collector);
}

void hooks_list(uint64_t addresses[RING_HOOKS])
{
    for (size_t i = 0; i < ARRAY_LENGTH(own_hooks); i++)
        addresses[i] = (uintptr_t)own_hooks[i];
}

/* The originals are called as plain C functions, so that the script sees no extra frame. */
static lua_CFunction stock_sethook, stock_gethook;

static lua_State *target_thread(lua_State *L)
{
    return lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
}

/* The reader must not look while the hook is briefly off. Returns what to put back. */
static void *hide_running_thread(struct collector *collector)
{
    void *thread = collector->stacks.position.thread;
    collector->stacks.position.thread = NULL;
    return thread;
}

static int sethook(lua_State *L)
{
    struct collector *collector = collector_current;
    lua_State *target = target_thread(L);
    void *running = hide_running_thread(collector);
    const int results = stock_sethook(L);
    if (wants_hook(collector))
        hooks_arm(collector, target);
    if (running == collector->stacks.running->L)
        collector->stacks.position.thread = running;
    return results;
}

/* The fields are swapped directly, because lua_sethook would restart the guest's count. */
static int gethook(lua_State *L)
{
    struct collector *collector = collector_current;
    lua_State *target = target_thread(L);
    volatile lua_Hook *hook = (lua_Hook *)((char *)target + collector->facts.hook_offset);
    volatile int *mask = (int *)((char *)target + collector->facts.hook_mask_offset);
    const lua_Hook own_hook = *hook;
    const int own_mask = *mask;
    const struct guest guest = guest_of(target);
    if (!guest.hook) {
        luaL_pushfail(L);
        return 1;
    }
    if (guest.hook == own_hook)
        return stock_gethook(L);

    void *running = hide_running_thread(collector);
    *hook = guest.hook;
    *mask = guest.mask;
    const int results = stock_gethook(L);
    if (*hook == guest.hook) {
        *hook = own_hook;
        *mask = own_mask;
    }
    if (running == collector->stacks.running->L)
        collector->stacks.position.thread = running;
    return results;
}

static void wrap(lua_State *L, const char *name, lua_CFunction wrapper, lua_CFunction *stock)
{
    lua_getfield(L, -1, name);
    *stock = lua_tocfunction(L, -1);
    lua_pop(L, 1);
    if (*stock) {
        lua_pushcfunction(L, wrapper);
        lua_setfield(L, -2, name);
    }
}

void hooks_wrap_debug_library(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    if (lua_getfield(L, -1, LUA_DBLIBNAME) == LUA_TTABLE) {
        wrap(L, "sethook", sethook, &stock_sethook);
        wrap(L, "gethook", gethook, &stock_gethook);
    }
    lua_pop(L, 2);
}
