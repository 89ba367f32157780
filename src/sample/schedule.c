#include "sample/schedule.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"

enum {
    /* Many, since a rest that followed each costly sample would skip the rest of that phase. */
    COSTS_AVERAGED = 64
};

static uint64_t draw_interval(struct pace *pace, uint64_t mean_ns)
{
    pace->random = hash_word(pace->random, 0);
    return mean_ns / 2 + pace->random % mean_ns;
}

void pace_begin(struct pace *pace, uint64_t now_ns)
{
    pace->due_ns = now_ns;
    pace->following_ns = now_ns + draw_interval(pace, pace->interval_ns);
}

void pace_advance(struct pace *pace, uint64_t now_ns, uint64_t cost_ns, size_t lanes)
{
    const uint64_t allowance = PACE_ALLOWANCE_US * NS_PER_US;
    pace->costs_ns += cost_ns - pace->costs_ns / COSTS_AVERAGED;
    const uint64_t usual_cost_ns = pace->costs_ns / COSTS_AVERAGED;
    uint64_t mean = MIN(pace->interval_ns, PACE_USUAL_INTERVAL_US * NS_PER_US);
    mean = mean * MAX(usual_cost_ns, allowance) / allowance;
    mean = mean * MAX(lanes, PACE_LANES_AT_FULL_RATE) / PACE_LANES_AT_FULL_RATE;
    mean = MIN(MAX(mean, MAX(pace->interval_ns, cost_ns)), PACE_LONGEST_INTERVAL_MS * NS_PER_MS);
    /* The plan stands unless this sample was very late or very costly. */
    const bool is_too_soon = pace->following_ns < now_ns + mean / 4;
    pace->due_ns = is_too_soon ? now_ns + draw_interval(pace, mean) : pace->following_ns;
    pace->following_ns = pace->due_ns + draw_interval(pace, mean);
}
