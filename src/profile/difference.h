/* difference.h - what happened between two snapshots of one run, as a snapshot of its own. */
#ifndef LUATOP_PROFILE_DIFFERENCE_H
#define LUATOP_PROFILE_DIFFERENCE_H

#include "profile/snapshot.h"

/* The copy shares the original's strings and sources. NULL when memory runs out. */
struct snapshot *snapshot_copy(const struct snapshot *snapshot);

/*
 * Takes away all that `earlier` had counted, which must be from after the same reset. Both are on
 * the wall clock. The longest calls, the live bytes and the aborted traces stay as they are. What a
 * track had counted before it was folded comes off the track that it was folded into. False,
 * with the snapshot fit only to be freed, when memory runs out.
 */
bool snapshot_subtract(struct snapshot *snapshot, const struct snapshot *earlier);

/*
 * Takes a time off each call path, and shrinks its lines and its spans in proportion. The caller
 * brings the functions and the total into line with that.
 */
void snapshot_shorten_paths(struct snapshot *snapshot, const uint64_t *removed_ns);

#endif
