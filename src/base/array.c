#include "base/array.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_CAPACITY = 8
};

bool array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = *capacity < SMALLEST_CAPACITY ? SMALLEST_CAPACITY : *capacity * 2;
    if (grown < wanted)
        grown = wanted;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

void *array_copy(const void *items, size_t count, size_t item_size)
{
    void *copy = malloc(count * item_size + 1);
    return copy && count > 0 ? memcpy(copy, items, count * item_size) : copy;
}
