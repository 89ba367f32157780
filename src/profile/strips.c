#include "profile/strips.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

void strips_free(struct strips *strips)
{
    for (; strips->count > 0; strips->count--)
        free(strips->items[strips->count - 1].points);
}

/* NULL if it gets none. */
static struct strip *find_strip(struct strips *strips, struct strip_claim *claim, uint32_t function)
{
    struct strip *strip = &strips->items[claim->place];
    if (claim->place < strips->count && strip->function == function)
        return strip;
    if (strips->count < STRIPS_LIMIT) {
        strip = &strips->items[strips->count++];
    } else {
        for (struct strip *other = strips->items; other < strips->items + STRIPS_LIMIT; other++)
            strip = other->total_ns < strip->total_ns ? other : strip;
        if (strip->total_ns > claim->total_ns / 2)
            return NULL;
        free(strip->points);
    }
    *strip = (struct strip){ .function = function };
    claim->place = (uint32_t)(strip - strips->items);
    return strip;
}

/* Adds `point` to `into` if they are of one period. */
static bool join(const struct strip *strip, struct strip_point *into, struct strip_point point)
{
    if (!strip->period_ns || into->start_ns / strip->period_ns != point.start_ns / strip->period_ns)
        return false;
    const uint64_t count = into->count + point.count, total_ns = into->total_ns + point.total_ns;
    if (point.elapsed_ns > into->elapsed_ns)
        *into = point;
    into->count = count;
    into->total_ns = total_ns;
    return true;
}

static void thin(struct strip *strip)
{
    strip->period_ns = strip->period_ns ? 2 * strip->period_ns : SHORTEST_BUCKETED_NS;
    size_t kept = 1;
    for (size_t i = 1; i < strip->count; i++)
        if (!join(strip, &strip->points[kept - 1], strip->points[i]))
            strip->points[kept++] = strip->points[i];
    strip->count = kept;
}

void strips_add(struct strips *strips, struct strip_claim *claim, struct strip_point point)
{
    claim->total_ns += point.total_ns;
    struct strip *strip = find_strip(strips, claim, point.function);
    if (!strip)
        return;
    strip->total_ns = claim->total_ns;
    if (!array_reserve(strip->points, strip->capacity, strip->count + 1))
        return;
    struct strip_point *end = strip->points + strip->count, *place = end;
    while (place > strip->points && place[-1].start_ns > point.start_ns)
        place--;
    if ((place > strip->points && join(strip, place - 1, point)) ||
        (place < end && join(strip, place, point)))
        return;
    memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
    *place = point;
    if (++strip->count == STRIP_POINTS)
        while (strip->count > STRIP_POINTS * 3 / 4)
            thin(strip);
}

bool strips_read(const struct strips *strips, struct snapshot *snapshot)
{
    size_t count = 0;
    for (size_t i = 0; i < strips->count; i++)
        count += strips->items[i].count;
    snapshot->strip_points = malloc((count + 1) * sizeof *snapshot->strip_points);
    for (size_t i = 0; snapshot->strip_points && i < strips->count; i++)
        for (size_t k = 0; k < strips->items[i].count; k++)
            snapshot->strip_points[snapshot->strip_point_count++] = strips->items[i].points[k];
    return snapshot->strip_points != NULL;
}
