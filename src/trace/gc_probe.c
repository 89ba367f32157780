#include "trace/gc_probe.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "trace/writer_process.h"

/* More can only come from a damaged ring. */
#define MOST_CYCLES (UINT64_C(1) << 48)

bool gc_probe_init(struct gc_probe *probe)
{
    probe->own_pid = getpid();
    probe->memory = calloc(1, sizeof *probe->memory);
    return probe->memory;
}

void gc_probe_free(struct gc_probe *probe)
{
    walk_free(&probe->walk);
    free(probe->memory);
}

/* The running thread is the one of the latest event. With none, Lua finalizes on the main thread.
 */
static enum gc_stack walk_finalizer(struct gc_probe *probe, const struct ring *ring)
{
    struct ring_position position;
    const enum gc_stack found =
        vm_get(probe->memory, ring->peek_addresses.position, &position)
            ? gc_watch_walk(&probe->watch, probe->memory, (uintptr_t)position.thread, &probe->walk)
            : GC_STACK_UNKNOWN;
    return found != GC_STACK_UNKNOWN
               ? found
               : gc_watch_walk(&probe->watch, probe->memory, ring->peek_addresses.main_thread,
                               &probe->walk);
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

uint64_t gc_probe_cycles(const struct ring *ring, const struct profile *profile)
{
    const uint64_t cycles = ring->gc_cycles;
    return profile->contents & CONTENT_GC ? MIN(cycles, MOST_CYCLES) : 0;
}

struct gc_status gc_probe_look(struct gc_probe *probe, const struct ring *ring, pid_t pid,
                               struct profile *profile)
{
    const uint64_t cycles = ring->gc_cycles;
    const bool counted_white = ring->counted_white;
    enum gc_activity activity = GC_UNREADABLE;
    if (pid && !ring->ended_at) {
        probe->memory->tid = pid;
        probe->memory->is_self = pid == probe->own_pid;
        probe->watch.address = ring->peek_addresses.global;
        probe->watch.signs = ring->peek_addresses.finalizer_signs;
        memory_cache_refresh(probe->memory);
        activity = gc_watch_look(&probe->watch, probe->memory);
    }
    if (activity != GC_UNREADABLE || writer_was_readable())
        profile->contents |= CONTENT_GC;
    if (activity == GC_UNREADABLE)
        return (struct gc_status){ 0 };

    struct gc_status status = {
        .is_in_gc = activity == GC_COLLECTING,
        .step = gc_watch_pause(&probe->watch, activity, cycles, counted_white),
        .heap_bytes = vm_heap_bytes(&probe->watch.global),
    };
    if (activity == GC_FINALIZING || activity == GC_STOPPED_OR_FINALIZING)
        status.is_in_gc = is_finalizing(probe, ring, activity);
    return status;
}
