#include "trace/step_times.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "ring/records.h"

enum {
    BATCHES = 32, /* a batch is at most this part of the row's time, so little is ever due */
    LONGEST_BATCH_US = 16,
    REMEMBERED_MEASUREMENTS = 512,
    SLOW_STEP_US = 4, /* a silence this long is neither the hook's doing nor the reader's */
};

static const double hook_slack = 0.25;
static const double deviations = 1.5; /* of the number of ticks, that may be chance */

/* Batches are jittered, so that each call path through the row gets its share of them. */
uint64_t step_time_take_due(struct step_time *row, uint64_t *random)
{
    const uint64_t due = row->due;
    row->due = 0;
    row->usual += due;
    row->batch = hash_jitter(
        random, 1 + MIN(row->usual / BATCHES, LONGEST_BATCH_US * NS_PER_US * COST_SCALE));
    return due;
}

/*
 * The hook too is slower in real code than in calibration. So it is taken to cause nearly all of a
 * small surplus, and of a large one a part that approaches `hook_slack` times the expected time.
 */
uint64_t step_time_excess(uint64_t measured, uint64_t expected)
{
    if (measured <= expected)
        return 0;
    const double surplus = (double)(measured - expected);
    return measured - expected -
           (uint64_t)(surplus * (1 - surplus / (surplus + hook_slack * (double)expected)));
}

uint64_t step_time_measure(struct step_time *row, uint64_t time, uint64_t silence)
{
    /* If such a step seems slow it has met an interrupt, which the hook makes much more likely. */
    if (!row->may_be_slow)
        return 0;
    if (silence >= SLOW_STEP_US * NS_PER_US * COST_SCALE)
        return time;
    if (row->measured / REMEMBERED_MEASUREMENTS > time) {
        row->hook /= 2;
        row->usual /= 2;
        row->measured /= 2;
        row->excess /= 2;
    }
    row->measured += time;
    const uint64_t expected = row->hook + row->usual + row->due;
    /*
     * Any row may get one tick by chance, and the number of its ticks has a variance of about their
     * mean. A surplus within that scatter is ignored, and one far beyond it counts in full.
     */
    if (row->measured <= expected + time)
        return 0;
    const double surplus = (double)(row->measured - expected - time);
    const double chance = deviations * deviations * (double)expected * (double)time / surplus;
    if (surplus <= chance)
        return 0;
    const uint64_t excess = step_time_excess(expected + (uint64_t)(surplus - chance), expected);
    const uint64_t gain = MIN(excess - MIN(row->excess, excess), time);
    row->excess += gain;
    return gain;
}
