/* pages.h - a large block of memory, of which only the pages in use take up room. */
#ifndef LUATOP_OS_PAGES_H
#define LUATOP_OS_PAGES_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Zeroes memory, and gives back its whole pages until they are used again. */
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

/*
 * Like calloc, which may write to every page. The block is from malloc and not from mmap, since a
 * leak checker in the host must see the pointers in it.
 */
static inline void *pages_allocate(size_t size)
{
    void *block = malloc(size);
    if (block)
        pages_clear(block, size);
    return block;
}

#endif
