/* track_snapshot.h - puts the tracks of a profile into a snapshot. */
#ifndef LUATOP_PROFILE_TRACK_SNAPSHOT_H
#define LUATOP_PROFILE_TRACK_SNAPSHOT_H

#include "profile/tracks.h"

/*
 * Call it after tracks_update and totals_read. It fills in the tracks, the stack and the memory
 * metrics, and adds the tracks' totals to those that the snapshot has. Without `shows_stacks`,
 * nothing is shown as running. False when memory runs out.
 */
bool track_snapshot_read(struct tracks *tracks, struct accumulator *accumulator,
                         struct snapshot *snapshot, bool shows_stacks);

#endif
