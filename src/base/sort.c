#include "base/sort.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEW_ITEMS = 48,
    KEY_BITS = 64
};

struct keyed *sort_allocate(size_t count)
{
    return reallocarray(NULL, count + 1, 2 * sizeof(struct keyed));
}

static void sort_few(struct keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const struct keyed item = items[i];
        size_t place = i;
        for (; place > 0 && items[place - 1].key > item.key; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static void distribute(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
    uint32_t places[UCHAR_MAX + 1] = { 0 };
    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift) & UCHAR_MAX]++;
    for (uint32_t digit = 0, start = 0; digit <= UCHAR_MAX; digit++) {
        const uint32_t size = places[digit];
        places[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) & UCHAR_MAX]++] = from[i];
}

void sort_keyed(struct keyed *items, size_t count, struct keyed *spare)
{
    if (count <= FEW_ITEMS) {
        sort_few(items, count);
        return;
    }
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= items[i].key ^ items[0].key;

    struct keyed *from = items, *to = spare;
    for (unsigned shift = 0; shift < KEY_BITS; shift += CHAR_BIT) {
        if (((varying >> shift) & UCHAR_MAX) == 0)
            continue;
        distribute(from, to, count, shift);
        struct keyed *const emptied = from;
        from = to;
        to = emptied;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}
