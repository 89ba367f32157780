/* pages.h - a large block of memory, of which only the pages in use take up room. */
#ifndef LUATOP_OS_PAGES_H
#define LUATOP_OS_PAGES_H

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* It is zeroed. NULL when memory runs out. */
static inline void *pages_allocate(size_t size)
{
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

static inline void pages_free(void *block, size_t size)
{
    munmap(block, size);
}

/* Zeroes part of a block, or memory from malloc. Its whole pages take up no room until reused. */
static inline void pages_clear(void *start, size_t size)
{
    const size_t page = (size_t)getpagesize(), head = MIN(-(uintptr_t)start % page, size);
    const size_t whole = (size - head) / page * page;
    char *const pages = (char *)start + head;
    memset(start, 0, head);
    if (madvise(pages, whole, MADV_DONTNEED) != 0) /* they may be locked */
        memset(pages, 0, whole);
    memset(pages + whole, 0, size - head - whole);
}

#endif
