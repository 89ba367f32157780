#include "collector/hooks.h"

#include <limits.h>

#include "vm/workarounds.h"

/*
 * A new thread inherits its creator's hook function, mask and count and nothing else, so those
 * three must describe a chained hook completely:
 *
 *   - Its function is in one of the `slots`, and each slot has its own chaining hook.
 *   - Its mask is in bits 4 to 7 of the thread's mask, which Lua stores but ignores.
 *   - Its count is the thread's count, unless the collector needs count events itself. Then that is
 *     in the slot too.
 *
 * LuaJIT has one hook for a whole state, so there the collector keeps the chained hook itself.
 */
enum {
    CHAIN_SLOTS = 64,
    MASK_SHIFT = 4,
    MASK_BITS = 0xF,
    COUNT_IN_THREAD = INT_MIN,
};

_Static_assert(CHAIN_SLOTS + OWN_HOOK_COUNT <= RING_HOOKS, "the reader must know them all");

static struct {
    _Atomic(lua_Hook) hook; /* it is set last */
    atomic_int count;
} slots[CHAIN_SLOTS];

static bool wants_hook(const struct collector *collector)
{
    return collector && collector->state != COLLECTOR_STOPPED &&
           collector->state != COLLECTOR_PAUSED;
}

static lua_Hook own_hook(const struct collector *collector)
{
    if (collector->extras & (EXTRA_LINES | EXTRA_OPCODES))
        return hooks_for_steps(collector->extras);
    return hooks_own(collector->standalone ? HOOK_STANDALONE_CALLS : HOOK_CALLS);
}

static struct hook_setting chained_in_slot(lua_State *L, size_t slot)
{
    const int count = slots[slot].count;
    return (struct hook_setting){
        .hook = slots[slot].hook,
        .mask = *vm_hook_mask(L) >> MASK_SHIFT,
        .count = count == COUNT_IN_THREAD ? vm_hook_counts(L)->period : count,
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
    struct vm_hook_counts *counts = vm_hook_counts(L);
    int left = (int)map_get(&collector->chained_counts, (uintptr_t)L);
    if (unlikely(collector->count_restarted == L)) {
        collector->count_restarted = NULL;
        left = 0;
    }
    if (left == 0)
        left = chained.count;
    if (event->event == LUA_HOOKCOUNT && --left == 0)
        left = chained.count;
    else if (event->event == LUA_HOOKCOUNT)
        wanted = false;

    if (wanted) {
        const lua_Hook before = *vm_hook(L);
        map_put(&collector->chained_counts, (uintptr_t)L, (uint32_t)left);
        counts->period = chained.count;
        counts->left = left;
        chained.hook(L, event);
        if (counts->period != chained.count || *vm_hook(L) != before ||
            *collector_slot(L) != collector)
            return; /* the chained hook has set another hook */
        left = counts->left;
    }
    /* This also restores the count of 1 after a chained hook has raised an error. */
    counts->period = counts->left = 1;
    map_put(&collector->chained_counts, (uintptr_t)L, (uint32_t)left);
}

/*
 * A thread that a hook has made yield goes on without an event when it is resumed. So until its
 * next event it has line events too, which every loop makes.
 */
static int mask_to_wake(lua_State *L)
{
    return !vm_runs_luajit() && vm_has_yielded_in_hook(L) && !vm_facts.traces_by_address
               ? LUA_MASKLINE
               : 0;
}

__attribute__((noinline)) static void chain(lua_State *L, lua_Debug *event, size_t slot)
{
    struct collector *collector = *collector_slot(L);
    const struct hook_setting chained = chained_in_slot(L, slot);
    const int bit = vm_mask_of_event(event->event);
    /* The collector goes first, because the chained hook may raise an error. */
    if (unlikely(vm_repeats_call(L, event->event))) {
        events_take_slow_path(L, EVENT_HOOK_RESUME);
    } else if (collector && bit & hooks_mask(collector->extras)) {
        own_hook(collector)(L, event);
    } else if (!collector || collector->state == COLLECTOR_WAKING || !(bit & chained.mask) ||
               collector_has_heap_request(collector)) {
        *vm_hook_mask(L) &= (uint8_t) ~(LUA_MASKLINE & ~chained.mask);
        events_take_slow_path(L, event->event);
    }

    const lua_Hook before = *vm_hook(L);
    if (collector && chained.mask & LUA_MASKCOUNT && slots[slot].count != COUNT_IN_THREAD)
        count_down(collector, L, event, chained, bit & chained.mask);
    else if (bit & chained.mask)
        chained.hook(L, event);
    /* The chained hook may have used the module, so the collector is looked up again. */
    collector = *collector_slot(L);
    if (*vm_hook(L) != before)
        hooks_rearm(collector, L);
    if (unlikely(vm_has_stopped(L)) && bit & (LUA_MASKLINE | LUA_MASKCOUNT) && collector &&
        collector->state == COLLECTOR_COLLECTING && vm_has_yielded_in_hook(L)) {
        *vm_hook_mask(L) |= (uint8_t)mask_to_wake(L);
        events_take_slow_path(L, EVENT_HOOK_YIELD);
    }
}

/* A hook has no argument to say which slot it stands for. The slots are numbered in octal. */
/* clang-format off */
#define FOR_EIGHT(X, high) X(high##0) X(high##1) X(high##2) X(high##3) \
                           X(high##4) X(high##5) X(high##6) X(high##7)
#define FOR_EACH_SLOT(X) FOR_EIGHT(X, 00) FOR_EIGHT(X, 01) FOR_EIGHT(X, 02) FOR_EIGHT(X, 03) \
                         FOR_EIGHT(X, 04) FOR_EIGHT(X, 05) FOR_EIGHT(X, 06) FOR_EIGHT(X, 07)
#define DEFINE_HOOK(slot) \
    static void chain_##slot(lua_State *L, lua_Debug *event) { chain(L, event, slot); }
#define LIST_HOOK(slot) chain_##slot,

FOR_EACH_SLOT(DEFINE_HOOK)
static const lua_Hook chaining_hooks[CHAIN_SLOTS] = { FOR_EACH_SLOT(LIST_HOOK) };
/* clang-format on */

/* CHAIN_SLOTS if the thread has no chaining hook. */
static size_t chain_slot(lua_State *L)
{
    const lua_Hook hook = *vm_hook(L);
    size_t slot = *vm_hook_mask(L) >> MASK_SHIFT ? 0 : CHAIN_SLOTS;
    while (slot < CHAIN_SLOTS && chaining_hooks[slot] != hook)
        slot++;
    return slot;
}

/* The collector's own hooks, and then the chaining ones. */
static lua_Hook any_own_hook(size_t index)
{
    return index < OWN_HOOK_COUNT ? hooks_own((enum own_hook)index)
                                  : chaining_hooks[index - OWN_HOOK_COUNT];
}

static bool is_armed(lua_State *L)
{
    for (enum own_hook hook = 0; hook < OWN_HOOK_COUNT; hook++)
        if (*vm_hook(L) == hooks_own(hook))
            return true;
    return chain_slot(L) < CHAIN_SLOTS;
}

struct hook_setting hooks_chained(lua_State *L)
{
    if (!is_armed(L))
        return (struct hook_setting){ *vm_hook(L),
                                      *vm_hook_mask(L) & (vm_runs_luajit() ? MASK_BITS : UINT8_MAX),
                                      vm_hook_counts(L)->period };
    if (*vm_hook(L) == hooks_own(HOOK_LUAJIT_CHAINING) && *collector_slot(L))
        return (*collector_slot(L))->luajit.chained;
    const size_t slot = chain_slot(L);
    return slot < CHAIN_SLOTS ? chained_in_slot(L, slot) : (struct hook_setting){ 0 };
}

/*
 * A slot for the hook and the count; CHAIN_SLOTS if there is none. Once all are taken, the slots of
 * the same hook's other counts are reused in turn.
 */
static size_t keep(lua_Hook hook, int count)
{
    static atomic_size_t taken;
    for (size_t slot = 0; slot < CHAIN_SLOTS && slot < taken; slot++)
        if (slots[slot].hook == hook && slots[slot].count == count)
            return slot;
    for (size_t tries = 0; tries < CHAIN_SLOTS; tries++) {
        const size_t turn = taken++, slot = turn % CHAIN_SLOTS;
        if (turn < CHAIN_SLOTS ||
            (slots[slot].hook == hook && slots[slot].count != COUNT_IN_THREAD)) {
            slots[slot].count = count;
            slots[slot].hook = hook;
            return slot;
        }
    }
    return CHAIN_SLOTS;
}

/* Puts the collector's hook on a thread, in one step. It is async-signal-safe. */
static void arm_with(const struct collector *collector, lua_State *L, struct hook_setting chained,
                     int more_events)
{
    const int mask = hooks_mask(collector->extras);
    if (!chained.hook || !(chained.mask & MASK_BITS)) {
        vm_facts.set_hook(L, own_hook(collector), mask, 1);
        return;
    }
    if (vm_runs_luajit()) {
        struct luajit_hook *shared = &(*collector_slot(L))->luajit;
        shared->chained = chained;
        shared->instructions = 0;
        shared->line_frame = NULL;
        vm_facts.set_hook(L, hooks_own(HOOK_LUAJIT_CHAINING), mask | chained.mask, 1);
        return;
    }
    const bool counts = mask & LUA_MASKCOUNT;
    const size_t slot = keep(chained.hook, counts ? chained.count : COUNT_IN_THREAD);
    if (slot == CHAIN_SLOTS) {
        collector_report(collector, TROUBLE_HOOK_LOST);
        vm_facts.set_hook(L, chained.hook, chained.mask, chained.count);
        return;
    }
    const int chained_mask = chained.mask & MASK_BITS;
    vm_facts.set_hook(L, chaining_hooks[slot],
                      mask | more_events | chained_mask | chained_mask << MASK_SHIFT,
                      counts ? 1 : chained.count);
}

/* The same, and chains any hook that is there. */
static void arm(const struct collector *collector, lua_State *L)
{
    if (*vm_hook(L) != hooks_own(HOOK_INTERRUPT))
        arm_with(collector, L, hooks_chained(L), 0);
}

/* Even in a pause the hook stays, since only threads that are known to have lost it get it back. */
void hooks_set_chained(lua_State *L, struct hook_setting chained)
{
    struct collector *collector = is_armed(L) ? *collector_slot(L) : NULL;
    if (!collector) {
        vm_facts.set_hook(L, chained.hook, chained.mask, chained.count);
        return;
    }
    /* A caller that was not intercepted may have handed on the collector's own hook. */
    for (size_t i = 0; i < OWN_HOOK_COUNT + CHAIN_SLOTS; i++)
        if (chained.hook == any_own_hook(i))
            return;
    collector->count_restarted = L;
    arm_with(collector, L, chained, mask_to_wake(L));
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
        vm_facts.set_hook(L, own_hook(collector), hooks_mask(collector->extras), 1);
    else
        vm_facts.set_hook(L, NULL, 0, 0);
}

void hooks_arm_all(struct collector *collector)
{
    for (lua_State *L = collector->main_thread; L; L = vm_next_thread(collector->main_thread, L))
        arm(collector, L);
}

void hooks_arm_to_wake(struct collector *collector, lua_State *L)
{
    if (!hooks_chained(L).hook && *vm_hook(L) != hooks_own(HOOK_INTERRUPT) && !vm_runs_luajit()) {
        vm_facts.set_hook(L, hooks_own(HOOK_WAKING), hooks_mask(EXTRA_OPCODES), 1);
        return;
    }
    vm_forget_traced_instruction(L);
    arm(collector, L);
    /* Every loop makes line events, and they leave the chained hook's count alone. */
    if (chain_slot(L) < CHAIN_SLOTS)
        vm_facts.set_hook(L, *vm_hook(L), *vm_hook_mask(L) | LUA_MASKLINE,
                          vm_hook_counts(L)->period);
}

void hooks_keep_calls(lua_State *L)
{
    if (*vm_hook(L) == hooks_own(HOOK_WAKING) && *vm_hook_mask(L) == hooks_mask(0))
        return;
    hooks_disarm(L);
    if (!*vm_hook(L))
        vm_facts.set_hook(L, hooks_own(HOOK_WAKING), hooks_mask(0), 1);
}

void hooks_disarm(lua_State *L)
{
    const struct hook_setting chained = hooks_chained(L);
    if (chained.hook != *vm_hook(L) && *vm_hook(L) != hooks_own(HOOK_INTERRUPT))
        vm_facts.set_hook(L, chained.hook, chained.mask, chained.count);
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
    for (size_t i = 0; i < OWN_HOOK_COUNT + CHAIN_SLOTS; i++)
        addresses[i] = (uintptr_t)any_own_hook(i);
}
