/*
 * time_attribution.h - turns clock readings into charges, less the hook's own cost.
 *
 * Two clocks share the time. A stopwatch interval has a stamp at both ends and goes to its
 * function. All other time stays unattributed until a tick finds the script outside such an
 * interval, and then goes to the function on top. So the two never overlap, and nothing is left
 * out.
 *
 * Each event adds its calibrated cost to the pending overhead of the functions on either side of
 * it. That is subtracted from a function's next charges, so no figure can go negative.
 */
#ifndef LUATOP_TRACE_TIME_ATTRIBUTION_H
#define LUATOP_TRACE_TIME_ATTRIBUTION_H

#include "profile/profile.h"
#include "ring/records.h"

/* What the script has done since the tick before. */
enum activity {
    ACTIVITY_BUSY,  /* it made events */
    ACTIVITY_QUIET, /* it made none */
    ACTIVITY_IDLE,  /* none for so long that ticks are rare: its next event comes with a stamp */
};

struct function_overhead {
    uint64_t pending;
    bool is_c;
};

/* Amounts of time are in nanoseconds times COST_SCALE. */
struct time_attribution {
    uint64_t half_costs[COST_COUNT];
    struct function_overhead *functions; /* by the function's index */
    size_t function_count, function_capacity;
    uint64_t *pending_by_row; /* of a line or an opcode */
    size_t row_count, row_capacity;
    uint64_t overhead; /* subtracted so far */

    uint64_t rate; /* nanoseconds per unit of the clock, times CLOCK_RATE_ONE */
    uint64_t last_reading;
    enum timing timing;
    int64_t unattributed;
    bool pause_pending; /* luatop has asked for a pause, and the script has yet to begin it */

    /* These hold until the next event. */
    bool idle;
    bool hook_lost; /* or the whole process is gone */
    uint32_t frames_gone;
};

#define CLOCK_RATE_ONE (UINT64_C(1) << 32)

/* Call it whenever the profile has gained functions or rows. False when memory runs out. */
bool time_attribution_grow(struct time_attribution *attribution, const struct profile *profile);
void time_attribution_free(struct time_attribution *attribution);
void time_attribution_reset(struct time_attribution *attribution);

/* Where the hook's cost is noted while this frame is on top. */
static inline uint64_t *time_attribution_pending(struct time_attribution *attribution,
                                                 const struct frame *frame)
{
    return frame->step ? &attribution->pending_by_row[frame->step]
                       : &attribution->functions[frame->function].pending;
}

/* Whether what the script does now is left out of the profile. */
static inline bool time_attribution_is_paused(const struct time_attribution *attribution)
{
    return attribution->pause_pending || attribution->timing == TIMING_UNSEEN;
}

void time_attribution_set_costs(struct time_attribution *attribution,
                                const struct costs_message *message);
void time_attribution_stamp(struct time_attribution *attribution, struct accumulator *accumulator,
                            uint64_t now, enum timing next);
void time_attribution_tick(struct time_attribution *attribution, struct accumulator *accumulator,
                           uint64_t now, enum activity activity);

/* Counts the time since the last reading as overhead, as the script could not run during it. */
void time_attribution_skip(struct time_attribution *attribution, uint64_t now);

#endif
