#include "vm/memory.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/map.h"

enum {
    MOST_PREFETCHED = 65536,
    MOST_HASHED = 4096,
    MOST_HASHED_OF_ALL = 1 << 24,
};

void vm_prefetch(struct memory_cache *memory, uintptr_t address, size_t size)
{
    if (memory)
        memory_cache_expect(memory, address, MIN(size, MOST_PREFETCHED));
}

uint64_t vm_hash_bytes(struct memory_cache *memory, uint64_t hash, uintptr_t address, size_t size)
{
    if (!memory)
        return hash_bytes(hash, (const void *)address, size);
    const size_t taken = MIN(size, (size_t)(memory->hashes_all ? MOST_HASHED_OF_ALL : MOST_HASHED));
    char *start = taken > 0 ? malloc(taken) : NULL;
    vm_prefetch(memory, address, taken);
    const bool is_read = start && vm_read(memory, address, start, taken);
    hash = hash_bytes(taken < size ? hash_word(hash, size) : hash, start, is_read ? taken : 0);
    free(start);
    return hash;
}
