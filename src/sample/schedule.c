#include "sample/schedule.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"

enum {
    /*
     * Many, so that a few costly samples do not make the sampler skip the rest of a costly phase.
     */
    COSTS_AVERAGED = 64
};

void schedule_advance(struct schedule *schedule, uint64_t now_ns, uint64_t cost_ns, size_t threads)
{
    const uint64_t allowance = SCHEDULE_ALLOWANCE_US * NS_PER_US;
    schedule->costs_ns += cost_ns - schedule->costs_ns / COSTS_AVERAGED;
    const uint64_t usual_cost_ns = schedule->costs_ns / COSTS_AVERAGED;
    uint64_t mean = MIN(schedule->interval_ns, SCHEDULE_USUAL_INTERVAL_US * NS_PER_US);
    mean = mean * MAX(usual_cost_ns, allowance) / allowance;
    mean = mean * MAX(threads, SCHEDULE_THREADS_AT_FULL_RATE) / SCHEDULE_THREADS_AT_FULL_RATE;
    mean = MIN(MAX(mean, MAX(schedule->interval_ns, cost_ns)),
               SCHEDULE_LONGEST_INTERVAL_MS * NS_PER_MS);
    /* Count from when the last sample was due, unless the next would then follow too soon. */
    schedule->due_ns += hash_jitter(&schedule->random, mean);
    if (schedule->due_ns < now_ns + mean / 4)
        schedule->due_ns = now_ns + hash_jitter(&schedule->random, mean);
}
