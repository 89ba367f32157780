/*
 * timeline.h - a bounded record of what ran when.
 *
 * It notes the node that runs at each multiple of a period. The period starts at one nanosecond,
 * which is exact, and doubles whenever the record is full.
 */
#ifndef LUATOP_PROFILE_TIMELINE_H
#define LUATOP_PROFILE_TIMELINE_H

#include "profile/snapshot.h"

enum {
    TIMELINE_SPANS = 1 << 16
};

struct timeline {
    uint64_t period_mask; /* the period minus 1; the period is a power of two */
    uint64_t end_ns;
    size_t count;
    struct span spans[TIMELINE_SPANS];
};

void timeline_clear(struct timeline *timeline);
void timeline_append(struct timeline *timeline, uint32_t node, uint64_t now_ns);

/* `node` has run until `now_ns`. */
static inline void timeline_note(struct timeline *timeline, uint32_t node, uint64_t now_ns)
{
    if ((now_ns & ~timeline->period_mask) > timeline->end_ns)
        timeline_append(timeline, node, now_ns);
}

#endif
