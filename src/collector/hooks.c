#include "collector/hooks.h"

#include <lauxlib.h>
#include <lualib.h>

#include "base/array.h"
#include "collector/events.h"
#include "collector/interrupt.h"
#include "collector/threads.h"

/*
 * A new thread inherits its creator's hook function, mask and count and nothing else, so those must
 * say everything. The function says which guest. Higher bits of the mask, which Lua stores but
 * ignores, hold the guest's own mask and, where the count is the collector's, the guest's count.
 */
enum {
    GUEST_SLOTS = 3,
    GUEST_MASK_SHIFT = 4,
    GUEST_MASK_BITS = 0xF,
    GUEST_COUNT_SHIFT = 8,
    GUEST_COUNT_SLOTS = 256,
};

static _Atomic(lua_Hook) guests[GUEST_SLOTS];
static atomic_int guest_counts[GUEST_COUNT_SLOTS]; /* the latest distinct ones */

struct guest {
    lua_Hook hook; /* NULL for none */
    int mask, count;
};

static bool wants_hook(const struct collector *collector)
{
    return collector && collector->state != COLLECTOR_STOPPED &&
           collector->state != COLLECTOR_PAUSED;
}

/* 0 where the thread's count is the guest's own. */
static int guest_count_slot(lua_State *L)
{
    return (lua_gethookmask(L) >> GUEST_COUNT_SHIFT) % GUEST_COUNT_SLOTS;
}

static int keep_guest_count(int count)
{
    static atomic_uint next;
    for (int slot = 1; slot < GUEST_COUNT_SLOTS; slot++)
        if (guest_counts[slot] == count)
            return slot;
    const int slot = 1 + (int)(next++ % (GUEST_COUNT_SLOTS - 1));
    guest_counts[slot] = count;
    return slot;
}

static struct guest guest_in_slot(lua_State *L, size_t slot)
{
    return (struct guest){
        .hook = guests[slot],
        .mask = lua_gethookmask(L) >> GUEST_MASK_SHIFT & GUEST_MASK_BITS,
        .count = guest_count_slot(L) ? guest_counts[guest_count_slot(L)] : lua_gethookcount(L),
    };
}

/*
 * To count opcodes the collector needs a count of 1, so it counts down for the guest. Instructions
 * within a hook use the count up too; for those, Lua's own counter is lent to the guest.
 */
static void call_counting_guest(struct collector *collector, lua_State *L, lua_Debug *event,
                                struct guest guest, bool wanted)
{
    struct vm_hook_fields *fields = vm_hook_fields(&collector->facts, L);
    int left = (int)map_get(&collector->guest_counts, (uintptr_t)L);
    if (left == 0)
        left = guest.count;
    if (event->event == LUA_HOOKCOUNT && --left == 0)
        left = guest.count;
    else if (event->event == LUA_HOOKCOUNT)
        wanted = false;

    if (wanted) {
        map_put(&collector->guest_counts, (uintptr_t)L, (uint32_t)left);
        fields->base_count = guest.count;
        fields->count = left;
        guest.hook(L, event);
        if (fields->base_count != guest.count || !guest_count_slot(L) ||
            *collector_slot(L) != collector)
            return; /* it has set another hook */
        left = fields->count;
    }
    /* This also takes the counter back from a guest that left by an error. */
    fields->base_count = fields->count = 1;
    map_put(&collector->guest_counts, (uintptr_t)L, (uint32_t)left);
}

static void arm(struct collector *collector, lua_State *L);

static void serve_guest(lua_State *L, lua_Debug *event, size_t slot)
{
    struct collector *collector = *collector_slot(L);
    const unsigned extras = collector ? collector->stream.extras : 0;
    const struct guest guest = guest_in_slot(L, slot);
    const int bit = event->event == LUA_HOOKTAILCALL ? LUA_MASKCALL : 1 << event->event;
    /* The collector goes first, because the guest may raise an error. */
    if (collector && bit & events_mask(extras))
        events_hook_for(collector)(L, event);
    else if (!collector || collector->state == COLLECTOR_WAKING)
        events_waking_hook(L, event);

    const lua_Hook host = lua_gethook(L);
    if (collector && guest.mask & LUA_MASKCOUNT && guest_count_slot(L))
        call_counting_guest(collector, L, event, guest, bit & guest.mask);
    else if (bit & guest.mask)
        guest.hook(L, event);
    collector = *collector_slot(L); /* the guest may have used the module */
    if (lua_gethook(L) != host && wants_hook(collector))
        arm(collector, L);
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
    serve_first_guest,      serve_second_guest, serve_third_guest,  events_hook,
    events_standalone_hook, events_step_hook,   events_waking_hook, interrupt_hook,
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

static struct guest guest_of(lua_State *L)
{
    const size_t own = find_own(lua_gethook(L));
    if (own < GUEST_SLOTS)
        return guest_in_slot(L, own);
    if (own < ARRAY_LENGTH(own_hooks))
        return (struct guest){ 0 };
    return (struct guest){ lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L) };
}

static void report_loss(const struct collector *collector)
{
    atomic_fetch_or(&collector->stream.ring->troubles, TROUBLE_HOOK_LOST);
}

static void host_guest(struct collector *collector, lua_State *L, struct guest guest, size_t slot)
{
    const int own_mask = events_mask(collector->stream.extras);
    const bool counts = own_mask & LUA_MASKCOUNT;
    lua_sethook(L, own_hooks[slot], own_mask | guest.mask | guest.mask << GUEST_MASK_SHIFT,
                counts ? 1 : guest.count);
    if (counts)
        vm_hook_fields(&collector->facts, L)->mask |= keep_guest_count(guest.count)
                                                      << GUEST_COUNT_SHIFT;
}

/* Puts the collector's hook on a thread, around any that is there. It is async-signal-safe. */
static void arm(struct collector *collector, lua_State *L)
{
    if (lua_gethook(L) == interrupt_hook)
        return;
    const struct guest guest = guest_of(L);
    if (!guest.hook) {
        const unsigned extras = collector->stream.extras;
        lua_sethook(L, events_hook_for(collector), events_mask(extras), 1);
        return;
    }
    for (size_t slot = 0; slot < GUEST_SLOTS; slot++) {
        lua_Hook there = NULL;
        if (atomic_compare_exchange_strong(&guests[slot], &there, guest.hook) ||
            there == guest.hook) {
            host_guest(collector, L, guest, slot);
            return;
        }
    }
    report_loss(collector);
}

void hooks_arm_to_wake(struct collector *collector, lua_State *L)
{
    if (!lua_gethook(L)) {
        lua_sethook(L, events_waking_hook, events_mask(EXTRA_OPCODES), 1);
        return;
    }
    arm(collector, L);
    /* Every loop makes line events, and they leave the guest's count alone. */
    if (find_own(lua_gethook(L)) < GUEST_SLOTS)
        lua_sethook(L, lua_gethook(L), lua_gethookmask(L) | LUA_MASKLINE, lua_gethookcount(L));
}

void hooks_disarm(lua_State *L)
{
    const struct guest guest = guest_of(L);
    if (guest.hook != lua_gethook(L) && lua_gethook(L) != interrupt_hook)
        lua_sethook(L, guest.hook, guest.mask, guest.count);
}

static void arm_visited(void *collector, lua_State *L)
{
    arm(collector, L);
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

void hooks_check_all(const struct collector *collector)
{
    for (size_t id = 0; id < collector->stacks.count; id++)
        hooks_check(collector, collector->stacks.all[id]->L);
}

void hooks_list(uint64_t addresses[RING_HOOKS])
{
    for (size_t i = 0; i < ARRAY_LENGTH(own_hooks); i++)
        addresses[i] = (uintptr_t)own_hooks[i];
}

/* The originals are called as plain C functions, so that the script sees no extra frame. */
static _Atomic(lua_CFunction) stock_sethook, stock_gethook;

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
    struct collector *collector = *collector_slot(L);
    if (!collector)
        return stock_sethook(L);
    lua_State *target = target_thread(L);
    void *running = hide_running_thread(collector);
    const int results = stock_sethook(L);
    map_remove(&collector->guest_counts, (uintptr_t)target);
    if (wants_hook(collector))
        arm(collector, target);
    if (running == collector->stacks.running->L)
        collector->stacks.position.thread = running;
    return results;
}

/* The fields are swapped directly, because lua_sethook would restart the guest's count. */
static int gethook(lua_State *L)
{
    struct collector *collector = *collector_slot(L);
    if (!collector)
        return stock_gethook(L);
    lua_State *target = target_thread(L);
    volatile lua_Hook *hook = (lua_Hook *)((char *)target + collector->facts.hook_offset);
    struct vm_hook_fields *fields = vm_hook_fields(&collector->facts, target);
    const lua_Hook own_hook = *hook;
    const int own_mask = fields->mask, own_count = fields->base_count;
    const struct guest guest = guest_of(target);
    if (!guest.hook) {
        luaL_pushfail(L);
        return 1;
    }
    if (guest.hook == own_hook)
        return stock_gethook(L);

    void *running = hide_running_thread(collector);
    *hook = guest.hook;
    fields->mask = guest.mask;
    fields->base_count = guest.count;
    const int results = stock_gethook(L);
    if (*hook == guest.hook) {
        *hook = own_hook;
        fields->mask = own_mask;
        fields->base_count = own_count;
    }
    if (running == collector->stacks.running->L)
        collector->stacks.position.thread = running;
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
        lua_pushcfunction(L, wrapper);
        lua_setfield(L, -2, name);
    }
}

void hooks_wrap_debug_library(lua_State *L)
{
    const int top = lua_gettop(L);
    if (lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE) == LUA_TTABLE &&
        lua_getfield(L, -1, LUA_DBLIBNAME) == LUA_TTABLE) {
        wrap(L, "sethook", sethook, &stock_sethook);
        wrap(L, "gethook", gethook, &stock_gethook);
    }
    lua_settop(L, top);
}
