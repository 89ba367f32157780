/*
 * time_attribution.h - turns clock readings into charges, less the hook's own cost.
 *
 * Two clocks share the time. A stopwatch interval has a stamp at both ends and goes to its
 * function. All other time is pooled, and each tick that finds the script in such an interval gives
 * the pool to the function on top. So the two never overlap, and nothing is left out.
 *
 * Each event adds its calibrated cost to the debts of the functions on either side of it, and a
 * charge first pays off its function's debt. No figure can go negative that way.
 */
#ifndef LUATOP_TRACE_TIME_ATTRIBUTION_H
#define LUATOP_TRACE_TIME_ATTRIBUTION_H

#include "profile/accumulator.h"
#include "ring/records.h"

/* What the script has done since the tick before. */
enum activity {
    ACTIVITY_BUSY,  /* it made events */
    ACTIVITY_QUIET, /* it made none */
    ACTIVITY_IDLE,  /* none for so long that the ticks stop: its next event comes with a stamp */
};

/* Amounts of time are in nanoseconds times COST_SCALE, unless their name says otherwise. */
struct time_attribution {
    uint64_t half_costs[COST_COUNT];
    uint64_t rate; /* the length of a clock step, times CLOCK_RATE_ONE */
    uint64_t read_at;
    uint64_t latest_possible; /* a later stamp is damage, not time */
    enum timing timing;
    int64_t pool;
    uint64_t overhead;

    bool paused; /* the viewer has asked for a pause, and the script has yet to begin it */
    /* These hold until the next event. */
    bool idle;
    bool hook_lost; /* or the whole process is gone */
    uint32_t frames_gone;
};

#define CLOCK_RATE_ONE (UINT64_C(1) << 32)

void time_attribution_set_costs(struct time_attribution *attribution,
                                const struct costs_message *message);
void time_attribution_stamp(struct time_attribution *attribution, struct accumulator *accumulator,
                            uint64_t now, enum timing next);
void time_attribution_tick(struct time_attribution *attribution, struct accumulator *accumulator,
                           uint64_t now, enum activity activity);

/* The time since the last reading was not the script's. */
void time_attribution_skip(struct time_attribution *attribution, uint64_t now);

#endif
