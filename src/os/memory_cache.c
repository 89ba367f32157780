#include "os/memory_cache.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/map.h"

enum {
    BLOCKS_AT_ONCE = 256,
};

static uint16_t slot_of(uintptr_t block)
{
    return (uint16_t)(block / MEMORY_CACHE_BLOCK_BYTES * MAP_MULTIPLIER >>
                      (64 - MEMORY_CACHE_SLOT_BITS));
}

/* Queues a block for the next fetch. A queued slot has `fetched` 0, which is before every round. */
static void expect_block(struct memory_cache *cache, uintptr_t block)
{
    const uint16_t index = slot_of(block);
    struct memory_cache_slot *slot = &cache->slots[index];
    if (slot->address == block && slot->fetched == cache->round)
        return;
    if (slot->fetched || !slot->address)
        cache->expected.slots[cache->expected.count++] = index;
    if (slot->address != block)
        slot->uses = 0;
    slot->address = block;
    slot->fetched = 0;
}

void memory_cache_expect(struct memory_cache *cache, uintptr_t address, size_t size)
{
    for (uintptr_t block = address - address % MEMORY_CACHE_BLOCK_BYTES;
         block < address + size && remote_is_plausible(block); block += MEMORY_CACHE_BLOCK_BYTES)
        expect_block(cache, block);
}

/* Returns how many blocks were fetched or found unreadable; the kernel stops at a bad one. */
static size_t fetch_some(struct memory_cache *cache, const uint16_t *indexes, size_t count)
{
    struct iovec local[BLOCKS_AT_ONCE], remote[BLOCKS_AT_ONCE];
    size_t runs = 0;
    for (size_t i = 0; i < count; i++) {
        const uintptr_t block = cache->slots[indexes[i]].address;
        local[i] = (struct iovec){ cache->blocks[indexes[i]], MEMORY_CACHE_BLOCK_BYTES };
        /* The kernel looks up the pages of each run anew. */
        if (i > 0 && !cache->is_self &&
            block == cache->slots[indexes[i - 1]].address + MEMORY_CACHE_BLOCK_BYTES)
            remote[runs - 1].iov_len += MEMORY_CACHE_BLOCK_BYTES;
        else
            remote[runs++] = (struct iovec){ (void *)block, MEMORY_CACHE_BLOCK_BYTES };
    }
    const ssize_t got = cache->is_self
                            ? remote_gather_self(local, remote, count)
                            : process_vm_readv(cache->tid, local, count, remote, runs, 0);
    const size_t whole = got > 0 ? (size_t)got / MEMORY_CACHE_BLOCK_BYTES : 0;
    cache->is_cut_off |= got < 0 && errno != EFAULT;
    const size_t settled = cache->is_cut_off ? count : MIN(whole + 1, count);
    for (size_t i = 0; i < settled; i++) {
        cache->slots[indexes[i]].fetched = cache->round;
        cache->slots[indexes[i]].is_readable = i < whole;
    }
    return settled;
}

static void fetch_expected(struct memory_cache *cache)
{
    struct memory_cache_list *list = &cache->expected;
    for (size_t done = 0; done < list->count;)
        done += fetch_some(cache, list->slots + done, MIN(list->count - done, BLOCKS_AT_ONCE));
    list->count = 0;
}

void memory_cache_forget(struct memory_cache *cache)
{
    cache->round++;
    cache->is_cut_off = cache->is_learning = false;
}

/* Fetching one block later costs about as much as fetching three in advance for nothing. */
static bool is_worth_expecting(uint8_t uses)
{
    return uses & 1 || __builtin_popcount(uses) >= 2;
}

/* The list stays in order of address, so that neighbours are fetched as one. */
void memory_cache_refresh(struct memory_cache *cache)
{
    memory_cache_forget(cache);
    cache->is_learning = true;
    uint16_t *recent = cache->recent.slots;
    size_t kept = 0;
    for (size_t i = 0; i < cache->recent.count; i++) {
        const uint16_t index = recent[i];
        struct memory_cache_slot *slot = &cache->slots[index];
        slot->is_recent = slot->uses != 0;
        if (!slot->is_recent)
            continue;
        size_t place = kept++;
        for (; place > 0 && cache->slots[recent[place - 1]].address > slot->address; place--)
            recent[place] = recent[place - 1];
        recent[place] = index;
    }
    cache->recent.count = kept;
    for (size_t i = 0; i < kept; i++) {
        struct memory_cache_slot *slot = &cache->slots[recent[i]];
        if (is_worth_expecting(slot->uses))
            expect_block(cache, slot->address);
        slot->uses = (uint8_t)(slot->uses << 1);
    }
}

static const unsigned char *block_at(struct memory_cache *cache, uintptr_t address)
{
    if (!remote_is_plausible(address))
        return NULL;
    const uint16_t index = slot_of(address);
    struct memory_cache_slot *slot = &cache->slots[index];
    expect_block(cache, address);
    if (!slot->fetched)
        fetch_expected(cache);
    if (!slot->is_readable)
        return NULL;
    if (cache->is_learning) {
        if (!slot->is_recent)
            cache->recent.slots[cache->recent.count++] = index;
        slot->is_recent = true;
        slot->uses |= 1;
    }
    return cache->blocks[index];
}

bool memory_cache_read(struct memory_cache *cache, uintptr_t address, void *out, size_t size)
{
    if (cache->local.high) {
        const bool is_within =
            range_holds(cache->local, address) && size <= cache->local.high - address;
        return is_within && memcpy(out, (const void *)address, size);
    }
    size_t done = 0;
    do {
        const size_t offset = (address + done) % MEMORY_CACHE_BLOCK_BYTES;
        const size_t part = MIN(size - done, MEMORY_CACHE_BLOCK_BYTES - offset);
        const unsigned char *block = block_at(cache, address + done - offset);
        if (!block)
            return false;
        memcpy((char *)out + done, block + offset, part);
        done += part;
    } while (done < size);
    return true;
}

bool memory_cache_read_afresh(const struct memory_cache *cache, uintptr_t address, void *out,
                              size_t size)
{
    return cache->is_self ? remote_read_self(address, out, size)
                          : remote_read(cache->tid, address, out, size);
}
