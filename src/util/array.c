#include "util/array.h"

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
