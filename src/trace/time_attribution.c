#include "trace/time_attribution.h"

#include "base/clock.h"

enum {
    /* A debt that so many charges of this size would not pay was overestimated, and is dropped. */
    LONGEST_CREDIT = 16,
    /* With no tick for this long the reader is being starved, and a stamp stands in for one. */
    OVERDUE_MS = 8,
};

static uint64_t time_of(const struct meter *meter, uint64_t steps)
{
    __extension__ typedef unsigned __int128 wide;
    const wide time = (wide)steps * meter->rate / (METER_RATE_ONE / COST_SCALE);
    return time < INT64_MAX / 4 ? (uint64_t)time : 0;
}

void meter_set_costs(struct meter *meter, const struct costs_message *message)
{
    for (size_t i = 0; i < COST_COUNT; i++)
        meter->half_costs[i] = time_of(meter, message->costs[i]) / COST_SCALE / 2;
}

static void charge(struct meter *meter, struct ledger *ledger, uint64_t time, bool is_tick)
{
    const struct frame *frame =
        meter->frames_gone ? ledger_frame_beneath(ledger, meter->frames_gone) : ledger->top;
    if (frame->function == FUNCTION_ROOT)
        return;
    uint64_t *debt = ledger_debt(ledger, frame);
    const uint64_t paid = *debt < time ? *debt : time;
    *debt -= paid;
    if (*debt / LONGEST_CREDIT > time)
        *debt = time * LONGEST_CREDIT;
    meter->overhead += paid;
    ledger_charge(ledger, frame, (time - paid + COST_SCALE / 2) / COST_SCALE, is_tick);
}

static void empty_pool(struct meter *meter, struct ledger *ledger)
{
    if (meter->pool <= 0)
        return;
    charge(meter, ledger, (uint64_t)meter->pool, true);
    meter->pool = 0;
}

/* A reading from before the last one, as from another core, adds nothing. */
static uint64_t advance(struct meter *meter, uint64_t now)
{
    if (now <= meter->read_at)
        return 0;
    const uint64_t time = time_of(meter, now - meter->read_at);
    meter->read_at = now;
    return meter->paused || meter->hook_lost || meter->timing == TIMING_UNSEEN ? 0 : time;
}

static void settle(struct meter *meter, struct ledger *ledger, uint64_t now)
{
    const uint64_t time = advance(meter, now);
    if (meter->timing == TIMING_STOPWATCH)
        charge(meter, ledger, time, false);
    else if (meter->timing == TIMING_TICKS)
        meter->pool += (int64_t)time;
    else
        meter->overhead += time;
}

void meter_stamp(struct meter *meter, struct ledger *ledger, uint64_t now, enum timing next)
{
    /* Half of a stamp's cost falls on each side of it. */
    const uint64_t half_cost = meter->half_costs[COST_STAMP];
    if (meter->timing == TIMING_STOPWATCH)
        *ledger_debt(ledger, ledger->top) += 2 * half_cost;
    if (meter->timing == TIMING_TICKS || next == TIMING_TICKS) {
        meter->pool -= (int64_t)half_cost;
        meter->overhead += half_cost;
    }
    settle(meter, ledger, now);
    const int64_t overdue = (int64_t)(OVERDUE_MS * NS_PER_MS * COST_SCALE);
    /* A stamp that starts a stopwatch comes after its event, when another function is on top. */
    if (meter->timing == TIMING_TICKS &&
        (meter->idle || (meter->pool > overdue && next == TIMING_OVERHEAD)))
        empty_pool(meter, ledger);
    meter->timing = next;
    if (next == TIMING_UNSEEN)
        meter->paused = false;
}

void meter_tick(struct meter *meter, struct ledger *ledger, uint64_t now, enum activity activity)
{
    meter->idle = activity == ACTIVITY_IDLE;
    /* A fresh stopwatch interval will end with a stamp, or be looked into at the next tick. */
    if (meter->timing == TIMING_STOPWATCH && activity == ACTIVITY_BUSY)
        return;
    settle(meter, ledger, now);
    if (meter->timing == TIMING_TICKS)
        empty_pool(meter, ledger);
}

void meter_skip(struct meter *meter, uint64_t now)
{
    meter->overhead += advance(meter, now);
}
