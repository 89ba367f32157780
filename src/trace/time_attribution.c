#include "trace/time_attribution.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/charges.h"

enum {
    /*
     * Pending overhead of more than this many times a charge is an overestimate, and is cut back.
     */
    MOST_PENDING_CHARGES = 16,
    /* With no tick for this long the reader is being starved, and a stamp stands in for one. */
    OVERDUE_MS = 8,
};

bool time_attribution_grow(struct time_attribution *attribution, const struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    const size_t row_count = profile->accumulator.steps.row_count;
    if (!array_reserve(attribution->functions, attribution->function_capacity,
                       catalog->function_count) ||
        !array_reserve(attribution->pending_by_row, attribution->row_capacity, row_count))
        return false;
    for (size_t i = attribution->function_count; i < catalog->function_count; i++)
        attribution->functions[attribution->function_count++] =
            (struct function_overhead){ .is_c = catalog->functions[i].kind == FUNCTION_C };
    while (attribution->row_count < row_count)
        attribution->pending_by_row[attribution->row_count++] = 0;
    return true;
}

void time_attribution_free(struct time_attribution *attribution)
{
    free(attribution->functions);
    free(attribution->pending_by_row);
}

void time_attribution_reset(struct time_attribution *attribution)
{
    attribution->unattributed = 0;
    attribution->overhead = 0;
    for (size_t i = 0; i < attribution->function_count; i++)
        attribution->functions[i].pending = 0;
    memset(attribution->pending_by_row, 0, attribution->row_count * sizeof(uint64_t));
}

static uint64_t time_of(const struct time_attribution *attribution, uint64_t clock_units)
{
    __extension__ typedef unsigned __int128 wide;
    const wide time = (wide)clock_units * attribution->rate / (CLOCK_RATE_ONE / COST_SCALE);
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
    struct frame *frame = attribution->frames_gone
                              ? accumulator_frame_beneath(accumulator, attribution->frames_gone)
                              : accumulator->track.top;
    if (frame->function == FUNCTION_ROOT)
        return;
    uint64_t *pending_overhead = time_attribution_pending(attribution, frame);
    const uint64_t subtracted = *pending_overhead < time ? *pending_overhead : time;
    *pending_overhead -= subtracted;
    if (*pending_overhead / MOST_PENDING_CHARGES > time)
        *pending_overhead = time * MOST_PENDING_CHARGES;
    attribution->overhead += subtracted;
    const struct duration net = { (time - subtracted + COST_SCALE / 2) / COST_SCALE, 0 };
    charges_add(accumulator, frame, net);
    charges_measure(accumulator, frame, net, is_tick ? (struct duration){ 0 } : net, !is_tick);
}

static void charge_unattributed(struct time_attribution *attribution,
                                struct accumulator *accumulator)
{
    if (attribution->unattributed <= 0)
        return;
    charge(attribution, accumulator, (uint64_t)attribution->unattributed, true);
    attribution->unattributed = 0;
}

/*
 * Returns the time since the last reading, or 0 if that time is not profiled. A reading that is
 * earlier than the last, as one from another processor may be, counts as no time.
 */
static uint64_t advance(struct time_attribution *attribution, uint64_t now)
{
    if (now <= attribution->last_reading)
        return 0;
    const uint64_t time = time_of(attribution, now - attribution->last_reading);
    attribution->last_reading = now;
    return time_attribution_is_paused(attribution) || attribution->hook_lost ? 0 : time;
}

/* Gives the time since the last reading to the top function, the next tick or the overhead. */
static void account_until(struct time_attribution *attribution, struct accumulator *accumulator,
                          uint64_t now)
{
    const uint64_t time = advance(attribution, now);
    if (attribution->timing == TIMING_STOPWATCH)
        charge(attribution, accumulator, time, false);
    else if (attribution->timing == TIMING_TICKS)
        attribution->unattributed += (int64_t)time;
    else
        attribution->overhead += time;
}

void time_attribution_stamp(struct time_attribution *attribution, struct accumulator *accumulator,
                            uint64_t now, enum timing next)
{
    /* Half of a stamp's cost falls on each side of it. */
    const uint64_t half_cost = attribution->half_costs[COST_STAMP];
    if (attribution->timing == TIMING_STOPWATCH)
        *time_attribution_pending(attribution, accumulator->track.top) += 2 * half_cost;
    if (attribution->timing == TIMING_TICKS || next == TIMING_TICKS) {
        attribution->unattributed -= (int64_t)half_cost;
        attribution->overhead += half_cost;
    }
    account_until(attribution, accumulator, now);
    const int64_t overdue = (int64_t)(OVERDUE_MS * NS_PER_MS * COST_SCALE);
    /*
     * When no tick will come in time, this stamp serves as one. A stamp that starts a stopwatch is
     * not used for an overdue tick: it follows its event, so the wrong function is on top.
     */
    if (attribution->timing == TIMING_TICKS &&
        (attribution->idle || (attribution->unattributed > overdue && next == TIMING_OVERHEAD)))
        charge_unattributed(attribution, accumulator);
    attribution->timing = next;
    if (next == TIMING_UNSEEN)
        attribution->pause_pending = false;
}

void time_attribution_tick(struct time_attribution *attribution, struct accumulator *accumulator,
                           uint64_t now, enum activity activity)
{
    attribution->idle = activity == ACTIVITY_IDLE;
    /*
     * A stopwatch interval that has only just begun is left to its closing stamp or a later tick.
     */
    if (attribution->timing == TIMING_STOPWATCH && activity == ACTIVITY_BUSY)
        return;
    account_until(attribution, accumulator, now);
    if (attribution->timing == TIMING_TICKS)
        charge_unattributed(attribution, accumulator);
}

void time_attribution_skip(struct time_attribution *attribution, uint64_t now)
{
    attribution->overhead += advance(attribution, now);
}
