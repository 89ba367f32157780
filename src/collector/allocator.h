/* allocator.h - puts a wrapper around a state's allocator, and takes it out again. */
#ifndef LUATOP_COLLECTOR_ALLOCATOR_H
#define LUATOP_COLLECTOR_ALLOCATOR_H

#include "vm/heap_list.h"

/* `inner` is the allocator that the wrapper calls. Its function is NULL while the wrapper is out.
 */
static inline void allocator_wrap(struct allocator *inner, lua_State *L, lua_Alloc wrapper,
                                  void *context)
{
    if (inner->allocate)
        return;
    *inner = *vm_allocator(L);
    *vm_allocator(L) = (struct allocator){ wrapper, context };
}

/* False if the wrapper has to stay, because other code has put its own around it. */
static inline bool allocator_unwrap(struct allocator *inner, lua_State *L, lua_Alloc wrapper)
{
    if (inner->allocate && vm_allocator(L)->allocate == wrapper) {
        vm_replace_allocator(L, *inner);
        inner->allocate = NULL;
    }
    return !inner->allocate;
}

static inline void *allocator_call(const struct allocator *inner, void *block, size_t old_size,
                                   size_t size)
{
    return inner->allocate(inner->context, block, old_size, size);
}

#endif
