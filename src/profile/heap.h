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

/* `heap` must be zeroed, as it is again after heap_free. On failure it stays so. */
bool heap_init(struct heap *heap);
void heap_free(struct heap *heap);

/* Forgets where the blocks are, but not whose they are. Only heap_read and heap_free may follow. */
void heap_forget_blocks(struct heap *heap);

/* Adds an owner's allocations from another heap, with no live bytes. False without memory. */
bool heap_add_allocations(struct heap *heap, const struct heap_owner *from);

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

/* Adds the memory metrics, and returns the live bytes. Without `is_live` there are none. */
uint64_t heap_read(const struct heap *heap, struct snapshot *snapshot, bool is_live);

#endif
