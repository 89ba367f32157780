#include "sampler/probe.h"

#include <stdlib.h>
#include <sys/param.h>

#include "sampler/code.h"
#include "util/array.h"

enum {
    SIGHTINGS_PER_LATE_SEARCH = 128,
    SIGHTINGS_UNTIL_WIDE_SEARCH = 16,
    NEAR_BYTES = 8192, /* of the C stack; few C functions use more before they resume */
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
static bool learns_more(struct probe *probe, bool is_asleep)
{
    const struct walk *walk = &probe->walk;
    const struct walk_frame *top = walk->depth > 0 ? &walk->frames[walk->depth - 1] : NULL;
    if (top && !top->c_function)
        return false;
    const uint64_t situation = hash_word(
        hash_word(top ? top->c_function : 0, top ? walk->innermost.catcher : 0), is_asleep);
    uint32_t *sightings = &probe->sightings[situation % PROBE_SITUATIONS];
    const uint32_t seen = (*sightings)++;
    const bool is_late = probe->is_in_doubt || (seen + 1) % SIGHTINGS_PER_LATE_SEARCH == 0;
    if (!is_late && (seen >= SIGHTINGS_PER_LATE_SEARCH || (seen & (seen - 1)) != 0))
        return false;
    /* Whatever runs within a known thread has its C frames beneath that thread's catcher. */
    const uintptr_t catcher = top ? walk->innermost.catcher : 0;
    struct finder_query query = {
        .range = probe->finder.stack,
        .is_asleep = is_asleep,
        .explained = walk->threads,
        .explained_count = walk->thread_count,
    };
    if (catcher)
        query.range.high = catcher;
    if (catcher && !is_asleep && !is_late && seen != SIGHTINGS_UNTIL_WIDE_SEARCH)
        query.range.low = MAX(query.range.low, catcher - NEAR_BYTES);
    if (finder_search(&probe->finder, &probe->mirror, query) != FOUND_NEWS)
        return false;
    *sightings = 0;
    return true;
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

void probe_rehearse(struct probe *probe)
{
    mirror_refresh(&probe->mirror);
    walk_stack(&probe->walk, &probe->finder, &probe->mirror);
}

enum walk_result probe_read(struct probe *probe, bool is_asleep)
{
    mirror_refresh(&probe->mirror);
    enum walk_result result = read_known_threads(probe, is_asleep);
    if (result == WALK_WHOLE && learns_more(probe, is_asleep))
        result = read_known_threads(probe, is_asleep);
    return result;
}

enum walk_result probe_identify(struct probe *probe, struct roster *roster)
{
    if (!array_reserve(probe->stack, probe->capacity, probe->walk.depth + 2))
        return WALK_NO_MEMORY;
    mirror_refresh(&probe->code_mirror);
    if (!code_resolve(&probe->walk, &probe->code_mirror))
        return WALK_TORN;
    probe->code_mirror.is_noting = false;
    probe->depth = 0;
    for (size_t i = 0; i < probe->walk.depth; i++) {
        const uint32_t function = roster_identify(roster, &probe->code_mirror, &probe->walk, i);
        if (function == ROSTER_VANISHED)
            return WALK_TORN;
        if (function != FUNCTION_HOST)
            probe->stack[probe->depth++] = function;
    }
    if (probe->depth == 0)
        probe->stack[probe->depth++] = FUNCTION_HOST;
    if (probe->heap.is_collecting)
        probe->stack[probe->depth++] = FUNCTION_COLLECTOR;
    return WALK_WHOLE;
}
