/*
 * slices.h - a bounded timeline on the wall clock: what was on each track's stack, and its heap.
 *
 * When the slices fill their room, the short ones go, by a length that doubles as needed. The
 * latest are spared, unless they are very short. A caller's slice is longer than its callee's and
 * ends later, so no slice outlives the one around it.
 */
#ifndef LUATOP_PROFILE_SLICES_H
#define LUATOP_PROFILE_SLICES_H

#include "profile/snapshot.h"

enum {
    SLICES_LIMIT = 1 << 15,
    HEAP_POINTS_LIMIT = 1 << 13,
};

/* Zeroed, it is empty. The `track` of each item is an id. */
struct slices {
    struct slice *items; /* in the order in which they ended */
    size_t count, capacity;
    uint64_t old_floor_ns, new_floor_ns; /* a slice must be longer than these */

    struct heap_point *heap_points;
    size_t heap_point_count, heap_point_capacity;
    uint64_t heap_period_ns; /* a track needs no two points closer than this */
};

/* Leaves it empty. */
void slices_free(struct slices *slices);

static inline bool slices_wants(const struct slices *slices, uint64_t ns)
{
    return ns > slices->new_floor_ns;
}

/* Without memory these two leave the item out. */
void slices_add(struct slices *slices, struct slice slice);

/* `last` is the latest that this track has added, or zeroed. */
void slices_add_heap_point(struct slices *slices, struct heap_point *last, struct heap_point point);

/* Drops about half of the points, evenly over time and tracks. Returns how many are left. */
size_t slices_halve_heap_points(struct heap_point *points, size_t count);

#endif
