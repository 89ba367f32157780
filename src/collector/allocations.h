/*
 * allocations.h - reports each block that Lua allocates, resizes or frees.
 *
 * A record holds only the address and size. The reader knows which function is on top, so the
 * allocator never looks at Lua's stack. Frees are reported during a pause too, or the blocks that
 * they end would stay live for ever.
 */
#ifndef LUATOP_COLLECTOR_ALLOCATIONS_H
#define LUATOP_COLLECTOR_ALLOCATIONS_H

#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

struct collector;

struct allocations {
    lua_Alloc allocate; /* the one that was there */
    void *context;
    /* Nonzero after a block that may be a C function's buffer: the heap's size before it. */
    uint64_t heap_before_suspect;
};

void allocations_watch(struct collector *collector);

/* Takes the wrapper out again, and says whether it could: another may be around it. */
bool allocations_unwatch(struct collector *collector);

/* The wrapper, whose context is the collector. */
void *allocations_allocate(void *context, void *block, size_t old_size, size_t size);

#endif
