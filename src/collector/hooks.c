#include "collector/hooks.h"

/*
 * A new thread inherits its creator's hook function, mask and count and nothing else, so those
 * three must describe a chained hook completely:
 *
 *   - Its function is in a slot of `chained_hooks`, and each slot has its own chaining hook.
 *   - Its mask is in bits 4 to 7 of the thread's mask, which Lua stores but ignores.
 *   - Its count is the thread's count, unless the collector needs count events itself. Then the
 *     bits from 8 up give the slot of `chained_counts` that holds it.
 */
enum {
    CHAIN_SLOTS = 3,
    MASK_SHIFT = 4,
    MASK_BITS = 0xF,
    COUNT_SHIFT = 8,
    COUNT_SLOTS = 256,
};

_Static_assert(CHAIN_SLOTS + OWN_HOOK_COUNT <= RING_HOOKS, "the reader must know them all");

static _Atomic(lua_Hook) chained_hooks[CHAIN_SLOTS];
static atomic_int chained_counts[COUNT_SLOTS]; /* the latest distinct ones */

static bool wants_hook(const struct collector *collector)
{
    return collector && collector->state != COLLECTOR_STOPPED &&
           collector->state != COLLECTOR_PAUSED;
}

static lua_Hook own_hook(const struct collector *collector)
{
    if (collector->extras & (EXTRA_LINES | EXTRA_OPCODES))
        return hooks_for_steps(collector->extras);
    return hooks_own[collector->standalone ? HOOK_STANDALONE_CALLS : HOOK_CALLS];
}

/* The thread's slot in `chained_counts`; 0 if the thread's count is the chained hook's own. */
static int count_slot(lua_State *L)
{
    return (lua_gethookmask(L) >> COUNT_SHIFT) % COUNT_SLOTS;
}

/* Stores a count in `chained_counts`, reusing the oldest slot if need be, and returns the slot. */
static int keep_count(int count)
{
    static atomic_uint next;
    for (int slot = 1; slot < COUNT_SLOTS; slot++)
        if (chained_counts[slot] == count)
            return slot;
    const int slot = 1 + (int)(next++ % (COUNT_SLOTS - 1));
    chained_counts[slot] = count;
    return slot;
}

static struct hook_setting chained_in_slot(lua_State *L, size_t slot)
{
    return (struct hook_setting){
        .hook = chained_hooks[slot],
        .mask = lua_gethookmask(L) >> MASK_SHIFT & MASK_BITS,
        .count = count_slot(L) ? chained_counts[count_slot(L)] : lua_gethookcount(L),
    };
}

/*
 * To count opcodes the collector needs a count of 1, so it counts down for the chained hook itself.
 * Without luatop, instructions that run inside the chained hook would use up its count too, and
 * those cause no events. So while that hook runs, the remainder is put in Lua's own counter.
 */
static void count_down(struct collector *collector, lua_State *L, lua_Debug *event,
                       struct hook_setting chained, bool wanted)
{
    struct vm_hook_fields *fields = vm_hook_fields(L);
    int left = (int)map_get(&collector->chained_counts, (uintptr_t)L);
    if (left == 0)
        left = chained.count;
    if (event->event == LUA_HOOKCOUNT && --left == 0)
        left = chained.count;
    else if (event->event == LUA_HOOKCOUNT)
        wanted = false;

    if (wanted) {
        map_put(&collector->chained_counts, (uintptr_t)L, (uint32_t)left);
        fields->base_count = chained.count;
        fields->count = left;
        chained.hook(L, event);
        if (fields->base_count != chained.count || !count_slot(L) ||
            *collector_slot(L) != collector)
            return; /* the chained hook has set another hook */
        left = fields->count;
    }
    /* This also restores the count of 1 after a chained hook has raised an error. */
    fields->base_count = fields->count = 1;
    map_put(&collector->chained_counts, (uintptr_t)L, (uint32_t)left);
}

static void chain(lua_State *L, lua_Debug *event, size_t slot)
{
    struct collector *collector = *collector_slot(L);
    const struct hook_setting chained = chained_in_slot(L, slot);
    const int bit = event->event == LUA_HOOKTAILCALL ? LUA_MASKCALL : 1 << event->event;
    /* The collector goes first, because the chained hook may raise an error. */
    if (collector && bit & hooks_mask(collector->extras))
        own_hook(collector)(L, event);
    else if (!collector || collector->state == COLLECTOR_WAKING)
        hooks_own[HOOK_WAKING](L, event);

    const lua_Hook before = lua_gethook(L);
    if (collector && chained.mask & LUA_MASKCOUNT && count_slot(L))
        count_down(collector, L, event, chained, bit & chained.mask);
    else if (bit & chained.mask)
        chained.hook(L, event);
    /* The chained hook may have used the module, so the collector is looked up again. */
    if (lua_gethook(L) != before)
        hooks_rearm(*collector_slot(L), L);
}

static void chain_first(lua_State *L, lua_Debug *event)
{
    chain(L, event, 0);
}

static void chain_second(lua_State *L, lua_Debug *event)
{
    chain(L, event, 1);
}

static void chain_third(lua_State *L, lua_Debug *event)
{
    chain(L, event, 2);
}

static const lua_Hook chaining_hooks[CHAIN_SLOTS] = { chain_first, chain_second, chain_third };

/* The hook's index in the list, or `count` if it is not there. */
static size_t find(const lua_Hook list[], size_t count, lua_Hook hook)
{
    size_t index = 0;
    while (index < count && list[index] != hook)
        index++;
    return index;
}

/* CHAIN_SLOTS if the thread has no chaining hook. */
static size_t chain_slot(lua_State *L)
{
    return find(chaining_hooks, CHAIN_SLOTS, lua_gethook(L));
}

static bool is_armed(lua_State *L)
{
    return find(hooks_own, OWN_HOOK_COUNT, lua_gethook(L)) < OWN_HOOK_COUNT ||
           chain_slot(L) < CHAIN_SLOTS;
}

struct hook_setting hooks_chained(lua_State *L)
{
    if (!is_armed(L))
        return (struct hook_setting){ lua_gethook(L), lua_gethookmask(L), lua_gethookcount(L) };
    const size_t slot = chain_slot(L);
    return slot < CHAIN_SLOTS ? chained_in_slot(L, slot) : (struct hook_setting){ 0 };
}

/* The slot that holds the hook, taking a free one if need be; CHAIN_SLOTS if there is none. */
static size_t keep_hook(lua_Hook hook)
{
    size_t slot = 0;
    for (; slot < CHAIN_SLOTS; slot++) {
        lua_Hook there = NULL;
        if (atomic_compare_exchange_strong(&chained_hooks[slot], &there, hook) || there == hook)
            break;
    }
    return slot;
}

/* Puts the collector's hook on a thread, and chains any that is there. It is async-signal-safe. */
static void arm(const struct collector *collector, lua_State *L)
{
    if (lua_gethook(L) == hooks_own[HOOK_INTERRUPT])
        return;
    const int mask = hooks_mask(collector->extras);
    const struct hook_setting chained = hooks_chained(L);
    if (!chained.hook) {
        lua_sethook(L, own_hook(collector), mask, 1);
        return;
    }
    const size_t slot = keep_hook(chained.hook);
    if (slot == CHAIN_SLOTS) {
        collector_report(collector, TROUBLE_HOOK_LOST);
        return;
    }
    const bool counts = mask & LUA_MASKCOUNT;
    lua_sethook(L, chaining_hooks[slot], mask | chained.mask | chained.mask << MASK_SHIFT,
                counts ? 1 : chained.count);
    if (counts) /* lua_sethook keeps only 8 bits */
        vm_hook_fields(L)->mask |= keep_count(chained.count) << COUNT_SHIFT;
}

void hooks_rearm(struct collector *collector, lua_State *L)
{
    if (wants_hook(collector))
        arm(collector, L);
}

void hooks_drop_chained(const struct collector *collector, lua_State *L)
{
    /* In one step, so that the reader never finds the thread without a hook. */
    if (wants_hook(collector))
        lua_sethook(L, own_hook(collector), hooks_mask(collector->extras), 1);
    else
        lua_sethook(L, NULL, 0, 0);
}

void hooks_arm_all(struct collector *collector)
{
    for (lua_State *L = collector->main_thread; L; L = vm_next_thread(collector->main_thread, L))
        arm(collector, L);
}

void hooks_arm_to_wake(struct collector *collector, lua_State *L)
{
    if (!lua_gethook(L)) {
        lua_sethook(L, hooks_own[HOOK_WAKING], hooks_mask(EXTRA_OPCODES), 1);
        return;
    }
    vm_forget_traced_instruction(L);
    arm(collector, L);
    /* Every loop makes line events, and they leave the chained hook's count alone. */
    if (chain_slot(L) < CHAIN_SLOTS)
        lua_sethook(L, lua_gethook(L), lua_gethookmask(L) | LUA_MASKLINE, lua_gethookcount(L));
}

void hooks_disarm(lua_State *L)
{
    const struct hook_setting chained = hooks_chained(L);
    if (chained.hook != lua_gethook(L) && lua_gethook(L) != hooks_own[HOOK_INTERRUPT])
        lua_sethook(L, chained.hook, chained.mask, chained.count);
}

void hooks_check(const struct collector *collector, lua_State *L)
{
    if (L && collector->state == COLLECTOR_COLLECTING && !is_armed(L))
        collector_report(collector, TROUBLE_HOOK_LOST);
}

void hooks_check_all(const struct collector *collector)
{
    lua_State *L;
    for (size_t place = 0; (L = stacks_next_thread(&collector->stacks, &place));)
        hooks_check(collector, L);
}

void hooks_list(uint64_t addresses[RING_HOOKS])
{
    for (size_t i = 0; i < OWN_HOOK_COUNT; i++)
        addresses[i] = (uintptr_t)hooks_own[i];
    for (size_t i = 0; i < CHAIN_SLOTS; i++)
        addresses[OWN_HOOK_COUNT + i] = (uintptr_t)chaining_hooks[i];
}
