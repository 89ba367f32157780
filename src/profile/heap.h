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

struct heap_block {
    uint64_t address, size;
};

/* The node does not imply the function: in a full tree, functions share (other paths) nodes. */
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

    /* The latest release and allocation, which a resize and a retraction refer to. */
    uint32_t freed_owner;
    uint64_t freed_size;
    struct heap_block allocated;
    uint64_t allocated_bytes; /* what that allocation added to its owner's alloc_bytes */
};

/* `heap` must be zeroed. Call heap_free afterwards, whatever the result. */
bool heap_init(struct heap *heap);
void heap_free(struct heap *heap);

/* Makes all blocks dead, as when their state has been closed. */
void heap_release_all(struct heap *heap);

/* Forgets all owners; the blocks that are live then belong to nobody. */
void heap_clear(struct heap *heap);

/*
 * A block that shrinks keeps its owner. A block that grows counts by its growth if its owner stays
 * the same, and otherwise by its whole size. Blocks that FUNCTION_ROOT allocates have no owner.
 * False when memory runs out.
 */
bool heap_allocate(struct heap *heap, struct heap_block block, bool resized, uint32_t function,
                   uint32_t node);

void heap_release(struct heap *heap, struct heap_block block);

/* Undoes the latest heap_allocate. */
void heap_retract(struct heap *heap);

/* Adds the memory metrics. The part of heap_bytes that has no owner goes to the root path. */
void heap_read(const struct heap *heap, struct snapshot *snapshot);

#endif
