/*
 * heap.h - who allocated what in one Lua state, and how much of it is live.
 *
 * A block is *young* until a collection has looked at it. The gc swaps its two whites when it has
 * finished marking, so a young block is known by the white under which it was allocated. When a
 * sweep ends, the blocks of the white before have survived, and are live until they are freed.
 */
#ifndef LUATOP_PROFILE_HEAP_H
#define LUATOP_PROFILE_HEAP_H

#include "profile/block_map.h"
#include "profile/growth.h"
#include "profile/snapshot.h"

struct heap_block {
    uint64_t address, size;
};

/* The node does not imply the function: in a full tree, functions share (other paths) nodes. */
struct heap_origin {
    uint32_t function, node;
    uint32_t row; /* in the profile's steps, of the Lua line that ran or had called C; 0 if none */
};

enum heap_age {
    HEAP_LIVE,
    HEAP_FIRST_WHITE,
    HEAP_SECOND_WHITE,
    HEAP_AGE_COUNT,
};

/* The blocks of one origin. */
struct heap_owner {
    struct heap_origin origin;
    uint32_t peak_number; /* `peak_bytes` is of this peak; at a later one it had its live bytes */
    uint64_t bytes[HEAP_AGE_COUNT];
    uint64_t alloc_bytes, allocs;
    uint64_t peak_bytes, growth_bytes;
    uint64_t counted_bytes; /* in the latest census */
    bool is_listed;         /* in `young_owners` */
};

struct index_list {
    uint32_t *items;
    size_t count, capacity;
};

struct heap {
    /* The first stands for nobody, and has the live bytes of blocks that were not seen. */
    struct heap_owner *owners;
    size_t owner_count, owner_capacity;
    struct map owners_by_key;
    struct block_map blocks;
    struct index_list young_owners, young_pages; /* all that have young blocks, and maybe more */

    uint64_t bytes[HEAP_AGE_COUNT]; /* of all owners */
    uint64_t peak_bytes;            /* the most that was live at the end of a collection */
    uint32_t peak_number;
    struct growth growth;
    bool white;                    /* of the latest allocation */
    bool in_census;                /* one has begun and not ended */
    bool has_census, holds_census; /* the latest has ended; see heap_hold_census */

    /* The latest release and allocation, which a resize and a retraction refer to. */
    uint32_t freed_word;
    uint64_t freed_size;
    struct heap_block allocated;
    uint64_t allocated_bytes; /* what that allocation added to its owner's alloc_bytes */
};

/* `heap` must be zeroed, as it is again after heap_free. On failure it stays so. */
bool heap_init(struct heap *heap);
void heap_free(struct heap *heap);

/* Forgets where the blocks are, but not whose they are. Only reading and heap_free may follow. */
void heap_forget_blocks(struct heap *heap);

/* Forgets all owners; the blocks that exist then belong to nobody. */
void heap_clear(struct heap *heap);

/*
 * A block that is resized keeps its age, and if it shrinks its owner too. One that grows counts by
 * its growth if its owner's call path stays the same, and otherwise by its whole size. Blocks that
 * FUNCTION_ROOT allocates have no owner. False when memory runs out.
 */
bool heap_allocate(struct heap *heap, struct heap_block block, bool resized, bool white,
                   struct heap_origin origin);

void heap_release(struct heap *heap, struct heap_block block);

/* Undoes the latest heap_allocate. */
void heap_retract(struct heap *heap);

struct heap_sweep {
    bool white;          /* the current one */
    uint64_t heap_bytes; /* by Lua's own count */
    uint64_t moment_ns;
};

/* A collection has freed all that it found dead. False when memory runs out. */
bool heap_end_sweep(struct heap *heap, struct heap_sweep sweep);

/*
 * A census counts every block that is reachable. heap_count_block returns the block's index in
 * `owners`. At the end, which is false when memory runs out, exactly those blocks are live. A
 * census that does not end changes no figure.
 */
void heap_begin_census(struct heap *heap);
uint32_t heap_count_block(struct heap *heap, struct heap_block block);
bool heap_end_census(struct heap *heap, uint64_t moment_ns);

/*
 * While a census is held, the figures stay as it left them. When a script has failed, Lua 5.1 and
 * 5.2 collect what it had, and that is no part of its run. The next census ends the hold too.
 */
static inline void heap_hold_census(struct heap *heap, bool holds)
{
    heap->holds_census = holds && heap->has_census;
}

static inline uint64_t heap_owner_live(const struct heap *heap, const struct heap_owner *owner)
{
    return heap->holds_census ? owner->counted_bytes : owner->bytes[HEAP_LIVE];
}

/* Of all owners. */
uint64_t heap_live_bytes(const struct heap *heap);

/* The owner's live bytes when the heap's were highest. */
static inline uint64_t heap_owner_peak(const struct heap *heap, const struct heap_owner *owner)
{
    return owner->peak_number == heap->peak_number ? owner->peak_bytes : owner->bytes[HEAP_LIVE];
}

/*
 * Adds the allocations of a heap that has gone to `sum`, which has no blocks. `sum` keeps the
 * highest peak of those that were added. False when memory runs out.
 */
bool heap_add_past(struct heap *sum, const struct heap *past);

#endif
