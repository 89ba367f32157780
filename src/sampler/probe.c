#include "sampler/probe.h"

#include <stdlib.h>

#include "util/array.h"

enum {
    SIGHTINGS_PER_LATE_SEARCH = 128
};

struct probe *probe_create(const struct task *task)
{
    struct probe *probe = calloc(1, sizeof *probe);
    if (probe) {
        probe->finder.stack = task->stack;
        probe->mirror.tid = task->tid;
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
    if (top && top->proto)
        return false;
    const uint64_t situation =
        hash_word(hash_word(top ? top->key : 0, top ? walk->innermost.catcher : 0), is_asleep);
    uint32_t *sightings = &probe->sightings[situation % PROBE_SITUATIONS];
    const uint32_t seen = (*sightings)++;
    const bool is_due =
        probe->is_in_doubt || (seen & (seen - 1)) == 0 || seen % SIGHTINGS_PER_LATE_SEARCH == 0;
    if (!is_due || finder_search(&probe->finder, &probe->mirror, is_asleep, walk->threads,
                                 walk->thread_count) != FOUND_NEWS)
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

enum walk_result probe_read(struct probe *probe, bool is_asleep)
{
    mirror_refresh(&probe->mirror);
    enum walk_result result = walk_stack(&probe->walk, &probe->finder, &probe->mirror);
    if (result != WALK_WHOLE)
        return result;
    read_heap(probe, is_asleep);
    mirror_stop_noting(&probe->mirror);
    if (!learns_more(probe, is_asleep))
        return result;
    result = walk_stack(&probe->walk, &probe->finder, &probe->mirror);
    if (result == WALK_WHOLE)
        read_heap(probe, is_asleep);
    return result;
}

bool probe_identify(struct probe *probe, struct roster *roster)
{
    if (!array_reserve(probe->stack, probe->capacity, probe->walk.depth + 2))
        return false;
    probe->depth = 0;
    for (size_t i = 0; i < probe->walk.depth; i++) {
        probe->stack[probe->depth] = roster_identify(roster, &probe->mirror, &probe->walk, i);
        probe->depth += probe->stack[probe->depth] != FUNCTION_HOST;
    }
    if (probe->depth == 0)
        probe->stack[probe->depth++] = FUNCTION_HOST;
    if (probe->heap.is_collecting)
        probe->stack[probe->depth++] = FUNCTION_COLLECTOR;
    return true;
}
