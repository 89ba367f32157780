/* run_clock.h - converts readings of the rings' clock into time. */
#ifndef LUATOP_TRACE_RUN_CLOCK_H
#define LUATOP_TRACE_RUN_CLOCK_H

#include "base/clock.h"
#include "trace/time_attribution.h"

struct run_clock {
    bool tsc;
    struct clock_mark origin;
    uint64_t rate; /* nanoseconds per unit of the clock, times CLOCK_RATE_ONE */
};

/* The longer the run, the better the clock's rate is known. */
static inline void run_clock_refine(struct run_clock *clock)
{
    const struct clock_mark mark = clock_mark(clock->tsc);
    if (mark.units > clock->origin.units)
        clock->rate =
            (uint64_t)((double)(mark.ns - clock->origin.ns) /
                       (double)(mark.units - clock->origin.units) * (double)CLOCK_RATE_ONE);
}

static inline uint64_t run_clock_units(const struct run_clock *clock, uint64_t microseconds)
{
    return microseconds * NS_PER_US * CLOCK_RATE_ONE / (clock->rate + 1);
}

/* The time between two readings; 0 if `to` is before `from`. */
static inline uint64_t run_clock_ns(const struct run_clock *clock, uint64_t from, uint64_t to)
{
    const double unit_ns = (double)clock->rate / (double)CLOCK_RATE_ONE;
    return to > from ? (uint64_t)((double)(to - from) * unit_ns) : 0;
}

#endif
