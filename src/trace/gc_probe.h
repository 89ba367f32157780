/*
 * gc_probe.h - looks from outside at what the writer's gc is doing.
 *
 * Lua gives no event for its gc or for a finalizer, so the reader looks at each tick.
 */
#ifndef LUATOP_TRACE_GC_PROBE_H
#define LUATOP_TRACE_GC_PROBE_H

#include "os/memory_cache.h"
#include "profile/profile.h"
#include "ring/ring.h"
#include "trace/finalizer_ids.h"
#include "vm/gc_watch.h"

enum {
    GC_MOST_FRAMES = 16
};

/* What a look found. Zeroed, it says that the script's own code was running. */
struct gc_status {
    bool is_in_gc; /* or in a finalizer */
    uint32_t depth;
    uint32_t finalizer[GC_MOST_FRAMES]; /* the functions on its stack, outermost first */
    uint64_t step;                      /* the same throughout one pause, and other in the next */
    uint64_t heap_bytes;
};

struct gc_probe {
    struct memory_cache *memory;
    pid_t own_pid;
    bool has_layout; /* in `watch` */
    struct gc_watch watch;
    struct walk walk;
    uintptr_t finalizer_thread; /* where one was last found */

    /* Of the collector whose records begin at `first_word`. */
    uint64_t first_word;
    struct finalizer_ids ids;
    struct map by_path; /* from a hash of a finalizer's frames to the function of the last one */
};

/* Call gc_probe_free afterwards, whatever the result. False when memory runs out. */
bool gc_probe_init(struct gc_probe *probe, struct profile *profile, const struct id_map *announced);
void gc_probe_free(struct gc_probe *probe);

/* `pid` is the writer's, or 0, and `decoded` the ring's tail. It keeps the profile's CONTENT_GC up
 * to date. */
struct gc_status gc_probe_look(struct gc_probe *probe, const struct ring *ring, pid_t pid,
                               uint64_t decoded);

#endif
