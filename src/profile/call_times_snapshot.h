/* call_times_snapshot.h - puts what call_times.h has recorded, and what is open now, in a snapshot.
 */
#ifndef LUATOP_PROFILE_CALL_TIMES_SNAPSHOT_H
#define LUATOP_PROFILE_CALL_TIMES_SNAPSHOT_H

#include "profile/tracks.h"

/*
 * The snapshot has its functions, their calls and its tracks. Coroutines are listed only with
 * `shows_stacks`. False when memory runs out.
 */
bool call_times_snapshot_read(struct tracks *tracks, struct accumulator *accumulator,
                              struct snapshot *snapshot, bool shows_stacks);

#endif
