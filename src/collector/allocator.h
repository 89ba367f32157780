/* allocator.h - puts a wrapper around a state's allocator, and takes it out again. */
#ifndef LUATOP_COLLECTOR_ALLOCATOR_H
#define LUATOP_COLLECTOR_ALLOCATOR_H

#include <lua.h>
#include <stdbool.h>

/* The allocator that a wrapper calls. */
struct allocator {
    lua_Alloc allocate; /* NULL while the wrapper is out */
    void *context;
};

static inline void allocator_wrap(struct allocator *inner, lua_State *L, lua_Alloc wrapper,
                                  void *context)
{
    if (inner->allocate)
        return;
    inner->allocate = lua_getallocf(L, &inner->context);
    lua_setallocf(L, wrapper, context);
}

/* False if the wrapper has to stay, because other code has put its own around it. */
static inline bool allocator_unwrap(struct allocator *inner, lua_State *L, lua_Alloc wrapper)
{
    if (inner->allocate && lua_getallocf(L, NULL) == wrapper) {
        lua_setallocf(L, inner->allocate, inner->context);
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
