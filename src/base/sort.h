/* sort.h - a stable radix sort, fast enough to reorder the largest table at a key press. */
#ifndef LUATOP_BASE_SORT_H
#define LUATOP_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

/* -1, 0 or 1, as qsort wants it. */
static inline int sort_compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

struct keyed {
    uint64_t key;
    uint32_t index;
};

/* Room for `count` items and, after them, as many spare ones; NULL when memory runs out. */
struct keyed *sort_allocate(size_t count);

/* Orders by rising key; equal keys keep their order. `spare` has room for `count` items. */
void sort_keyed(struct keyed *items, size_t count, struct keyed *spare);

#endif
