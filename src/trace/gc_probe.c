#include "trace/gc_probe.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "os/pages.h"
#include "vm/identify.h"
#include "vm/luajit_gc.h"

enum {
    MOST_PATHS = 1 << 18
};

bool gc_probe_init(struct gc_probe *probe, struct profile *profile, const struct id_map *announced)
{
    probe->own_pid = getpid();
    probe->memory = pages_allocate(sizeof *probe->memory);
    if (probe->memory)
        probe->memory->hashes_all = true;
    probe->first_word = UINT64_MAX;
    probe->ids.announced = announced;
    return function_ids_init(&probe->ids.sampled, profile, false) && probe->memory &&
           map_init(&probe->by_path);
}

void gc_probe_free(struct gc_probe *probe)
{
    function_ids_free(&probe->ids.sampled);
    map_free(&probe->by_path);
    walk_free(&probe->walk);
    if (probe->memory)
        pages_free(probe->memory, sizeof *probe->memory);
}

/*
 * A finalizer runs on the thread of the latest event, unless that has ended. Then it is one that
 * has resumed a coroutine, or one that the host or lua_close has set off on the main thread.
 */
static enum gc_stack walk_finalizer(struct gc_probe *probe, const struct ring *ring)
{
    struct ring_position position;
    if (!vm_get(probe->memory, ring->peek_addresses.position, &position))
        return GC_STACK_UNKNOWN;
    const uintptr_t threads[] = { (uintptr_t)position.thread, probe->finalizer_thread,
                                  ring->peek_addresses.main_thread };
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++) {
        const enum gc_stack found =
            gc_watch_walk(&probe->watch, probe->memory, threads[i], &probe->walk);
        if (found == GC_STACK_FINALIZER)
            probe->finalizer_thread = threads[i];
        if (found == GC_STACK_FINALIZER || (found == GC_STACK_ORDINARY && i == 0))
            return found;
    }
    return GC_STACK_UNKNOWN;
}

/* A coroutine that a finalizer resumes has events, so its time is its own. */
static bool is_finalizing(struct gc_probe *probe, const struct ring *ring,
                          enum gc_activity activity)
{
    const enum gc_stack found = walk_finalizer(probe, ring);
    if (found == GC_STACK_FINALIZER)
        return true;
    probe->walk.depth = 0;
    return activity == GC_FINALIZING &&
           !(found == GC_STACK_ORDINARY &&
             gc_watch_is_in_same_finalizer(&probe->watch, probe->memory));
}

/* The hashes of the walk's paths, from the shortest on. Returns how many there are. */
static uint32_t hash_paths(const struct walk *walk, uint64_t paths[GC_MOST_FRAMES])
{
    const uint32_t count = (uint32_t)MIN(walk->depth, GC_MOST_FRAMES);
    for (uint32_t i = 0; i < count; i++)
        paths[i] = hash_word(i ? paths[i - 1] : 0, walk->frames[i].key);
    return count;
}

/* False while the collector's marks cannot be understood, because its first record is waiting. */
static bool follow_collector(struct gc_probe *probe, const struct ring *ring, uint64_t decoded)
{
    const uint64_t first_word = ring->peek_addresses.first_word;
    if (first_word != probe->first_word) {
        probe->first_word = first_word;
        probe->ids.functions = ring->peek_addresses.functions;
        function_ids_begin_process(&probe->ids.sampled, probe->memory->tid);
        map_clear(&probe->by_path);
    }
    return decoded > first_word;
}

/*
 * The frames are read while they change, so a walk may show a stack that never was. A path is
 * therefore believed only once two walks in a row have found it. The time of one that is not goes
 * to the longest part of it that is.
 */
static void identify_frames(struct gc_probe *probe, const struct ring *ring,
                            struct gc_status *status)
{
    uint64_t paths[GC_MOST_FRAMES], again[GC_MOST_FRAMES];
    const uint32_t count = hash_paths(&probe->walk, paths);
    uint32_t depth = 0;
    while (depth < count && (status->finalizer[depth] = map_get(&probe->by_path, paths[depth])))
        depth++;
    status->depth = depth;
    if (depth == count ||
        probe->walk.frames[0].c_function == ring->peek_addresses.sentinel_finalizer)
        return;

    memory_cache_forget(probe->memory);
    const uint32_t count_again =
        walk_finalizer(probe, ring) == GC_STACK_FINALIZER ? hash_paths(&probe->walk, again) : 0;
    if (probe->by_path.count >= MOST_PATHS)
        map_clear(&probe->by_path);
    for (; depth < MIN(count, count_again) && again[depth] == paths[depth]; depth++) {
        const uint32_t function =
            finalizer_ids_identify(&probe->ids, probe->memory, &probe->walk.frames[depth]);
        if (function == FUNCTION_ROOT)
            break;
        map_put(&probe->by_path, paths[depth],
                function); /* without memory, it is looked up again */
        status->finalizer[status->depth++] = function;
    }
}

/* Its finalizers count as the gc's own work. */
static struct gc_status look_at_luajit(struct gc_probe *probe, uint64_t cycles, bool counted_white)
{
    struct vm_luajit_gc gc;
    if (!vm_read_luajit_gc(probe->memory, probe->watch.address, &gc))
        return (struct gc_status){ 0 };
    probe->ids.sampled.profile->contents |= CONTENT_GC;
    /* A steady program has the same threshold in every cycle, so that must agree too. */
    const uint64_t cycle = cycles + (gc.is_marking || gc.is_second_white != counted_white);
    return (struct gc_status){
        .is_in_gc = gc.is_working,
        .step = hash_word(gc.threshold, cycle),
        .heap_bytes = gc.heap_bytes,
    };
}

struct gc_status gc_probe_look(struct gc_probe *probe, const struct ring *ring, pid_t pid,
                               uint64_t decoded)
{
    const uint64_t cycles = ring->status.gc_cycles;
    const bool counted_white = ring->counted_white;
    enum gc_activity activity = GC_UNREADABLE;
    if (pid && ring->status.number) {
        probe->memory->tid = pid;
        probe->memory->is_self = pid == probe->own_pid;
        probe->watch.address = ring->peek_addresses.global;
        probe->watch.running_thread =
            ring->peek_addresses.position + offsetof(struct ring_position, thread);
        probe->watch.signs = ring->peek_addresses.finalizer_signs;
        memory_cache_refresh(probe->memory);
        /* All states of a ring are of one Lua. */
        probe->has_layout =
            probe->has_layout || vm_identify(probe->memory, ring->peek_addresses.main_thread,
                                             &probe->watch.layout) == VM_KIND_SUPPORTED;
        if (probe->has_layout && vm_is_luajit(&probe->watch.layout))
            return look_at_luajit(probe, cycles, counted_white);
        if (probe->has_layout)
            activity = gc_watch_look(&probe->watch, probe->memory);
    }
    if (activity != GC_UNREADABLE)
        probe->ids.sampled.profile->contents |= CONTENT_GC;
    if (activity == GC_UNREADABLE)
        return (struct gc_status){ 0 };

    struct gc_status status = {
        .is_in_gc = activity == GC_COLLECTING,
        .step = gc_watch_pause(&probe->watch, activity, cycles, counted_white),
        .heap_bytes = vm_gc_heap_bytes(&probe->watch.gc),
    };
    if (activity == GC_AT_REST || activity == GC_COLLECTING)
        return status;
    status.is_in_gc = is_finalizing(probe, ring, activity);
    if (probe->walk.depth > 0 && follow_collector(probe, ring, decoded))
        identify_frames(probe, ring, &status);
    return status;
}
