/*
 * memory.h - the one way in which vm/ reads a Lua that need not be in this process.
 *
 * `memory` is the cache of another process's memory, or NULL for this process's own. A pointer that
 * was read through it is only an address, to be read through it in turn: in another process it may
 * be anything, so every read may fail and every count must be bounded.
 */
#ifndef LUATOP_VM_MEMORY_H
#define LUATOP_VM_MEMORY_H

#include "os/memory_cache.h"
#include "vm/layout.h"

/* One Lua, and the way to its memory. */
struct vm {
    const struct vm_layout *layout;
    struct memory_cache *memory;
};

static inline bool vm_read(struct memory_cache *memory, uintptr_t address, void *out, size_t size)
{
    if (memory)
        return memory_cache_read(memory, address, out, size);
    if (address)
        memcpy(out, (const void *)address, size);
    return address != 0;
}

/* Reads item `index` of an array whose items have the type of `*out`. */
#define vm_item(memory, array, index, out)                                                  \
    vm_read(memory, (uintptr_t)(array) + (size_t)(index) * sizeof(__typeof__(*(out))), out, \
            sizeof(__typeof__(*(out))))
#define vm_get(memory, address, out) vm_item(memory, address, 0, out)

/* Says that these bytes will be read, so that another process's are fetched all at once. */
void vm_prefetch(struct memory_cache *memory, uintptr_t address, size_t size);

/*
 * Adds bytes to a running hash. Of another process's, only the start counts, unless the cache has
 * `hashes_all`.
 */
uint64_t vm_hash_bytes(struct memory_cache *memory, uint64_t hash, uintptr_t address, size_t size);

#endif
