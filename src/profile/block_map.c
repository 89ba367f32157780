#include "profile/block_map.h"

#include <stdlib.h>

#include "base/array.h"

bool block_map_init(struct block_map *blocks)
{
    blocks->pages = calloc(1, sizeof *blocks->pages);
    blocks->page_count = 1;
    return blocks->pages && map_init(&blocks->pages_by_number);
}

static void free_pages(struct block_map *blocks)
{
    for (; blocks->page_count > 1; blocks->page_count--)
        free(blocks->pages[blocks->page_count - 1].words);
}

void block_map_free(struct block_map *blocks)
{
    free_pages(blocks);
    free(blocks->pages);
    map_free(&blocks->pages_by_number);
    *blocks = (struct block_map){ 0 };
}

void block_map_clear(struct block_map *blocks)
{
    free_pages(blocks);
    map_clear(&blocks->pages_by_number);
    blocks->spare_page = 0;
}

uint32_t block_map_add_page(struct block_map *blocks, uint64_t address)
{
    if (!blocks->spare_page) {
        if (!array_reserve(blocks->pages, blocks->page_capacity, blocks->page_count + 1))
            return 0;
        blocks->pages[blocks->page_count] =
            (struct block_page){ .words = calloc(BLOCK_PAGE_WORDS, sizeof(uint32_t)) };
        if (!blocks->pages[blocks->page_count].words)
            return 0;
        blocks->spare_page = (uint32_t)blocks->page_count++;
    }
    const uint32_t page = blocks->spare_page;
    if (!map_put(&blocks->pages_by_number, block_page_number(address), page))
        return 0;
    blocks->spare_page = blocks->pages[page].next_spare;
    return page;
}

void block_map_retire_page(struct block_map *blocks, uint32_t page, uint64_t address)
{
    map_remove(&blocks->pages_by_number, block_page_number(address));
    blocks->pages[page].next_spare = blocks->spare_page;
    blocks->spare_page = page;
}
