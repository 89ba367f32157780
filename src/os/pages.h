/* pages.h - a large block of memory, of which only the pages in use take up room. */
#ifndef LUATOP_OS_PAGES_H
#define LUATOP_OS_PAGES_H

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/*
 * It is zeroed. NULL when memory runs out. Leak checkers do not look into it, so it must hold no
 * pointers from malloc.
 */
static inline void *pages_allocate(size_t size)
{
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static inline void pages_free(void *block, size_t size)
{
    munmap(block, size);
}

/* Gives back the pages that lie wholly within a part of a block. They then read as zeros. */
static inline void pages_discard(void *start, size_t size)
{
    const size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)start % page;
    if (size > skipped)
        madvise((char *)start + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

#endif
