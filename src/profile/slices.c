#include "profile/slices.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/map.h"

enum {
    SPARED_SLICES = SLICES_LIMIT / 4,
    SHORTEST_HEAP_PERIOD_NS = 1000000,
};

void slices_free(struct slices *slices)
{
    free(slices->items);
    free(slices->heap_points);
    *slices = (struct slices){ 0 };
}

static void drop_short(struct slices *slices)
{
    size_t kept = 0;
    for (size_t i = 0; i < slices->count; i++) {
        const bool is_old = i + SPARED_SLICES < slices->count;
        if (slices->items[i].ns > (is_old ? slices->old_floor_ns : slices->new_floor_ns))
            slices->items[kept++] = slices->items[i];
    }
    slices->count = kept;
}

void slices_add(struct slices *slices, struct slice slice)
{
    if (!slices_wants(slices, slice.ns) ||
        !array_reserve(slices->items, slices->capacity, slices->count + 1))
        return;
    slices->items[slices->count++] = slice;
    if (slices->count < SLICES_LIMIT)
        return;
    for (drop_short(slices); slices->count > SLICES_LIMIT * 3 / 4; drop_short(slices)) {
        slices->old_floor_ns = MAX(2 * slices->old_floor_ns + 1, 1023);
        slices->new_floor_ns = MIN(slices->old_floor_ns, SHORTEST_BUCKETED_NS);
    }
}

/* Every other point would favour one of two tracks that take turns, so a hash chooses in a pair. */
size_t slices_halve_heap_points(struct heap_point *points, size_t count)
{
    for (size_t i = 0; i < count / 2; i++)
        points[i] = points[2 * i + (hash_word(count, i) >> 40 & 1)];
    return count / 2;
}

void slices_add_heap_point(struct slices *slices, struct heap_point *last, struct heap_point point)
{
    const uint64_t period_ns = MAX(slices->heap_period_ns, SHORTEST_HEAP_PERIOD_NS);
    if (point.bytes == 0 || point.bytes == last->bytes ||
        (last->bytes && point.at_ns < last->at_ns + period_ns) ||
        !array_reserve(slices->heap_points, slices->heap_point_capacity,
                       slices->heap_point_count + 1))
        return;
    slices->heap_points[slices->heap_point_count++] = *last = point;
    if (slices->heap_point_count < HEAP_POINTS_LIMIT)
        return;
    slices->heap_point_count = slices_halve_heap_points(slices->heap_points, HEAP_POINTS_LIMIT);
    slices->heap_period_ns = MIN(2 * period_ns, MAX(point.at_ns, period_ns));
}
