/*
 * merge.h - adds profiles up, as if they had run one after another.
 *
 * The rules are those of sum.h. The elapsed times add up too, the timelines follow each other, and
 * each track gets a new id. A profile in which nothing ran has no say in the sum's contents. Adding
 * one takes time in proportion to its own size.
 */
#ifndef LUATOP_ANALYSIS_MERGE_H
#define LUATOP_ANALYSIS_MERGE_H

#include "base/error.h"
#include "profile/snapshot.h"

struct merge;

/* NULL when memory runs out. */
struct merge *merge_new(void);

/*
 * Adds a sound profile on the wall clock, and keeps no pointer into it. An error leaves the merge
 * fit only to be freed.
 */
bool merge_add(struct merge *merge, const struct snapshot *profile, struct error *error);

/*
 * Call it once, after at least one merge_add. The caller frees the sum, whose strings and sources
 * belong to the merge. NULL after an error.
 */
struct snapshot *merge_finish(struct merge *merge, struct error *error);

void merge_free(struct merge *merge);

#endif
