/* callers.h - the callers or callees of one function. */
#ifndef LUATOP_ANALYSIS_CALLERS_H
#define LUATOP_ANALYSIS_CALLERS_H

#include "profile/inclusive.h"

enum side {
    SIDE_CALLERS,
    SIDE_CALLEES,
    SIDE_COUNT,
};

/* All calls from or to another function. Their cost is added up as by inclusive_cost. */
struct call_edge {
    uint32_t function;
    uint64_t calls, inclusive;
};

/*
 * The costliest comes first, and the root is nobody's caller. To be freed by the caller; NULL when
 * memory runs out.
 */
struct call_edge *callers_find(const struct snapshot *snapshot, const struct inclusive *costs,
                               uint32_t function, enum side side, size_t *count);

#endif
