#include "sampler/pace.h"

#include <sys/param.h>

#include "ring/clock.h"
#include "util/map.h"

enum {
    COSTS_AVERAGED = 64,
    SPIKE_PARTS = 8, /* one part in so many of a sudden cost counts at once */
    STATES_AVERAGED = 16,
    /* In percent, and apart, since each change moves the lane. */
    IDLE_ABOVE = 85,
    BUSY_BELOW = 65,
};

static void note_state(struct pace *pace, bool is_asleep)
{
    pace->idleness += (is_asleep ? 100 : 0) - pace->idleness / STATES_AVERAGED;
    pace->is_idle = pace->idleness / STATES_AVERAGED > (pace->is_idle ? BUSY_BELOW : IDLE_ABOVE);
}

static uint64_t mean_interval_ns(const struct pace *pace, struct pace_sample sample)
{
    const uint64_t allowance = PACE_ALLOWANCE_US * NS_PER_US;
    const uint64_t cost = MAX(pace->costs_ns / COSTS_AVERAGED, sample.cost_ns / SPIKE_PARTS);
    const uint64_t mean = pace->interval_ns * MAX(cost, allowance) / allowance *
                          MAX(sample.lanes, PACE_LANES_AT_FULL_RATE) / PACE_LANES_AT_FULL_RATE;
    return MIN(mean, PACE_LONGEST_INTERVAL_MS * NS_PER_MS);
}

/* Jittered, so that no loop in the program keeps step with the samples. */
void pace_plan(struct pace *pace, struct pace_sample sample)
{
    note_state(pace, sample.found_asleep);
    pace->costs_ns += sample.cost_ns - pace->costs_ns / COSTS_AVERAGED;
    pace->random = hash_word(pace->random, 0);
    const uint64_t mean = mean_interval_ns(pace, sample);
    const uint64_t interval = mean / 2 + pace->random % mean;
    pace->due_ns = MAX(pace->due_ns + interval, sample.ended_ns + interval / 2);
}
