/* totals.h - reads the figures that the accumulator has added up over all tracks. */
#ifndef LUATOP_PROFILE_TOTALS_H
#define LUATOP_PROFILE_TOTALS_H

#include "profile/frames.h"

/* Fills in the figures, nodes, lines and timeline. False when memory runs out. */
bool totals_read(struct accumulator *accumulator, struct snapshot *snapshot, bool begin_lap);

struct longest_call totals_longest_call(const struct function_totals *totals);

/* How many items of a kind the accumulator has, and the counters of one. */
size_t totals_item_count(const struct accumulator *accumulator, enum item_kind kind);
void totals_counters(const struct accumulator *accumulator, struct item item,
                     uint64_t counters[ITEM_MOST_COUNTERS]);

#endif
