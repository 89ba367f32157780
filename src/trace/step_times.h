/*
 * step_times.h - works out what a line or an opcode would take without the hook.
 *
 * The hook takes several times as long as a step, so a small error in its cost would swamp a
 * difference. A row's time therefore has two parts. Its *usual* time is its count times what such
 * instructions take without a hook, and needs no measuring. Its *excess* is what ticks and the
 * stopwatch clearly find beyond that and the hook's cost: cache misses, long strings, growing
 * tables. Amounts of time are in nanoseconds times COST_SCALE.
 */
#ifndef LUATOP_TRACE_STEP_TIMES_H
#define LUATOP_TRACE_STEP_TIMES_H

#include <stdbool.h>
#include <stdint.h>

/* Of one row. Zeroed, it has not run. */
struct step_time {
    uint64_t due;   /* usual time that is yet to be charged */
    uint64_t batch; /* it is charged when it reaches this */
    /* These sums fade together, so that they follow what the row does now. */
    uint64_t hook, usual, measured, excess;
    bool may_be_slow; /* see STEP_MAY_BE_SLOW */
};

/* Returns the usual time that is due, and begins the next batch. */
uint64_t step_time_take_due(struct step_time *row, uint64_t *random);

/*
 * Notes time that a tick or the stopwatch has given the row, whose step is known to have run for
 * `silence`. Returns the part that is excess.
 */
uint64_t step_time_measure(struct step_time *row, uint64_t time, uint64_t silence);

/* The part of `measured` time beyond the `expected` that is the script's, and not the hook's. */
uint64_t step_time_excess(uint64_t measured, uint64_t expected);

#endif
