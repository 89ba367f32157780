/*
 * pace.h - decides when a lane takes its next sample, and from where.
 *
 * Both depend on earlier samples alone. A choice that looked at what the thread is doing now would
 * favour some moments over others.
 */
#ifndef LUATOP_SAMPLER_PACE_H
#define LUATOP_SAMPLER_PACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PACE_ALLOWANCE_US = 50, /* samples that cost more on average are taken less often */
    PACE_LANES_AT_FULL_RATE = 8,
    PACE_LONGEST_INTERVAL_MS = 2000,
};

/* Zeroed, with the first three set, it is ready. */
struct pace {
    uint64_t interval_ns; /* as asked for */
    uint64_t due_ns;
    uint64_t random;
    uint64_t costs_ns; /* of the latest samples, with the older ones fading */
    unsigned idleness; /* likewise, of those that found the thread asleep */
    bool is_idle;      /* the thread has mostly slept of late */
};

struct pace_sample {
    uint64_t cost_ns;
    bool found_asleep;
    size_t lanes; /* that are sampling Lua */
    uint64_t ended_ns;
};

/* Takes note of a sample, and sets `due_ns` and `is_idle` for the next. */
void pace_plan(struct pace *pace, struct pace_sample sample);

#endif
