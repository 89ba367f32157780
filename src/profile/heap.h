/*
 * heap.h - who allocated what, and how much of it is still live.
 *
 * Each live block's owner is noted in pages that mirror the script's address space. Neighbouring
 * blocks are allocated and swept together, so that is kinder to the cache than a hash table.
 */
#ifndef LUATOP_PROFILE_HEAP_H
#define LUATOP_PROFILE_HEAP_H

#include "base/map.h"
#include "profile/snapshot.h"
#include "ring/records.h"

/* Both are kept, because a full tree no longer has a node for each function. */
struct heap_owner {
    uint32_t function, node;
    uint64_t alloc_bytes, allocs, live_bytes;
};

struct heap {
    struct heap_owner *owners; /* the first stands for nobody */
    size_t owner_count, owner_capacity;
    struct map owners_by_key;

    struct heap_page *pages; /* the first is not used */
    size_t page_count, page_capacity;
    struct map pages_by_number;
    uint32_t spare_page;

    /* The latest records, for the ones that refer back to them. */
    uint32_t freed_owner;
    uint64_t freed_size;
    struct block allocated;
    uint64_t allocated_bytes; /* as counted */
};

/* `heap` must be zeroed. Call heap_free afterwards, whatever the result. */
bool heap_init(struct heap *heap);
void heap_free(struct heap *heap);

/* For when their state has been closed. */
void heap_release_all(struct heap *heap);

/* Forgets all owners; the blocks that are live then belong to nobody. */
void heap_clear(struct heap *heap);

/*
 * A block that shrinks keeps its owner. One that grows counts by its growth, or whole if that makes
 * it another owner's. What FUNCTION_ROOT allocates is nobody's. False when memory runs out.
 */
bool heap_allocate(struct heap *heap, struct block block, bool resized, uint32_t function,
                   uint32_t node);

void heap_release(struct heap *heap, struct block block);

/* Undoes the latest heap_allocate. */
void heap_retract(struct heap *heap);

/* Fills in what the snapshot's contents ask for. */
void heap_read(const struct heap *heap, struct snapshot *snapshot);

/* Once heap_bytes is known: gives the root what is live and nobody's. */
void heap_read_remainder(struct snapshot *snapshot);

#endif
