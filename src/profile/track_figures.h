/*
 * track_figures.h - one track's part of the profile's figures.
 *
 * The profile keeps each figure once, as the sum over all tracks. Before a track first changes a
 * call path, a line or an opcode, that item's counters are noted in a list of changes. When another
 * track takes over, the differences are added to the figures of the one that ran. So an event costs
 * no look-up by track, and a run with a single track keeps no such figures at all.
 */
#ifndef LUATOP_PROFILE_TRACK_FIGURES_H
#define LUATOP_PROFILE_TRACK_FIGURES_H

#include "base/map.h"
#include "base/unlikely.h"

/* Each kind of item has a few counters, in the order in which its structure has them. */
enum item_kind {
    ITEM_PATH,       /* struct path */
    ITEM_ROW,        /* struct step_row */
    ITEM_PAIR,       /* struct opcode_pair */
    ITEM_BLOCKS,     /* of a call path: bytes allocated and allocations */
    ITEM_FUNCTION,   /* struct longest_call; these are maxima, not sums */
    ITEM_PATH_CODE,  /* struct code_time, of a path */
    ITEM_ROW_CODE,   /* the same of a row */
    ITEM_BUCKET,     /* struct bucket */
    ITEM_ROW_BLOCKS, /* as ITEM_BLOCKS, of a row */
    ITEM_KIND_COUNT,
};

enum {
    ITEM_MOST_COUNTERS = 8
};

extern const size_t item_counter_counts[ITEM_KIND_COUNT];

struct item {
    enum item_kind kind;
    uint32_t index;
};

/* Zeroed, it is empty. */
struct track_figures {
    struct map by_item; /* to the offset of its counters in `words` */
    uint64_t *words;    /* each item's key, and then its counters */
    size_t count, capacity;
};

void track_figures_free(struct track_figures *figures);

/* Adds an item's counters. False when memory runs out. */
bool track_figures_add(struct track_figures *figures, struct item item, const uint64_t *counters);

/* Goes through the items, and then gives NULL instead of their counters. `*place` starts as 0. */
const uint64_t *track_figures_next(const struct track_figures *figures, size_t *place,
                                   struct item *item);

struct item_change {
    struct item item;
    uint64_t before[ITEM_MOST_COUNTERS];
};

/* Zeroed, it notes nothing. */
struct changes {
    bool is_on;
    bool has_failed; /* for lack of memory */
    struct {
        bool *is_noted; /* by index */
        size_t capacity;
    } kinds[ITEM_KIND_COUNT];
    struct item_change *list;
    size_t count, capacity;
};

void changes_free(struct changes *changes);
void changes_clear(struct changes *changes);

static inline bool changes_has(const struct changes *changes, enum item_kind kind, uint32_t index)
{
    return index < changes->kinds[kind].capacity && changes->kinds[kind].is_noted[index];
}

/* The slow part of changes_note. */
void changes_add(struct changes *changes, struct item item, const void *counters);

/* Call it before an item's counters change. */
static inline void changes_note(struct changes *changes, enum item_kind kind, uint32_t index,
                                const void *counters)
{
    if (unlikely(changes->is_on) && !changes_has(changes, kind, index))
        changes_add(changes, (struct item){ kind, index }, counters);
}

#endif
