/*
 * time_attribution.h - turns stamps and ticks into charges.
 *
 * A stopwatch interval has a stamp at both ends and goes to its function. All other running time
 * stays unattributed until a tick finds the script outside such an interval, and then goes to the
 * function on top. So the two never overlap, and nothing is left out.
 *
 * A tick does not show whether the script was running. So it is held until the next record. If that
 * is an event, the script was busy. If it is a stamp, it comes with a reading of the CPU clock, by
 * which the interval is *settled*: split into running, waiting and preempted time, and charged. The
 * reader settles a long silence from time to time, with a reading of its own.
 */
#ifndef LUATOP_TRACE_TIME_ATTRIBUTION_H
#define LUATOP_TRACE_TIME_ATTRIBUTION_H

#include "profile/charges.h"
#include "trace/call_lengths.h"
#include "trace/gc_ticks.h"
#include "trace/hook_costs.h"
#include "trace/off_cpu.h"

/* Amounts of time are in nanoseconds times COST_SCALE. */
struct time_attribution {
    struct hook_costs costs;
    struct off_cpu off_cpu;
    struct gc_ticks ticks;
    struct call_lengths lengths;
    struct gc_odds *gc_odds; /* by the function's index */
    size_t gc_odds_count, gc_odds_capacity;
    uint64_t overhead, preempted; /* taken out so far */
    uint64_t freeing;             /* pending overhead of the gc: the records of freed blocks */

    uint64_t rate;                    /* nanoseconds per unit of the clock, times CLOCK_RATE_ONE */
    uint64_t last_reading, last_tick; /* readings of the clock */
    uint64_t origin;                  /* its reading at the profile's moment 0 */
    enum timing timing;

    /* The interval since the last settlement. */
    uint64_t open;                    /* its length up to `last_reading` */
    uint64_t first_tick, latest_tick; /* how far into it the ticks lie that are held */
    uint64_t first_tick_at;           /* a clock reading */
    uint64_t began_at_word;

    int64_t unattributed;          /* running time that waits for a tick */
    uint64_t unattributed_wait;    /* time blocked that waits for a tick in a call that blocks */
    struct charged_path last_wait; /* where waiting was last charged */
    uint64_t pause_wait;           /* how long finalizers have blocked in the gc's latest pause */
    bool pause_pending; /* luatop has asked for a pause, and the script has yet to begin it */

    /* These hold until the next event. */
    bool idle;      /* ticks are rare, and the next event wakes the reader */
    bool hook_lost; /* or the whole process is gone */
    uint32_t frames_gone;
    struct gc_status last_finalizer; /* that a tick has found; its depth is 0 for none */
};

#define CLOCK_RATE_ONE (UINT64_C(1) << 32)

/* What ends an interval: a stamp, or the reader. */
struct interval_end {
    uint64_t now;  /* a reading of the clock */
    uint64_t word; /* how many words of records other than stamps came before it */
    struct cpu_reading cpu;
    bool gc_ran;
};

void time_attribution_free(struct time_attribution *attribution);
void time_attribution_reset(struct time_attribution *attribution);

/* Moves the tables by function and by row, which all rings share, to `attribution`. */
void time_attribution_take_tables(struct time_attribution *attribution,
                                  struct time_attribution *from);

/* Whether what the script does now is left out of the profile. */
static inline bool time_attribution_is_paused(const struct time_attribution *attribution)
{
    return attribution->pause_pending || attribution->timing == TIMING_UNSEEN;
}

void time_attribution_set_costs(struct time_attribution *attribution,
                                const struct costs_message *message);

/* The latest reading as a moment of the profile, in plain nanoseconds. */
uint64_t time_attribution_moment(const struct time_attribution *attribution);

/* The script was at the last record decoded when the clock read `now`. */
void time_attribution_tick(struct time_attribution *attribution, uint64_t now,
                           const struct gc_status *gc);

/* Call it before the first record after a tick, unless that is a stamp. */
void time_attribution_end_silence(struct time_attribution *attribution, struct profile *profile);

void time_attribution_stamp(struct time_attribution *attribution, struct profile *profile,
                            const struct interval_end *end, enum timing next);

/*
 * Charges the usual time that is due to the top frame's line or opcode. The time measured in steps
 * counts as overhead at first, so this comes out of that.
 */
void time_attribution_charge_step(struct time_attribution *attribution, struct profile *profile);

/* Charges the time up to the latest tick, without a stamp. */
void time_attribution_settle(struct time_attribution *attribution, struct profile *profile,
                             uint64_t word, struct cpu_reading cpu);

#endif
