/* narrow.h - the part of a snapshot that some of its tracks account for. */
#ifndef LUATOP_PROFILE_NARROW_H
#define LUATOP_PROFILE_NARROW_H

#include "profile/snapshot.h"

/*
 * A snapshot of only those tracks whose place in `is_chosen` is set, with the same function and
 * node indexes. It shares the original's strings and sources. The original is on the wall clock,
 * and may be a difference: subtract first, then narrow, then change the clock. NULL when memory
 * runs out.
 *
 * Tracks do not keep everything apart, so these are estimates:
 *
 *   - the timeline and the lines of a call path shrink in the proportion of that path's time, and
 *     the discarded samples in that of the samples;
 *   - a longest recent call is the shorter of the tracks' longest ever and everyone's longest
 *     recent one;
 *   - a point of a thinned strip goes with the track of its longest call, and single calls whose
 *     track is unknown are left out;
 *   - a part with any sampled track has the aborted traces of all;
 *   - if the tree is full, the table has only what the paths add up to, and NOTICE_TRACKS_FULL
 * takes the place of NOTICE_TREE_FULL.
 */
struct snapshot *snapshot_narrow(const struct snapshot *snapshot, const bool *is_chosen);

#endif
