/*
 * memory_cache.h - a copy of the blocks of remote memory that one sample looks at.
 *
 * A copy is valid for one round, which is one sample. A sample looks at much the same blocks as the
 * last few, so the cache learns which those are and fetches them in one system call.
 */
#ifndef LUATOP_OS_MEMORY_CACHE_H
#define LUATOP_OS_MEMORY_CACHE_H

#include "os/remote.h"

enum {
    MEMORY_CACHE_BLOCK_BYTES = 512,
    MEMORY_CACHE_SLOT_BITS = 10,
    MEMORY_CACHE_SLOTS = 1 << MEMORY_CACHE_SLOT_BITS,
};

struct memory_cache_slot {
    uintptr_t address;
    uint64_t fetched; /* the round in which the block was copied */
    uint8_t uses;     /* a bit for each recent round that read it, the latest lowest */
    bool is_readable;
    bool is_recent; /* it is in the cache's list `recent` */
};

struct memory_cache_list {
    size_t count;
    uint16_t slots[MEMORY_CACHE_SLOTS];
};

/* Zeroed, with `tid` set, it is ready for its first round. */
struct memory_cache {
    pid_t tid;
    bool is_self;     /* `tid` is of this process, which is read as by remote_read_self */
    bool hashes_all;  /* a hash covers all its bytes, as in the process itself; see vm_hash_bytes */
    bool is_cut_off;  /* a read in this round failed because the thread is gone, or forbids it */
    bool is_learning; /* what is read now is fetched in advance for the next rounds */
    struct range
        local; /* unless empty, all that can be read; it is this process's, and not cached */
    uint64_t round;
    struct memory_cache_list recent, expected;
    struct memory_cache_slot slots[MEMORY_CACHE_SLOTS];
    unsigned char blocks[MEMORY_CACHE_SLOTS][MEMORY_CACHE_BLOCK_BYTES];
};

/* Begins a round, so that all copies are out of date. Its reads do not affect later prefetching. */
void memory_cache_forget(struct memory_cache *cache);

/*
 * Begins a round that prefetches what recent rounds read, and notes its own reads for later ones.
 */
void memory_cache_refresh(struct memory_cache *cache);

/* Has these bytes fetched by the same system call as the next block that a read misses. */
void memory_cache_expect(struct memory_cache *cache, uintptr_t address, size_t size);

bool memory_cache_read(struct memory_cache *cache, uintptr_t address, void *out, size_t size);

/* Reads the bytes as they are now, and leaves the cache as it is. */
bool memory_cache_read_afresh(const struct memory_cache *cache, uintptr_t address, void *out,
                              size_t size);

#endif
