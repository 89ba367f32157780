/* array.h - growable arrays. */
#ifndef LUATOP_BASE_ARRAY_H
#define LUATOP_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* To be freed by the caller. NULL only when memory runs out, even for no items. */
void *array_copy(const void *items, size_t count, size_t item_size);

bool array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);

/*
 * Makes room for `wanted` items in the array `items`, which may move; new items are not
 * initialised. False, with the array unchanged, when memory runs out.
 */
#define array_reserve(items, capacity, wanted) \
    ((wanted) <= (capacity) ||                 \
     array_grow(&(items), &(capacity), wanted, sizeof(__typeof__(*(items)))))

#endif
