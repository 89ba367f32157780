/* snapshot_walks.h - copies, checks and adds up the walks of a snapshot's tracks. */
#ifndef LUATOP_PROFILE_SNAPSHOT_WALKS_H
#define LUATOP_PROFILE_SNAPSHOT_WALKS_H

#include "profile/snapshot.h"

/* Gives `copy`, whose list of walks is not its own, those of `snapshot`. False without memory. */
bool snapshot_copy_walks(struct snapshot *copy, const struct snapshot *snapshot);

/* `places` has the new index of each track, or TRACK_UNKNOWN for one whose walks are dropped. */
void snapshot_move_walks(struct snapshot *snapshot, const uint32_t *places);

/*
 * Appends a walk of another profile. `functions` has the index that each of that profile's
 * functions has here. False when memory runs out.
 */
bool snapshot_import_walk(struct snapshot *snapshot, struct track_walk walk,
                          const uint32_t *functions);

/* Sets `fault`, unless it is set, to what is wrong with the walks. False when memory runs out. */
bool snapshot_check_walks(const struct snapshot *snapshot, const char **fault);

/*
 * Adds up the latest trees of all walks or, with `is_earlier`, those before them. A track that has
 * been walked only once then counts as unchanged. False, with `sum` empty, when memory runs out.
 */
bool snapshot_sum_holders(const struct snapshot *snapshot, bool is_earlier, struct holders *sum);

#endif
