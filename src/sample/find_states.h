/*
 * find_states.h - finds the Lua threads that one thread of the process is running.
 *
 * PUC Lua records that nowhere, but whatever runs has its address on the C stack. A search of the
 * whole stack is too slow for every sample, so each search leaves hints on where to look: the main
 * threads that it found, and the stack slots that held a running thread.
 */
#ifndef LUATOP_SAMPLE_FIND_STATES_H
#define LUATOP_SAMPLE_FIND_STATES_H

#include "vm/identify.h"
#include "vm/states.h"

enum {
    HINTED_LUAS = 4,
    HINTED_MAIN_THREADS = 4,
    HINTED_SLOTS = 32,
    MOST_HINTED =
        3 * HINTED_MAIN_THREADS + HINTED_SLOTS, /* LuaJIT's main threads lead to two more */
};

/* Start with zeros and set `stack`. When a list is full, a new hint replaces the oldest. */
struct state_hints {
    struct range stack;
    uintptr_t main_threads[HINTED_MAIN_THREADS], slots[HINTED_SLOTS];
    struct vm_layout layouts[HINTED_LUAS]; /* of the Luas whose threads those are */
    size_t main_threads_learnt, slots_learnt, layouts_learnt;
    enum vm_kind best_kind, unreadable_kind; /* of all that searches have met */
    bool has_luajit;
};

/* As vm_read_thread, for any Lua that a search has met. */
bool find_states_read_thread(const struct state_hints *hints, struct memory_cache *cache,
                             uintptr_t address, struct lua_thread *thread);

/* The running threads that the hints lead to, outermost first; returns how many. */
size_t find_states_by_hints(const struct state_hints *hints, struct memory_cache *cache,
                            struct lua_thread found[MOST_HINTED]);

struct state_query {
    struct range range; /* the part of the stack to search */
    bool is_asleep;
    const uintptr_t *walked; /* running threads that the walk has reached already */
    size_t walked_count;
};

enum finding {
    FOUND_NOTHING,
    FOUND_UNWALKED, /* a thread that is not in `walked`, but no new hint */
    FOUND_NEW_HINT,
};

enum finding find_states_search(struct state_hints *hints, struct memory_cache *cache,
                                struct state_query query);

struct found_luas {
    enum vm_kind best_kind;
    bool has_only_luajit; /* among those that can be read */
};

/* The Luas that a C stack points to. It empties the cache first. */
struct found_luas find_states_luas(struct memory_cache *cache, struct range stack);

#endif
