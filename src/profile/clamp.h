/* clamp.h - restores the invariants of a snapshot from which figures have been taken away. */
#ifndef LUATOP_PROFILE_CLAMP_H
#define LUATOP_PROFILE_CLAMP_H

#include "profile/snapshot.h"

/* Subtracts, but stops at 0. */
static inline void clamp_subtract(uint64_t *value, uint64_t amount)
{
    *value = *value > amount ? *value - amount : 0;
}

/* Sets total_ns, and cuts each time down to what contains it. False when memory runs out. */
bool clamp_snapshot(struct snapshot *snapshot);

#endif
