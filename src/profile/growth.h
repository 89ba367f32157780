/*
 * growth.h - the live bytes of a heap's owners at its recent collections, and how they have grown.
 *
 * Recent collections are up to 16 that are spread over the latter half of the run, or over about
 * its last minute. There are at least two, however old. An owner's growth is how far its least live
 * bytes in the later half of them lie above its least in the earlier half. So what rises and falls
 * again, as old garbage does between two major collections, has not grown.
 */
#ifndef LUATOP_PROFILE_GROWTH_H
#define LUATOP_PROFILE_GROWTH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GROWTH_MOST_POINTS = 16
};

struct growth_entry {
    uint64_t bytes;
    uint32_t owner;
};

/* One collection. Its entries are in the order of their owners, and leave out those with none. */
struct growth_point {
    uint64_t moment_ns;
    struct growth_entry *entries;
    size_t count, capacity;
};

/* Zeroed, it is empty, as it is again after growth_free. */
struct growth {
    struct growth_point *points; /* oldest first */
    size_t count, capacity;
};

void growth_free(struct growth *growth);

/* Whether a collection is so long after the latest point that it is worth the work of another. */
bool growth_is_due(const struct growth *growth, uint64_t moment_ns);

/* Begins the latest point, to which entries are then added. Both are false without memory. */
bool growth_begin_point(struct growth *growth, uint64_t moment_ns);
bool growth_add_entry(struct growth *growth, struct growth_entry entry);

/* Zeroed, it is before the first owner. */
struct growth_cursor {
    size_t places[GROWTH_MOST_POINTS];
};

/* The growth of an owner that comes after all that the cursor has been used for. */
uint64_t growth_of(const struct growth *growth, struct growth_cursor *cursor, uint32_t owner);

#endif
