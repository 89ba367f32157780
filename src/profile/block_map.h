/*
 * block_map.h - one nonzero word for each block of a Lua heap, by the block's address.
 *
 * The words lie in pages that mirror the script's address space. Neighbouring blocks are allocated
 * and swept together, so that is kinder to the cache than a hash table.
 */
#ifndef LUATOP_PROFILE_BLOCK_MAP_H
#define LUATOP_PROFILE_BLOCK_MAP_H

#include "base/map.h"
#include "base/unlikely.h"

enum {
    BLOCK_GRANULE = 16, /* the distance between the addresses that a page has words for */
    BLOCK_PAGE_WORDS = 1024,
};

struct block_page {
    uint32_t *words;
    uint32_t used;
    uint32_t next_spare;
    bool is_listed; /* for the map's user, who keeps a list of some pages; false in a new page */
};

struct block_map {
    struct block_page *pages; /* the first is not used; one that is empty waits for reuse */
    size_t page_count, page_capacity;
    struct map pages_by_number;
    uint32_t spare_page;
};

/* `blocks` must be zeroed, as it is again after block_map_free. Call that whatever the result. */
bool block_map_init(struct block_map *blocks);
void block_map_free(struct block_map *blocks);

void block_map_clear(struct block_map *blocks);

/*
 * The key of the page that has an address's word. It includes the address's offset within its
 * granule, so each alignment has pages of its own. No two addresses share a word, and an allocator
 * that aligns blocks to granules needs no extra pages.
 */
static inline uint64_t block_page_number(uint64_t address)
{
    return address | (uint64_t)(BLOCK_PAGE_WORDS - 1) * BLOCK_GRANULE;
}

/* The index of an address's page; 0 if it has none. */
static inline uint32_t block_map_find_page(const struct block_map *blocks, uint64_t address)
{
    return map_get(&blocks->pages_by_number, block_page_number(address));
}

/* For an address that has no page. 0 when memory runs out. */
uint32_t block_map_add_page(struct block_map *blocks, uint64_t address);

/* Makes a page spare, once its last word has been taken. */
void block_map_retire_page(struct block_map *blocks, uint32_t page, uint64_t address);

static inline uint32_t *block_map_word(const struct block_map *blocks, uint32_t page,
                                       uint64_t address)
{
    return &blocks->pages[page].words[address / BLOCK_GRANULE % BLOCK_PAGE_WORDS];
}

/* Returns the index of the page; 0 when memory runs out. */
static inline uint32_t block_map_put(struct block_map *blocks, uint64_t address, uint32_t word)
{
    uint32_t page = block_map_find_page(blocks, address);
    if (unlikely(!page))
        page = block_map_add_page(blocks, address);
    if (unlikely(!page))
        return 0;
    uint32_t *place = block_map_word(blocks, page, address);
    blocks->pages[page].used += *place == 0;
    *place = word;
    return page;
}

/* Removes an address's word and returns it; 0 if it has none. */
static inline uint32_t block_map_take(struct block_map *blocks, uint64_t address)
{
    const uint32_t page = block_map_find_page(blocks, address);
    uint32_t *place = page ? block_map_word(blocks, page, address) : NULL;
    const uint32_t word = place ? *place : 0;
    if (!word)
        return 0;
    *place = 0;
    if (unlikely(--blocks->pages[page].used == 0))
        block_map_retire_page(blocks, page, address);
    return word;
}

#endif
