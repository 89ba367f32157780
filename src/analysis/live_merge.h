/*
 * live_merge.h - makes one snapshot of the traced and the sampled part of a run, again and again.
 *
 * The rules are those of sum.h, but the parts ran side by side. The results keep the promises of
 * snapshot.h on indexes and ids, also towards the traced snapshots from before the first result.
 * Not thread-safe.
 */
#ifndef LUATOP_ANALYSIS_LIVE_MERGE_H
#define LUATOP_ANALYSIS_LIVE_MERGE_H

#include "profile/snapshot.h"

struct live_merge;

/* NULL when memory runs out. */
struct live_merge *live_merge_new(void);

/* It invalidates the results. NULL is ignored. */
void live_merge_free(struct live_merge *merge);

/*
 * Neither snapshot is older than its part's last one. The run's resets are those of `traced`, and
 * `sampled` is left out if it is from before the latest. NULL once memory has run out.
 */
struct snapshot *live_merge_add_up(struct live_merge *merge, const struct snapshot *traced,
                                   const struct snapshot *sampled);

#endif
