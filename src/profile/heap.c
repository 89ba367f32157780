#include "profile/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"

/* A block's word has its owner in the low bits, then its age, and a mark for the census. */
enum {
    NOBODY = 0,
    AGE_SHIFT = 28,
    OWNER_MASK = (1 << AGE_SHIFT) - 1,
    AGE_MASK = 3 << AGE_SHIFT,
    COUNTED = 1 << (AGE_SHIFT + 2),

    /* In an owner's key. */
    ROW_BITS = 22,
    NODE_BITS = 23,
};

static enum heap_age age_of(uint32_t word)
{
    return (enum heap_age)((word & AGE_MASK) >> AGE_SHIFT);
}

static uint32_t word_of(uint32_t owner, enum heap_age age)
{
    return owner | (uint32_t)age << AGE_SHIFT;
}

static enum heap_age age_under(bool white)
{
    return white ? HEAP_SECOND_WHITE : HEAP_FIRST_WHITE;
}

bool heap_init(struct heap *heap)
{
    heap->owners = calloc(1, sizeof *heap->owners);
    heap->owner_count = 1;
    if (heap->owners && map_init(&heap->owners_by_key) && block_map_init(&heap->blocks))
        return true;
    heap_free(heap);
    return false;
}

void heap_forget_blocks(struct heap *heap)
{
    block_map_free(&heap->blocks);
    map_free(&heap->owners_by_key);
    growth_free(&heap->growth);
    free(heap->young_owners.items);
    free(heap->young_pages.items);
    heap->young_owners = heap->young_pages = (struct index_list){ 0 };
}

void heap_free(struct heap *heap)
{
    heap_forget_blocks(heap);
    free(heap->owners);
    *heap = (struct heap){ 0 };
}

/* What was live stays so, as nobody's. */
void heap_clear(struct heap *heap)
{
    block_map_clear(&heap->blocks);
    map_clear(&heap->owners_by_key);
    growth_free(&heap->growth);
    heap->young_owners.count = heap->young_pages.count = 0;
    heap->freed_word = NOBODY;
    heap->allocated_bytes = 0;
    heap->owner_count = 1;
    heap->has_census = heap->holds_census = false;
    heap->bytes[HEAP_FIRST_WHITE] = heap->bytes[HEAP_SECOND_WHITE] = 0;
    heap->peak_bytes = heap->bytes[HEAP_LIVE];
    heap->owners[NOBODY] =
        (struct heap_owner){ .bytes[HEAP_LIVE] = heap->bytes[HEAP_LIVE],
                             .counted_bytes = heap->owners[NOBODY].counted_bytes };
    heap->peak_number++;
}

/* NOBODY when memory runs out. */
static inline uint32_t find_owner(struct heap *heap, struct heap_origin origin)
{
    const uint64_t key =
        ((uint64_t)origin.function << NODE_BITS | origin.node) << ROW_BITS | origin.row;
    const uint32_t known = map_get(&heap->owners_by_key, key);
    if (known || heap->owner_count > OWNER_MASK ||
        !array_reserve(heap->owners, heap->owner_capacity, heap->owner_count + 1) ||
        !map_put(&heap->owners_by_key, key, (uint32_t)heap->owner_count))
        return known;
    heap->owners[heap->owner_count] = (struct heap_owner){ .origin = origin };
    return (uint32_t)heap->owner_count++;
}

/* A new peak copies nothing. Each owner notes what it had there before that first changes. */
static inline void set_bytes(struct heap *heap, struct heap_owner *owner, enum heap_age age,
                             uint64_t bytes)
{
    if (unlikely(owner->peak_number != heap->peak_number)) {
        owner->peak_bytes = owner->bytes[HEAP_LIVE];
        owner->peak_number = heap->peak_number;
    }
    heap->bytes[age] += bytes - owner->bytes[age];
    owner->bytes[age] = bytes;
}

static inline bool add_to_list(struct index_list *list, uint32_t index, bool *is_listed)
{
    if (!unlikely(!*is_listed))
        return true;
    if (!array_reserve(list->items, list->capacity, list->count + 1))
        return false;
    list->items[list->count++] = index;
    *is_listed = true;
    return true;
}

static inline bool add_block(struct heap *heap, struct heap_block block, uint32_t word)
{
    const uint32_t page = block_map_put(&heap->blocks, block.address, word);
    struct heap_owner *owner = &heap->owners[word & OWNER_MASK];
    if (unlikely(!page))
        return false;
    set_bytes(heap, owner, age_of(word), owner->bytes[age_of(word)] + block.size);
    return add_to_list(&heap->young_pages, page, &heap->blocks.pages[page].is_listed) &&
           add_to_list(&heap->young_owners, word & OWNER_MASK, &owner->is_listed);
}

bool heap_allocate(struct heap *heap, struct heap_block block, bool resized, bool white,
                   struct heap_origin origin)
{
    const uint32_t old_word = resized ? heap->freed_word : NOBODY;
    heap->freed_word = NOBODY;
    heap->allocated_bytes = 0;
    if (resized && block.size <= heap->freed_size)
        return old_word == NOBODY || add_block(heap, block, old_word);
    if (origin.function == FUNCTION_ROOT)
        return true;

    const uint32_t index = find_owner(heap, origin);
    if (index == NOBODY)
        return false;
    const struct heap_origin *before = &heap->owners[old_word & OWNER_MASK].origin;
    const bool is_own = before->function == origin.function && before->node == origin.node;
    heap->allocated = block;
    heap->allocated_bytes = block.size - (is_own ? heap->freed_size : 0);
    heap->owners[index].alloc_bytes += heap->allocated_bytes;
    heap->owners[index].allocs++;
    if (old_word == NOBODY)
        heap->white = white;
    return add_block(heap, block, word_of(index, old_word ? age_of(old_word) : age_under(white)));
}

void heap_release(struct heap *heap, struct heap_block block)
{
    const uint32_t word = block_map_take(&heap->blocks, block.address);
    heap->freed_word = word;
    heap->freed_size = block.size;
    if (word == NOBODY)
        return;
    struct heap_owner *owner = &heap->owners[word & OWNER_MASK];
    heap->freed_size = MIN(block.size, owner->bytes[age_of(word)]);
    set_bytes(heap, owner, age_of(word), owner->bytes[age_of(word)] - heap->freed_size);
}

void heap_retract(struct heap *heap)
{
    if (heap->allocated_bytes == 0)
        return;
    heap_release(heap, heap->allocated);
    struct heap_owner *owner = &heap->owners[heap->freed_word & OWNER_MASK];
    owner->alloc_bytes -= heap->freed_word ? heap->allocated_bytes : 0;
    owner->allocs -= heap->freed_word != NOBODY;
    heap->freed_word = NOBODY;
    heap->allocated_bytes = 0;
}

static bool note_growth(struct heap *heap, uint64_t moment_ns)
{
    if (!growth_begin_point(&heap->growth, moment_ns))
        return false;
    for (uint32_t i = 0; i < heap->owner_count; i++) {
        const struct growth_entry entry = { heap->owners[i].bytes[HEAP_LIVE], i };
        if (entry.bytes > 0 && !growth_add_entry(&heap->growth, entry))
            return false;
    }
    struct growth_cursor cursor = { 0 };
    for (uint32_t i = NOBODY + 1; i < heap->owner_count; i++)
        heap->owners[i].growth_bytes = growth_of(&heap->growth, &cursor, i);
    return true;
}

static void note_peak(struct heap *heap)
{
    if (heap->bytes[HEAP_LIVE] <= heap->peak_bytes)
        return;
    heap->peak_bytes = heap->bytes[HEAP_LIVE];
    heap->peak_number++;
}

/* Makes all young blocks live but those of the age `kept`. Returns whether there are any such. */
static bool promote_words(uint32_t words[BLOCK_PAGE_WORDS], enum heap_age kept)
{
    const uint32_t kept_bits = word_of(NOBODY, kept);
    uint32_t young = 0;
    for (size_t i = 0; i < BLOCK_PAGE_WORDS; i++) {
        words[i] &= ~(uint32_t)AGE_MASK | kept_bits;
        young |= words[i];
    }
    return young & AGE_MASK;
}

/* With HEAP_LIVE as `kept`, no block stays young. */
static void promote(struct heap *heap, enum heap_age kept)
{
    struct index_list *pages = &heap->young_pages, *owners = &heap->young_owners;
    size_t count = 0;
    for (size_t i = 0; i < pages->count; i++) {
        struct block_page *page = &heap->blocks.pages[pages->items[i]];
        page->is_listed = page->used > 0 && promote_words(page->words, kept);
        if (page->is_listed)
            pages->items[count++] = pages->items[i];
    }
    pages->count = count;
    count = 0;
    for (size_t i = 0; i < owners->count; i++) {
        struct heap_owner *owner = &heap->owners[owners->items[i]];
        for (enum heap_age age = HEAP_FIRST_WHITE; age < HEAP_AGE_COUNT; age++) {
            if (age == kept)
                continue;
            set_bytes(heap, owner, HEAP_LIVE, owner->bytes[HEAP_LIVE] + owner->bytes[age]);
            set_bytes(heap, owner, age, 0);
        }
        owner->is_listed = kept != HEAP_LIVE && owner->bytes[kept] > 0;
        if (owner->is_listed)
            owners->items[count++] = owners->items[i];
    }
    owners->count = count;
}

/*
 * If the latest block is of the other white, there has been none since the swap. Any young block of
 * the current white is then from two swaps ago, as when a full collection has finished two cycles.
 */
bool heap_end_sweep(struct heap *heap, struct heap_sweep sweep)
{
    promote(heap, heap->white == sweep.white ? age_under(sweep.white) : HEAP_LIVE);
    struct heap_owner *nobody = &heap->owners[NOBODY];
    const uint64_t owned = heap->bytes[HEAP_LIVE] - nobody->bytes[HEAP_LIVE] +
                           heap->bytes[HEAP_FIRST_WHITE] + heap->bytes[HEAP_SECOND_WHITE];
    set_bytes(heap, nobody, HEAP_LIVE, sweep.heap_bytes - MIN(owned, sweep.heap_bytes));
    if (heap->holds_census)
        return true;
    note_peak(heap);
    return !growth_is_due(&heap->growth, sweep.moment_ns) || note_growth(heap, sweep.moment_ns);
}

void heap_begin_census(struct heap *heap)
{
    for (size_t page = 1; heap->in_census && page < heap->blocks.page_count; page++)
        for (size_t i = 0; i < BLOCK_PAGE_WORDS; i++)
            heap->blocks.pages[page].words[i] &= ~(uint32_t)COUNTED;
    for (size_t i = 0; i < heap->owner_count; i++)
        heap->owners[i].counted_bytes = 0;
    heap->in_census = true;
    heap->has_census = heap->holds_census = false;
}

uint32_t heap_count_block(struct heap *heap, struct heap_block block)
{
    const uint32_t page = block_map_find_page(&heap->blocks, block.address);
    uint32_t *place = page ? block_map_word(&heap->blocks, page, block.address) : NULL;
    const uint32_t word = place ? *place : NOBODY;
    if (!(word & COUNTED))
        heap->owners[word & OWNER_MASK].counted_bytes += block.size;
    if (word)
        *place |= COUNTED;
    return word & OWNER_MASK;
}

/* Returns whether any block was not counted. */
static bool sort_words(uint32_t words[BLOCK_PAGE_WORDS], enum heap_age of_uncounted)
{
    uint32_t young = 0;
    for (size_t i = 0; i < BLOCK_PAGE_WORDS; i++) {
        const bool is_live = !words[i] || (words[i] & COUNTED);
        words[i] = word_of(words[i] & OWNER_MASK, is_live ? HEAP_LIVE : of_uncounted);
        young |= words[i];
    }
    return young & AGE_MASK;
}

/* What was not counted is young again, so the gc has the last word on it. */
bool heap_end_census(struct heap *heap, uint64_t moment_ns)
{
    const enum heap_age young = age_under(heap->white), other = age_under(!heap->white);
    bool fits = true;
    heap->in_census = false;
    heap->has_census = true;
    for (uint32_t i = 1; i < heap->blocks.page_count; i++) {
        struct block_page *page = &heap->blocks.pages[i];
        if (page->used > 0 && sort_words(page->words, young))
            fits &= add_to_list(&heap->young_pages, i, &page->is_listed);
    }
    set_bytes(heap, &heap->owners[NOBODY], HEAP_LIVE, heap->owners[NOBODY].counted_bytes);
    for (uint32_t i = NOBODY + 1; i < heap->owner_count; i++) {
        struct heap_owner *owner = &heap->owners[i];
        const uint64_t all = owner->bytes[HEAP_LIVE] + owner->bytes[young] + owner->bytes[other];
        owner->counted_bytes = MIN(owner->counted_bytes, all);
        set_bytes(heap, owner, HEAP_LIVE, owner->counted_bytes);
        set_bytes(heap, owner, young, all - owner->bytes[HEAP_LIVE]);
        set_bytes(heap, owner, other, 0);
        if (owner->bytes[young] > 0)
            fits &= add_to_list(&heap->young_owners, i, &owner->is_listed);
    }
    note_peak(heap);
    return fits && note_growth(heap, moment_ns);
}

uint64_t heap_live_bytes(const struct heap *heap)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < heap->owner_count; i++)
        bytes += heap_owner_live(heap, &heap->owners[i]);
    return bytes;
}

bool heap_add_past(struct heap *sum, const struct heap *past)
{
    const bool is_higher = past->peak_bytes > sum->peak_bytes;
    sum->peak_number += is_higher; /* the owners of `sum` have no live bytes, so this zeroes all */
    sum->peak_bytes = MAX(sum->peak_bytes, past->peak_bytes);
    for (size_t i = 0; i < past->owner_count; i++) {
        const struct heap_owner *from = &past->owners[i];
        const uint32_t index = i == NOBODY ? NOBODY : find_owner(sum, from->origin);
        if (index == NOBODY && i != NOBODY)
            return false;
        struct heap_owner *owner = &sum->owners[index];
        owner->alloc_bytes += from->alloc_bytes;
        owner->allocs += from->allocs;
        if (is_higher) {
            owner->peak_bytes = heap_owner_peak(past, from);
            owner->peak_number = sum->peak_number;
        }
    }
    return true;
}
