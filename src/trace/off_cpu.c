#include "trace/off_cpu.h"

#include <sys/param.h>

#include "ring/records.h"

enum {
    /* The CPU clock and the scheduler's delay disagree by less than this part of the delay. */
    DELAY_TOLERANCE = 16,
    /* The two clocks are not read at one instant, and no switch of threads is this quick. */
    SHORTEST_ABSENCE = 1500 * COST_SCALE,
};

/* Takes as much of `*time` as the allowance covers, and returns that amount. */
static uint64_t take(struct allowance *allowance, uint64_t *time)
{
    const uint64_t old = MIN(allowance->old, *time), fresh = MIN(allowance->fresh, *time - old);
    allowance->old -= old;
    allowance->fresh -= fresh;
    *time -= old + fresh;
    return old + fresh;
}

void off_cpu_expire(struct off_cpu *off_cpu)
{
    if (!off_cpu->has_new_reading && off_cpu->has_clock)
        return;
    off_cpu->has_new_reading = false;
    off_cpu->delay = (struct allowance){ .old = off_cpu->delay.fresh };
    off_cpu->lent = (struct allowance){ .old = off_cpu->lent.fresh };
    off_cpu->held_up = (struct allowance){ .old = off_cpu->held_up.fresh };
    off_cpu->stopped = (struct allowance){ .old = off_cpu->stopped.fresh };
}

/* How much of `time`, and of up to `earlier` before it, the thread was off the processor. */
static uint64_t find_time_off(struct off_cpu *off_cpu, uint64_t time, uint64_t earlier,
                              struct cpu_reading reading)
{
    if (reading.kind == READING_NONE || !off_cpu->has_clock) {
        const struct allowance *stopped = &off_cpu->stopped;
        const bool slept = off_cpu->was_asleep || reading.kind == READING_ASLEEP;
        return slept ? time : MIN(time, stopped->old + stopped->fresh);
    }
    if (reading.clock > off_cpu->last_read)
        off_cpu->used += reading.clock - off_cpu->last_read;
    const uint64_t if_running = off_cpu->clock + time;
    if (if_running <= reading.clock + SHORTEST_ABSENCE)
        return 0;
    /* Time off that belongs to no split has used up its delay, which a later wait must not get. */
    uint64_t excess = if_running - reading.clock - MIN(if_running - reading.clock, time + earlier);
    const uint64_t off = if_running - reading.clock - excess;
    if (reading.kind != READING_RUNNABLE)
        take(&off_cpu->delay, &excess);
    return off;
}

struct interval_split off_cpu_split(struct off_cpu *off_cpu, uint64_t time, uint64_t earlier,
                                    struct cpu_reading reading, enum blocking blocking)
{
    const bool lags = reading.kind == READING_RUNNABLE;
    uint64_t off = find_time_off(off_cpu, time, lags ? 0 : earlier, reading);
    struct interval_split split = { .running = time - MIN(off, time),
                                    .earlier = off - MIN(off, time) };
    const bool was_seen_asleep = off_cpu->was_asleep || reading.kind == READING_ASLEEP;
    if (off > 0) {
        split.stopped = take(&off_cpu->stopped, &off);
        split.preempted = take(&off_cpu->delay, &off);
        if (blocking != BLOCKING_SEEN && !was_seen_asleep && !lags)
            split.repaid = take(&off_cpu->lent, &off);
        const bool may_have_blocked = blocking != BLOCKING_NEVER &&
                                      reading.kind == READING_AFTER_BLOCKING &&
                                      off > split.preempted / DELAY_TOLERANCE;
        if (lags)
            split.undecided = off;
        else if (was_seen_asleep || may_have_blocked)
            split.waiting = off;
        else
            split.preempted += off;
        if (split.waiting && blocking != BLOCKING_FOR_LUATOP)
            off_cpu->lent.fresh += split.preempted;
        split.overhead = take(&off_cpu->held_up, &split.preempted);
    }

    off_cpu->clock += split.running;
    if (reading.kind == READING_NONE)
        return split;
    if (!lags || !off_cpu->has_clock || reading.clock > off_cpu->clock)
        off_cpu->clock = reading.clock;
    off_cpu->last_read =
        off_cpu->has_clock ? MAX(off_cpu->last_read, reading.clock) : reading.clock;
    off_cpu->has_clock = true;
    off_cpu->has_new_reading |= !lags;
    off_cpu->was_asleep = reading.kind == READING_ASLEEP || (lags && off_cpu->was_asleep);
    return split;
}
