/*
 * single_call_lists.h - filters, orders and checks the lists of single_calls.h in a snapshot. The
 * buckets are left to the code for lists with keys.
 */
#ifndef LUATOP_PROFILE_SINGLE_CALL_LISTS_H
#define LUATOP_PROFILE_SINGLE_CALL_LISTS_H

#include "profile/snapshot.h"

/* Where the items of a list have a field. NO_FIELD if they do not. */
struct single_call_list {
    enum list_id id;
    enum list_id parts; /* another list, of which each item has a range; 0 for none */
    size_t function, track;
    size_t moment, length; /* when it began, and for how long it lasted */
    size_t first_part, part_count;
    size_t most; /* items that single_call_lists_tidy leaves */
};

#define NO_FIELD SIZE_MAX

enum {
    SINGLE_CALL_LIST_COUNT = 7
};

/* A list comes before that of its parts. */
extern const struct single_call_list single_call_lists[SINGLE_CALL_LIST_COUNT];

static inline uint32_t *list_index(struct snapshot_list list, size_t item, size_t offset)
{
    return (uint32_t *)(list.items + item * list.item_size + offset);
}

/* Changes a track, or returns false if its items are to go. */
typedef bool track_mover(const void *context, uint32_t *track);

/* The order of the items stays. */
void single_call_lists_move_tracks(struct snapshot *snapshot, track_mover *move,
                                   const void *context);

/* Makes this the start of the window. A call that ended later stays whole, and a slice is cut. */
void single_call_lists_drop_before(struct snapshot *snapshot, uint64_t moment_ns);

/* Cuts lists that are too long down to their longest items, and orders all. False without memory.
 */
bool single_call_lists_tidy(struct snapshot *snapshot);

/* Empties them, and the buckets. */
void single_call_lists_clear(struct snapshot *snapshot);

/* As snapshot_verify gives it, or NULL. */
const char *single_call_lists_fault(const struct snapshot *snapshot);

#endif
