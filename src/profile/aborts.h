/*
 * aborts.h - counts the traces that LuaJIT gave up compiling, by place and reason.
 *
 * The table owns its texts, which never move or change, so snapshots share them.
 */
#ifndef LUATOP_PROFILE_ABORTS_H
#define LUATOP_PROFILE_ABORTS_H

#include "base/map.h"
#include "profile/snapshot.h"

enum {
    ABORTS_LIMIT = 1 << 13
};

/* Zeroed, it is empty. */
struct aborts {
    struct trace_abort *items;
    size_t count, capacity;
    struct map by_key; /* to an item's index plus 1 */
    bool is_full;      /* a new place or reason has been left out */
};

void aborts_free(struct aborts *aborts);

/* Equal for two aborts if their place and reason are. It is never 0. */
uint64_t aborts_key(const struct trace_abort *item);

/* Adds to the count of a place and a reason, whose texts are clean. False without memory. */
bool aborts_add(struct aborts *aborts, const struct trace_abort *item);

void aborts_clear_counts(struct aborts *aborts);

/* Gives a snapshot that has none those with a count. False when memory runs out. */
bool aborts_read(const struct aborts *aborts, struct snapshot *snapshot);

#endif
