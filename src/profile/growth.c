#include "profile/growth.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"

enum {
    UPDATES_PER_POINT = 8 /* how often the latest point may be replaced before it is kept */
};

static const uint64_t widest_spacing_ns = 4 * NS_PER_SECOND;

void growth_free(struct growth *growth)
{
    for (size_t i = 0; i < growth->count; i++)
        free(growth->points[i].entries);
    free(growth->points);
    *growth = (struct growth){ 0 };
}

static uint64_t spacing_at(uint64_t moment_ns)
{
    return MIN(moment_ns / GROWTH_MOST_POINTS / 2, widest_spacing_ns);
}

bool growth_is_due(const struct growth *growth, uint64_t moment_ns)
{
    return growth->count == 0 || moment_ns >= growth->points[growth->count - 1].moment_ns +
                                                  spacing_at(moment_ns) / UPDATES_PER_POINT;
}

static void drop_point(struct growth *growth, size_t index)
{
    free(growth->points[index].entries);
    growth->count--;
    memmove(&growth->points[index], &growth->points[index + 1],
            (growth->count - index) * sizeof *growth->points);
}

bool growth_begin_point(struct growth *growth, uint64_t moment_ns)
{
    if (!array_reserve(growth->points, growth->capacity, growth->count + 1))
        return false;
    const struct growth_point *end = growth->points + growth->count;
    if (growth->count >= 2 && end[-1].moment_ns < end[-2].moment_ns + spacing_at(end[-1].moment_ns))
        drop_point(growth, growth->count - 1);
    while (growth->count == GROWTH_MOST_POINTS ||
           (growth->count >= 2 && growth->points[0].moment_ns < moment_ns / 2))
        drop_point(growth, 0);
    growth->points[growth->count++] = (struct growth_point){ .moment_ns = moment_ns };
    return true;
}

bool growth_add_entry(struct growth *growth, struct growth_entry entry)
{
    struct growth_point *point = &growth->points[growth->count - 1];
    if (!array_reserve(point->entries, point->capacity, point->count + 1))
        return false;
    point->entries[point->count++] = entry;
    return true;
}

static uint64_t bytes_at(const struct growth_point *point, size_t *place, uint32_t owner)
{
    while (*place < point->count && point->entries[*place].owner < owner)
        ++*place;
    return *place < point->count && point->entries[*place].owner == owner
               ? point->entries[*place].bytes
               : 0;
}

uint64_t growth_of(const struct growth *growth, struct growth_cursor *cursor, uint32_t owner)
{
    uint64_t earlier = UINT64_MAX, later = UINT64_MAX;
    /* The latest comes first, since most owners have nothing there. */
    for (size_t i = growth->count; later > 0 && i-- > 0;) {
        uint64_t *least = i < growth->count / 2 ? &earlier : &later;
        const uint64_t bytes = bytes_at(&growth->points[i], &cursor->places[i], owner);
        *least = MIN(*least, bytes);
    }
    return later > earlier ? later - earlier : 0;
}
