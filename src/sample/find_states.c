#include "sample/find_states.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/map.h"
#include "vm/layout.h"

enum {
    MOST_POINTERS = 1 << 16,
    MOST_RUNNING = 256,   /* threads on one stack; more than Lua lets nest */
    SPOTS_PER_THREAD = 2, /* since one may be a leftover in a buffer */
};

static bool is_among(uintptr_t address, const uintptr_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (addresses[i] == address)
            return true;
    return false;
}

/* A host may call Lua without protection, and then nothing says on which stack. */
static bool runs_unprotected(const struct lua_thread *thread)
{
    return thread->address == thread->main_thread && !thread->catcher && !thread->is_suspended &&
           thread->frame != thread->base_frame;
}

size_t finder_look(const struct finder *finder, struct memory_cache *cache,
                   struct lua_thread found[FINDER_MOST_FOUND])
{
    uintptr_t tried[FINDER_MOST_FOUND], entries[FINDER_MOST_FOUND];
    const size_t places = FINDER_MAIN_THREADS + MIN(finder->spots_learnt, FINDER_SPOTS);
    size_t count = 0;
    for (size_t i = 0; i < places; i++) {
        const bool is_main = i < FINDER_MAIN_THREADS;
        tried[i] = is_main ? finder->main_threads[i] : 0;
        if (!is_main)
            memory_cache_get(cache, finder->spots[i - FINDER_MAIN_THREADS], &tried[i]);
        struct lua_thread *thread = &found[count];
        if (!is_among(tried[i], tried, i) && states_read_thread(cache, tried[i], thread))
            count += states_runs_on(thread, finder->stack) || (is_main && runs_unprotected(thread));
    }

    for (size_t i = 0; count > 1 && i < count; i++) {
        const struct lua_thread thread = found[i];
        const uintptr_t entry = states_entry(cache, &thread);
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
    uintptr_t spot, target;
};

/* The words of a stack that could point into the heap. */
struct census {
    struct range stack;
    struct pointer *pointers;
    size_t count, capacity;
    struct map counts; /* by target */
};

static bool count_pointers(void *context, uintptr_t address, const uintptr_t *words, size_t count)
{
    struct census *census = context;
    for (size_t i = 0; i < count; i++) {
        if (!remote_is_plausible(words[i]) || range_holds(census->stack, words[i]))
            continue;
        if (census->count == MOST_POINTERS ||
            !array_reserve(census->pointers, census->capacity, census->count + 1) ||
            !map_put(&census->counts, words[i], map_get(&census->counts, words[i]) + 1))
            return false;
        census->pointers[census->count++] =
            (struct pointer){ address + i * sizeof *words, words[i] };
    }
    return true;
}

/* Returns whether it was new. */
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

/* The words nearest to the entry belong to the call that entered, whatever has been called since.
 */
static bool learn_spots(struct finder *finder, const struct census *census, uintptr_t thread,
                        uintptr_t entry)
{
    uintptr_t spots[SPOTS_PER_THREAD] = { 0 };
    for (size_t i = 0; i < census->count; i++) {
        uintptr_t spot = census->pointers[i].spot;
        for (size_t rank = 0; census->pointers[i].target == thread && rank < SPOTS_PER_THREAD;
             rank++) {
            const uintptr_t rival = spots[rank];
            if (distance(spot, entry) < distance(rival, entry)) {
                spots[rank] = spot;
                spot = rival;
            }
        }
    }
    bool is_news = false;
    for (size_t rank = 0; rank < SPOTS_PER_THREAD; rank++)
        is_news |= learn(spots[rank], finder->spots, FINDER_SPOTS, &finder->spots_learnt);
    return is_news;
}

static bool learn_thread(struct finder *finder, struct memory_cache *cache,
                         const struct census *census, const struct lua_thread *thread,
                         bool is_asleep)
{
    const bool is_protected = states_runs_on(thread, finder->stack);
    /* A sleeper may only have made the state that another thread now runs. */
    if (!is_protected &&
        !(runs_unprotected(thread) && (!is_asleep || map_get(&census->counts, thread->frame))))
        return false;
    const bool is_new_state = learn(thread->main_thread, finder->main_threads, FINDER_MAIN_THREADS,
                                    &finder->main_threads_learnt);
    return (is_protected &&
            learn_spots(finder, census, thread->address, states_entry(cache, thread))) ||
           is_new_state;
}

/* Several functions lie between the host and any Lua code, and each keeps the thread. */
static bool is_suspect(struct map_entry entry)
{
    return entry.value >= 2;
}

enum finding finder_search(struct finder *finder, struct memory_cache *cache,
                           struct finder_query query)
{
    struct census census = { .stack = finder->stack };
    enum finding finding = FOUND_NOTHING;
    if (!map_init(&census.counts))
        return finding;
    remote_visit(cache->tid, query.range, count_pointers, &census);
    const struct map_entry *entries = census.counts.entries;
    for (size_t slot = 0; slot <= census.counts.mask; slot++)
        if (is_suspect(entries[slot]))
            memory_cache_expect(cache, entries[slot].key, sizeof(struct vm_thread));
    for (size_t slot = 0, running = 0; slot <= census.counts.mask && running < MOST_RUNNING;
         slot++) {
        struct lua_thread thread;
        if (!is_suspect(entries[slot]) || !states_read_thread(cache, entries[slot].key, &thread) ||
            is_among(thread.address, query.explained, query.explained_count))
            continue;
        running += states_runs_on(&thread, finder->stack);
        const bool is_news = learn_thread(finder, cache, &census, &thread, query.is_asleep);
        finding = MAX(finding, is_news ? FOUND_NEWS : FOUND_STRANGERS);
    }
    free(census.pointers);
    map_free(&census.counts);
    return finding;
}

bool finder_sees_lua(struct memory_cache *cache, struct range stack)
{
    struct finder finder = { .stack = stack };
    memory_cache_forget(cache);
    return finder_search(&finder, cache, (struct finder_query){ .range = stack }) != FOUND_NOTHING;
}
