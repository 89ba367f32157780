/*
 * find_states.h - finds the Lua threads that one thread of the process is running.
 *
 * Lua records that nowhere, but whatever runs has its address on the C stack. A search of the whole
 * stack is too slow for every sample, so the finder learns from each search where to look: at the
 * main threads that it found, and at the words of the stack that held a running thread.
 */
#ifndef LUATOP_SAMPLE_FIND_STATES_H
#define LUATOP_SAMPLE_FIND_STATES_H

#include "sample/states.h"

enum {
    FINDER_MAIN_THREADS = 4,
    FINDER_SPOTS = 32,
    FINDER_MOST_FOUND = FINDER_MAIN_THREADS + FINDER_SPOTS,
};

/* Zeroed, with `stack` set, it knows nothing yet. New knowledge replaces the oldest. */
struct finder {
    struct range stack;
    uintptr_t main_threads[FINDER_MAIN_THREADS], spots[FINDER_SPOTS];
    size_t main_threads_learnt, spots_learnt;
};

/* The running threads that it knows where to look for, outermost first; returns how many. */
size_t finder_look(const struct finder *finder, struct memory_cache *cache,
                   struct lua_thread found[FINDER_MOST_FOUND]);

enum finding {
    FOUND_NOTHING,
    FOUND_STRANGERS, /* threads that the query does not explain, but none that finder_look would
                        miss now */
    FOUND_NEWS,
};

struct finder_query {
    struct range range; /* the part of the stack to search */
    bool is_asleep;
    const uintptr_t *explained; /* running threads that need no spot */
    size_t explained_count;
};

enum finding finder_search(struct finder *finder, struct memory_cache *cache,
                           struct finder_query query);

/* Whether a stack holds any trace of Lua. It begins a round of the cache. */
bool finder_sees_lua(struct memory_cache *cache, struct range stack);

#endif
