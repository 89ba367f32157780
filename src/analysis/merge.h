/*
 * merge.h - adds profiles up, as if they had run one after another.
 *
 * Counts and times add up, the elapsed time and the heaps too, and of longest calls the longest
 * stays. The timelines follow each other. Each track stays apart under a new id, until their
 * figures pass a limit; the tracks of later profiles are then folded into one.
 *
 * The sum has only the contents that all its profiles have, and says so in a notice if some had
 * more. A profile in which nothing ran has no say in that. Adding one takes time in proportion to
 * its own size.
 */
#ifndef LUATOP_ANALYSIS_MERGE_H
#define LUATOP_ANALYSIS_MERGE_H

#include "base/error.h"
#include "profile/snapshot.h"

struct merge;

/* NULL when memory runs out. */
struct merge *merge_new(void);

/*
 * Adds a sound profile on the wall clock, and keeps no pointer into it. An error calls it `name`,
 * and leaves the merge fit only to be freed. Traced and sampled profiles do not go together.
 */
bool merge_add(struct merge *merge, const struct snapshot *profile, const char *name,
               struct error *error);

/*
 * Call it once, after at least one merge_add. The caller frees the sum, whose strings and sources
 * belong to the merge. NULL after an error.
 */
struct snapshot *merge_finish(struct merge *merge, struct error *error);

void merge_free(struct merge *merge);

#endif
