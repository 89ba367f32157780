#include "sample/stack_reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "sample/code.h"

enum {
    SIGHTINGS_PER_LATE_SEARCH = 128,
    SIGHTINGS_UNTIL_WIDE_SEARCH = 16,
    MOST_LOOK_UPS = 512, /* of new functions in one sample; the next one goes on from there */
    NEAR_BYTES = 8192,   /* of the C stack; few C functions use more before they resume */
};

struct probe *probe_create(const struct task *task)
{
    struct probe *probe = calloc(1, sizeof *probe);
    if (probe) {
        probe->finder.stack = task->stack;
        probe->mirror.tid = probe->code_mirror.tid = task->tid;
    }
    return probe;
}

void probe_destroy(struct probe *probe)
{
    if (!probe)
        return;
    walk_free(&probe->walk);
    free(probe->stack);
    free(probe);
}

/*
 * C code on top may be running a Lua thread that the finder does not know yet. It searches at once
 * where the situation is new, and ever more rarely where searching has been in vain.
 */
static struct probe_search plan_search(struct probe *probe, bool is_asleep)
{
    const struct walk *walk = &probe->walk;
    const struct walk_frame *top = walk->depth > 0 ? &walk->frames[walk->depth - 1] : NULL;
    if (top && !top->c_function)
        return (struct probe_search){ 0 };
    const uintptr_t catcher = top ? walk->innermost.catcher : 0;
    const uint64_t situation = hash_word(hash_word(top ? top->c_function : 0, catcher), is_asleep);
    uint32_t *sightings = &probe->sightings[situation % PROBE_SITUATIONS];
    const uint32_t seen = (*sightings)++;
    const bool is_late = probe->is_in_doubt || (seen + 1) % SIGHTINGS_PER_LATE_SEARCH == 0;
    if (!is_late && (seen >= SIGHTINGS_PER_LATE_SEARCH || (seen & (seen - 1)) != 0))
        return (struct probe_search){ 0 };

    /* Whatever runs within a known thread has its C frames beneath that thread's catcher. */
    struct range range = probe->finder.stack;
    if (catcher)
        range.high = catcher;
    if (catcher && !is_asleep && !is_late && seen != SIGHTINGS_UNTIL_WIDE_SEARCH)
        range.low = MAX(range.low, catcher - NEAR_BYTES);
    return (struct probe_search){ sightings,
                                  { range, is_asleep, walk->threads, walk->thread_count } };
}

static bool finds_news(struct probe *probe, struct probe_search search)
{
    if (!search.sightings)
        return false;
    const enum finding finding = finder_search(&probe->finder, &probe->mirror, search.query);
    const bool is_first_stranger =
        finding >= FOUND_STRANGERS && search.query.explained_count > 0 && !probe->has_met_strangers;
    probe->has_met_strangers |= is_first_stranger;
    if (finding == FOUND_NEWS || is_first_stranger)
        *search.sightings = 0;
    return finding == FOUND_NEWS;
}

/* The host may run the collector itself, between its calls of Lua. */
static void read_heap(struct probe *probe, bool is_asleep)
{
    struct lua_thread thread = probe->walk.innermost;
    const bool is_in_lua = probe->walk.thread_count > 0;
    if (!is_in_lua && !states_read_thread(&probe->mirror, probe->main_thread, &thread)) {
        probe->heap.is_collecting = false;
        return;
    }
    probe->main_thread = thread.main_thread;
    const struct heap_status heap = states_heap(&probe->mirror, thread.global);
    probe->heap.is_collecting = heap.is_collecting && (is_in_lua || !(is_asleep || thread.catcher));
    if (is_in_lua)
        probe->heap.bytes = heap.bytes;
}

static enum walk_result read_known_threads(struct probe *probe, bool is_asleep)
{
    const enum walk_result result = walk_stack(&probe->walk, &probe->finder, &probe->mirror);
    if (result == WALK_WHOLE)
        read_heap(probe, is_asleep);
    probe->mirror.is_noting = false;
    return result;
}

/* A search that comes later cannot tell what was running, but most find no other thread at all. */
static enum walk_result read_stack(struct probe *probe, bool is_asleep, bool may_owe)
{
    mirror_refresh(&probe->mirror);
    probe->owed.sightings = NULL;
    const enum walk_result result = read_known_threads(probe, is_asleep);
    if (result != WALK_WHOLE)
        return result;
    const struct probe_search search = plan_search(probe, is_asleep);
    if (may_owe && probe->walk.thread_count > 0 && !probe->has_met_strangers)
        probe->owed = search;
    else if (finds_news(probe, search))
        return read_known_threads(probe, is_asleep);
    return result;
}

enum walk_result probe_read(struct probe *probe, bool is_asleep)
{
    return read_stack(probe, is_asleep, false);
}

void probe_warm_up(struct probe *probe)
{
    memset(probe->mirror.blocks, 0, sizeof probe->mirror.blocks); /* for its page faults */
    mirror_forget(&probe->mirror);
    finder_search(&probe->finder, &probe->mirror,
                  (struct finder_query){ .range = probe->finder.stack, .is_asleep = true });
}

enum walk_result probe_glance(struct probe *probe)
{
    probe->is_in_doubt = false;
    return read_stack(probe, false, true);
}

bool probe_has_missed(struct probe *probe)
{
    return finds_news(probe, probe->owed);
}

static void push(struct probe *probe, uint32_t function, size_t last_depth)
{
    probe->has_changed |= probe->depth >= last_depth || probe->stack[probe->depth] != function;
    probe->stack[probe->depth++] = function;
}

enum walk_result probe_identify(struct probe *probe, struct roster *roster)
{
    const size_t last_depth = probe->depth;
    probe->depth = 0;
    probe->has_changed = false;
    if (!array_reserve(probe->stack, probe->capacity, probe->walk.depth + 2))
        return WALK_NO_MEMORY;
    mirror_refresh(&probe->code_mirror);
    if (!code_resolve(&probe->walk, &probe->code_mirror))
        return WALK_TORN;
    probe->code_mirror.is_noting = false;
    const uint64_t allowed = roster->look_ups + MOST_LOOK_UPS;
    for (size_t i = 0; i < probe->walk.depth; i++) {
        const uint32_t function = roster_identify(roster, &probe->code_mirror, &probe->walk, i);
        if (function == ROSTER_VANISHED || roster->look_ups > allowed)
            return WALK_TORN;
        if (function != FUNCTION_HOST)
            push(probe, function, last_depth);
    }
    if (probe->depth == 0)
        push(probe, FUNCTION_HOST, last_depth);
    if (probe->heap.is_collecting)
        push(probe, FUNCTION_COLLECTOR, last_depth);
    probe->has_changed |= probe->depth != last_depth;
    return WALK_WHOLE;
}
