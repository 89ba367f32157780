#include "trace/time_attribution.h"

#include "base/clock.h"

enum {
    /* A debt that so many charges of this size would not pay was overestimated, and is dropped. */
    LONGEST_CREDIT = 16,
    /* With no tick for this long the reader is being starved, and a stamp stands in for one. */
    OVERDUE_MS = 8,
};

static uint64_t time_of(const struct time_attribution *attribution, uint64_t steps)
{
    __extension__ typedef unsigned __int128 wide;
    const wide time = (wide)steps * attribution->rate / (CLOCK_RATE_ONE / COST_SCALE);
    return time < INT64_MAX / 4 ? (uint64_t)time : 0;
}

void time_attribution_set_costs(struct time_attribution *attribution,
                                const struct costs_message *message)
{
    for (size_t i = 0; i < COST_COUNT; i++)
        attribution->half_costs[i] = time_of(attribution, message->costs[i]) / COST_SCALE / 2;
}

static void charge(struct time_attribution *attribution, struct accumulator *accumulator,
                   uint64_t time, bool is_tick)
{
    const struct frame *frame =
        attribution->frames_gone ? accumulator_frame_beneath(accumulator, attribution->frames_gone)
                                 : accumulator->top;
    if (frame->function == FUNCTION_ROOT)
        return;
    uint64_t *pending_overhead = accumulator_pending_overhead(accumulator, frame);
    const uint64_t paid = *pending_overhead < time ? *pending_overhead : time;
    *pending_overhead -= paid;
    if (*pending_overhead / LONGEST_CREDIT > time)
        *pending_overhead = time * LONGEST_CREDIT;
    attribution->overhead += paid;
    accumulator_charge(accumulator, frame, (time - paid + COST_SCALE / 2) / COST_SCALE, is_tick);
}

static void empty_pool(struct time_attribution *attribution, struct accumulator *accumulator)
{
    if (attribution->pool <= 0)
        return;
    charge(attribution, accumulator, (uint64_t)attribution->pool, true);
    attribution->pool = 0;
}

/* A reading from before the last one, as from another core, adds nothing. */
static uint64_t advance(struct time_attribution *attribution, uint64_t now)
{
    if (now <= attribution->read_at)
        return 0;
    const uint64_t time = time_of(attribution, now - attribution->read_at);
    attribution->read_at = now;
    return attribution->paused || attribution->hook_lost || attribution->timing == TIMING_UNSEEN
               ? 0
               : time;
}

static void settle(struct time_attribution *attribution, struct accumulator *accumulator,
                   uint64_t now)
{
    const uint64_t time = advance(attribution, now);
    if (attribution->timing == TIMING_STOPWATCH)
        charge(attribution, accumulator, time, false);
    else if (attribution->timing == TIMING_TICKS)
        attribution->pool += (int64_t)time;
    else
        attribution->overhead += time;
}

void time_attribution_stamp(struct time_attribution *attribution, struct accumulator *accumulator,
                            uint64_t now, enum timing next)
{
    /* Half of a stamp's cost falls on each side of it. */
    const uint64_t half_cost = attribution->half_costs[COST_STAMP];
    if (attribution->timing == TIMING_STOPWATCH)
        *accumulator_pending_overhead(accumulator, accumulator->top) += 2 * half_cost;
    if (attribution->timing == TIMING_TICKS || next == TIMING_TICKS) {
        attribution->pool -= (int64_t)half_cost;
        attribution->overhead += half_cost;
    }
    settle(attribution, accumulator, now);
    const int64_t overdue = (int64_t)(OVERDUE_MS * NS_PER_MS * COST_SCALE);
    /* A stamp that starts a stopwatch comes after its event, when another function is on top. */
    if (attribution->timing == TIMING_TICKS &&
        (attribution->idle || (attribution->pool > overdue && next == TIMING_OVERHEAD)))
        empty_pool(attribution, accumulator);
    attribution->timing = next;
    if (next == TIMING_UNSEEN)
        attribution->paused = false;
}

void time_attribution_tick(struct time_attribution *attribution, struct accumulator *accumulator,
                           uint64_t now, enum activity activity)
{
    attribution->idle = activity == ACTIVITY_IDLE;
    /* A fresh stopwatch interval will end with a stamp, or be looked into at the next tick. */
    if (attribution->timing == TIMING_STOPWATCH && activity == ACTIVITY_BUSY)
        return;
    settle(attribution, accumulator, now);
    if (attribution->timing == TIMING_TICKS)
        empty_pool(attribution, accumulator);
}

void time_attribution_skip(struct time_attribution *attribution, uint64_t now)
{
    attribution->overhead += advance(attribution, now);
}
