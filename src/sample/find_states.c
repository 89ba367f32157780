#include "sample/find_states.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/map.h"
#include "vm/luajit/running.h"

enum {
    MOST_POINTERS = 1 << 16,
    MOST_RUNNING = 256,   /* threads on one stack; more than Lua lets nest */
    SLOTS_PER_THREAD = 2, /* two, since either may be a stale copy in an unused buffer */
};

static bool is_among(uintptr_t address, const uintptr_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (addresses[i] == address)
            return true;
    return false;
}

/*
 * A host may call PUC Lua with lua_call. There is then no error handler to show which C stack runs
 * it.
 */
static bool runs_unprotected(const struct lua_thread *thread)
{
    return thread->address == thread->main_thread && !thread->handler && !thread->is_suspended &&
           thread->frame != thread->base_frame && !vm_is_luajit(thread->layout);
}

bool find_states_read_thread(const struct state_hints *hints, struct memory_cache *cache,
                             uintptr_t address, struct lua_thread *thread)
{
    for (size_t i = 0; i < MIN(hints->layouts_learnt, HINTED_LUAS); i++)
        if (vm_read_thread((struct vm){ &hints->layouts[i], cache }, address, thread))
            return true;
    return false;
}

size_t find_states_by_hints(const struct state_hints *hints, struct memory_cache *cache,
                            struct lua_thread found[MOST_HINTED])
{
    uintptr_t places[MOST_HINTED], entries[MOST_HINTED];
    size_t place_count = HINTED_MAIN_THREADS, count = 0;
    memcpy(places, hints->main_threads, sizeof hints->main_threads);
    for (size_t i = 0; i < MIN(hints->slots_learnt, HINTED_SLOTS); i++)
        place_count += vm_get(cache, hints->slots[i], &places[place_count]);
    for (size_t i = 0; i < place_count; i++) {
        const bool is_main = i < HINTED_MAIN_THREADS;
        struct lua_thread *thread = &found[count];
        if (is_among(places[i], places, i) ||
            !find_states_read_thread(hints, cache, places[i], thread))
            continue;
        if (is_main && vm_is_luajit(thread->layout)) {
            luajit_latest_threads((struct vm){ thread->layout, cache }, thread->global,
                                  &places[place_count]);
            place_count += 2;
        }
        count += vm_runs_on(thread, hints->stack) || (is_main && runs_unprotected(thread));
    }

    /* Insertion sort by where each thread was entered: the highest address is the outermost. */
    for (size_t i = 0; count > 1 && i < count; i++) {
        const struct lua_thread thread = found[i];
        const uintptr_t entry = vm_thread_entry(cache, &thread);
        size_t place = i;
        for (; place > 0 && entries[place - 1] < entry; place--) {
            found[place] = found[place - 1];
            entries[place] = entries[place - 1];
        }
        found[place] = thread;
        entries[place] = entry;
    }
    return count;
}

struct pointer {
    uintptr_t slot, target;
};

/* The words of a stack that could point into the heap. */
struct pointers {
    struct range stack;
    struct pointer *items;
    size_t count, capacity;
    struct map counts; /* by target */
};

static bool count_pointers(void *context, uintptr_t address, const uintptr_t *words, size_t count)
{
    struct pointers *pointers = context;
    for (size_t i = 0; i < count; i++) {
        if (!remote_is_plausible(words[i]) || range_holds(pointers->stack, words[i]))
            continue;
        if (pointers->count == MOST_POINTERS ||
            !array_reserve(pointers->items, pointers->capacity, pointers->count + 1) ||
            !map_put(&pointers->counts, words[i], map_get(&pointers->counts, words[i]) + 1))
            return false;
        pointers->items[pointers->count++] =
            (struct pointer){ address + i * sizeof *words, words[i] };
    }
    return true;
}

/*
 * Adds an address to the circular list `known`, unless it is there. Returns whether it was added.
 */
static bool learn(uintptr_t address, uintptr_t *known, size_t size, size_t *learnt)
{
    if (is_among(address, known, size))
        return false;
    known[(*learnt)++ % size] = address;
    return true;
}

static uintptr_t distance(uintptr_t a, uintptr_t b)
{
    return a > b ? a - b : b - a;
}

/*
 * Remembers the stack slots that point to `thread` and are nearest to `entry`, the place on the C
 * stack where it was entered. They belong to the C call that entered it, so they keep their value
 * for as long as the thread runs. Returns whether any was new.
 */
static bool learn_slots(struct state_hints *hints, const struct pointers *pointers,
                        uintptr_t thread, uintptr_t entry)
{
    uintptr_t slots[SLOTS_PER_THREAD] = { 0 };
    for (size_t i = 0; i < pointers->count; i++) {
        uintptr_t slot = pointers->items[i].slot;
        for (size_t rank = 0; pointers->items[i].target == thread && rank < SLOTS_PER_THREAD;
             rank++) {
            const uintptr_t rival = slots[rank];
            if (distance(slot, entry) < distance(rival, entry)) {
                slots[rank] = slot;
                slot = rival;
            }
        }
    }
    bool is_new = false;
    for (size_t rank = 0; rank < SLOTS_PER_THREAD; rank++)
        is_new |= learn(slots[rank], hints->slots, HINTED_SLOTS, &hints->slots_learnt);
    return is_new;
}

static bool learn_thread(struct state_hints *hints, struct memory_cache *cache,
                         const struct pointers *pointers, const struct lua_thread *thread,
                         bool is_asleep)
{
    const bool is_protected = vm_runs_on(thread, hints->stack);
    /* LuaJIT says which thread it runs, so even an idle one is a hint. */
    const bool is_idle_hint =
        vm_is_luajit(thread->layout) && hints->main_threads_learnt < HINTED_MAIN_THREADS;
    /* A sleeping OS thread may merely have created the state that another one now runs. */
    if (!is_protected && !is_idle_hint &&
        !(runs_unprotected(thread) && (!is_asleep || map_get(&pointers->counts, thread->frame))))
        return false;
    const bool is_new_state = learn(thread->main_thread, hints->main_threads, HINTED_MAIN_THREADS,
                                    &hints->main_threads_learnt);
    return (is_protected && !vm_is_luajit(thread->layout) &&
            learn_slots(hints, pointers, thread->address, vm_thread_entry(cache, thread))) ||
           is_new_state;
}

static void learn_layout(struct state_hints *hints, const struct vm_layout *layout)
{
    for (size_t i = 0; i < MIN(hints->layouts_learnt, HINTED_LUAS); i++)
        if (vm_is_same_lua(&hints->layouts[i], layout))
            return;
    hints->has_luajit |= vm_is_luajit(layout);
    hints->layouts[hints->layouts_learnt++ % HINTED_LUAS] = *layout;
}

/* Several C functions lie between the host and Lua code, and each keeps the thread's address. */
static bool is_candidate(struct map_entry entry)
{
    return entry.value >= 2;
}

enum finding find_states_search(struct state_hints *hints, struct memory_cache *cache,
                                struct state_query query)
{
    struct pointers pointers = { .stack = hints->stack };
    enum finding finding = FOUND_NOTHING;
    if (!map_init(&pointers.counts))
        return finding;
    remote_visit(cache->tid, query.range, count_pointers, &pointers);
    const struct map_entry *entries = pointers.counts.entries;
    for (size_t slot = 0; slot <= pointers.counts.mask; slot++)
        if (is_candidate(entries[slot]))
            vm_prefetch_thread(cache, entries[slot].key);
    for (size_t slot = 0, running = 0; slot <= pointers.counts.mask && running < MOST_RUNNING;
         slot++) {
        struct lua_thread thread;
        struct vm_layout layout;
        const enum vm_kind kind = is_candidate(entries[slot])
                                      ? vm_identify(cache, entries[slot].key, &layout)
                                      : VM_KIND_NONE;
        hints->best_kind = MAX(hints->best_kind, kind);
        if (vm_is_unreadable(kind))
            hints->unreadable_kind = kind;
        if (kind == VM_KIND_SUPPORTED)
            learn_layout(hints, &layout);
        if (kind != VM_KIND_SUPPORTED ||
            !find_states_read_thread(hints, cache, entries[slot].key, &thread) ||
            is_among(thread.address, query.walked, query.walked_count))
            continue;
        running += vm_runs_on(&thread, hints->stack);
        const bool is_new = learn_thread(hints, cache, &pointers, &thread, query.is_asleep);
        finding = MAX(finding, is_new ? FOUND_NEW_HINT : FOUND_UNWALKED);
    }
    free(pointers.items);
    map_free(&pointers.counts);
    return finding;
}

struct found_luas find_states_luas(struct memory_cache *cache, struct range stack)
{
    struct state_hints hints = { .stack = stack };
    memory_cache_forget(cache);
    find_states_search(&hints, cache, (struct state_query){ .range = stack });
    return (struct found_luas){ hints.best_kind, hints.layouts_learnt == 1 && hints.has_luajit };
}
