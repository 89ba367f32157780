#include "trace/gc_probe.h"

#include <stdlib.h>

#include "os/seccomp.h"
#include "vm/states.h"

bool gc_probe_init(struct gc_probe *probe)
{
    probe->memory = calloc(1, sizeof *probe->memory);
    return probe->memory;
}

void gc_probe_free(struct gc_probe *probe)
{
    free(probe->memory);
}

struct gc_status gc_probe_look(struct gc_probe *probe, const struct ring *ring, pid_t pid,
                               struct profile *profile)
{
    if (!pid || ring->ended_at || (pid == getpid() && !seccomp_allows_tuning()))
        return (struct gc_status){ 0 };
    probe->memory->tid = pid;
    memory_cache_refresh(probe->memory);
    const struct heap_status heap = vm_read_heap(probe->memory, ring->peek_addresses.global);
    if (heap.bytes)
        profile->contents |= CONTENT_GC;
    return (
        struct gc_status){ .is_in_gc = heap.is_in_gc, .step = heap.step, .heap_bytes = heap.bytes };
}
