#include "profile/heap.h"

#include <stdlib.h>

#include "base/array.h"

enum {
    NOBODY = 0,
    GRANULE = 16, /* the distance between the addresses that a page has entries for */
    PAGE_GRANULES = 1024,
};

struct heap_page {
    uint32_t *owners; /* one for each granule */
    uint32_t used;
    uint32_t next_spare;
};

bool heap_init(struct heap *heap)
{
    heap->owners = calloc(1, sizeof *heap->owners);
    heap->pages = calloc(1, sizeof *heap->pages);
    heap->owner_count = heap->page_count = 1;
    if (heap->owners && heap->pages && map_init(&heap->owners_by_key) &&
        map_init(&heap->pages_by_number))
        return true;
    heap_free(heap);
    return false;
}

static void free_pages(struct heap *heap)
{
    for (; heap->page_count > 1; heap->page_count--)
        free(heap->pages[heap->page_count - 1].owners);
}

void heap_forget_blocks(struct heap *heap)
{
    free_pages(heap);
    map_free(&heap->owners_by_key);
    map_free(&heap->pages_by_number);
}

void heap_free(struct heap *heap)
{
    heap_forget_blocks(heap);
    free(heap->pages);
    free(heap->owners);
    *heap = (struct heap){ 0 };
}

void heap_clear(struct heap *heap)
{
    free_pages(heap);
    map_clear(&heap->pages_by_number);
    map_clear(&heap->owners_by_key);
    heap->spare_page = 0;
    heap->freed_owner = NOBODY;
    heap->allocated_bytes = 0;
    heap->owner_count = 1;
}

/*
 * The key of the page that has an address's entry. It includes the address's offset within its
 * granule, so each alignment has pages of its own. No two addresses share an entry, and an
 * allocator that aligns blocks to granules needs no extra pages.
 */
static uint64_t page_number(uint64_t address)
{
    return address | (uint64_t)(PAGE_GRANULES - 1) * GRANULE;
}

/* 0 when memory runs out. */
static uint32_t add_page(struct heap *heap, uint64_t number)
{
    if (!heap->spare_page) {
        if (!array_reserve(heap->pages, heap->page_capacity, heap->page_count + 1))
            return 0;
        heap->pages[heap->page_count] =
            (struct heap_page){ .owners = calloc(PAGE_GRANULES, sizeof(uint32_t)) };
        if (!heap->pages[heap->page_count].owners)
            return 0;
        heap->spare_page = (uint32_t)heap->page_count++;
    }
    const uint32_t page = heap->spare_page;
    if (!map_put(&heap->pages_by_number, number, page))
        return 0;
    heap->spare_page = heap->pages[page].next_spare;
    return page;
}

/* NOBODY when memory runs out. */
static uint32_t find_owner(struct heap *heap, uint32_t function, uint32_t node)
{
    const uint64_t key = (uint64_t)function << 32 | node;
    const uint32_t known = map_get(&heap->owners_by_key, key);
    if (known || !array_reserve(heap->owners, heap->owner_capacity, heap->owner_count + 1) ||
        !map_put(&heap->owners_by_key, key, (uint32_t)heap->owner_count))
        return known;
    heap->owners[heap->owner_count] = (struct heap_owner){ .function = function, .node = node };
    return (uint32_t)heap->owner_count++;
}

static bool note_owner(struct heap *heap, struct heap_block block, uint32_t owner)
{
    uint32_t index = map_get(&heap->pages_by_number, page_number(block.address));
    if (!index)
        index = add_page(heap, page_number(block.address));
    if (!index)
        return false;
    struct heap_page *page = &heap->pages[index];
    uint32_t *entry = &page->owners[block.address / GRANULE % PAGE_GRANULES];
    page->used += *entry == NOBODY;
    *entry = owner;
    heap->owners[owner].live_bytes += block.size;
    return true;
}

bool heap_allocate(struct heap *heap, struct heap_block block, bool resized, uint32_t function,
                   uint32_t node)
{
    const uint32_t old_owner = resized ? heap->freed_owner : NOBODY;
    heap->freed_owner = NOBODY;
    heap->allocated_bytes = 0;
    if (resized && block.size <= heap->freed_size)
        return old_owner == NOBODY || note_owner(heap, block, old_owner);
    if (function == FUNCTION_ROOT)
        return true;

    const uint32_t owner = find_owner(heap, function, node);
    if (owner == NOBODY)
        return false;
    heap->allocated = block;
    heap->allocated_bytes = block.size - (owner == old_owner ? heap->freed_size : 0);
    heap->owners[owner].alloc_bytes += heap->allocated_bytes;
    heap->owners[owner].allocs++;
    return note_owner(heap, block, owner);
}

void heap_release(struct heap *heap, struct heap_block block)
{
    heap->freed_owner = NOBODY;
    heap->freed_size = block.size;
    const uint32_t index = map_get(&heap->pages_by_number, page_number(block.address));
    if (!index)
        return;
    struct heap_page *page = &heap->pages[index];
    uint32_t *entry = &page->owners[block.address / GRANULE % PAGE_GRANULES];
    if (*entry == NOBODY)
        return;
    heap->freed_owner = *entry;
    *entry = NOBODY;
    uint64_t *live_bytes = &heap->owners[heap->freed_owner].live_bytes;
    if (heap->freed_size > *live_bytes)
        heap->freed_size = *live_bytes;
    *live_bytes -= heap->freed_size;

    if (--page->used == 0) {
        map_remove(&heap->pages_by_number, page_number(block.address));
        page->next_spare = heap->spare_page;
        heap->spare_page = index;
    }
}

void heap_retract(struct heap *heap)
{
    if (heap->allocated_bytes == 0)
        return;
    heap_release(heap, heap->allocated);
    heap->owners[heap->freed_owner].alloc_bytes -= heap->allocated_bytes;
    heap->owners[heap->freed_owner].allocs--;
    heap->freed_owner = NOBODY;
    heap->allocated_bytes = 0;
}

bool heap_add_allocations(struct heap *heap, const struct heap_owner *from)
{
    const uint32_t owner = find_owner(heap, from->function, from->node);
    if (owner == NOBODY)
        return false;
    heap->owners[owner].alloc_bytes += from->alloc_bytes;
    heap->owners[owner].allocs += from->allocs;
    return true;
}

uint64_t heap_read(const struct heap *heap, struct snapshot *snapshot, bool is_live)
{
    uint64_t owned = 0;
    for (size_t i = 1; i < heap->owner_count; i++) {
        const struct heap_owner *owner = &heap->owners[i];
        const uint64_t live_bytes = is_live ? owner->live_bytes : 0;
        snapshot_add(snapshot, owner->function, owner->node, METRIC_ALLOC, owner->alloc_bytes);
        snapshot_add(snapshot, owner->function, owner->node, METRIC_ALLOCS, owner->allocs);
        snapshot_add(snapshot, owner->function, owner->node, METRIC_LIVE, live_bytes);
        owned += live_bytes;
    }
    return owned;
}
