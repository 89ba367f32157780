/* gc.h - tells what the gc of a Lua is doing, from one look at its global state. */
#ifndef LUATOP_VM_GC_H
#define LUATOP_VM_GC_H

#include "vm/objects.h"

/* What the gc keeps in the global state. A field that a version lacks is 0. */
struct vm_gc {
    uintptr_t address; /* of the global state */
    /* Their sum is the heap's size. The first changes only when a step of the gc ends. */
    int64_t threshold, debt;
    uint64_t unpaid_debt;     /* 5.1 keeps apart what earlier steps have left */
    uint64_t last_major_work; /* nonzero while generational mode makes only major collections */
    uint64_t settings;        /* some bit of it changes while a finalizer runs */
    uint8_t white;
    uint8_t phase; /* enum vm_gc_phase */
    bool is_second_white, is_generational;
    bool in_step; /* during a single step, since 5.4.3 */
    uintptr_t objects, sweep_position, finalizable, gray, to_finalize;
    int swept_strings;
    uintptr_t first_survivor, first_newly_old;
};

/* False if no global state is at the address. The second is not served from the cache. */
bool vm_read_gc(struct vm vm, uintptr_t global, struct vm_gc *gc);
bool vm_read_gc_afresh(struct vm vm, uintptr_t global, struct vm_gc *gc);

static inline uint64_t vm_gc_heap_bytes(const struct vm_gc *gc)
{
    return (uint64_t)gc->threshold + (uint64_t)gc->debt;
}

/* Whether no step of the gc has ended between two copies. */
static inline bool vm_is_same_step(const struct vm_gc *gc, const struct vm_gc *other)
{
    return gc->threshold == other->threshold && gc->is_second_white == other->is_second_white;
}

/* Whether it has marked, swept or finalized between two copies. */
bool vm_gc_has_advanced(const struct vm_gc *earlier, const struct vm_gc *later);

/*
 * Whether the gc was marking or sweeping when `gc` was copied; Lua has no single flag for that. The
 * thread may be running. Before 5.4 this misses most steps; gc_steps.h finds those.
 */
bool vm_is_collecting(struct vm vm, const struct vm_gc *gc);

/* 0 if no global state is at the address. */
uint64_t vm_read_heap_bytes(struct vm vm, uintptr_t global);

#endif
