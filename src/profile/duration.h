/* duration.h - an amount of time, together with the part of it that was spent blocked. */
#ifndef LUATOP_PROFILE_DURATION_H
#define LUATOP_PROFILE_DURATION_H

#include <stdint.h>

struct duration {
    uint64_t ns;
    uint64_t wait_ns; /* at most `ns` */
};

/* These wrap around, so that a clock can be kept as its difference from another. */

static inline struct duration duration_sum(struct duration left, struct duration right)
{
    return (struct duration){ left.ns + right.ns, left.wait_ns + right.wait_ns };
}

static inline struct duration duration_difference(struct duration left, struct duration right)
{
    return (struct duration){ left.ns - right.ns, left.wait_ns - right.wait_ns };
}

static inline void duration_add(struct duration *total, struct duration more)
{
    *total = duration_sum(*total, more);
}

#endif
