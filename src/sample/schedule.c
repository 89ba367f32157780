#include "sample/schedule.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"

enum {
    /*
     * Many, so that a few costly samples do not make the sampler skip the rest of a costly phase.
     */
    COSTS_AVERAGED = 64,
    IDLE_SHARE = 100,
};

enum thread_load schedule_judge_load(struct task_account before, struct task_account after,
                                     uint64_t period_ns, bool is_queued)
{
    if (after.turns == 0) /* this kernel keeps no account */
        return LOAD_BUSY;
    const bool has_hardly_run = after.cpu_ns - before.cpu_ns < period_ns / IDLE_SHARE;
    if (after.delay_ns - before.delay_ns > period_ns / 2 || (is_queued && has_hardly_run))
        return LOAD_CROWDED;
    return has_hardly_run ? LOAD_IDLE : LOAD_BUSY;
}

size_t schedule_weigh_threads(enum thread_load load, size_t count, size_t processors)
{
    size_t at_full_rate = SCHEDULE_THREADS_AT_FULL_RATE;
    if (load == LOAD_IDLE)
        at_full_rate = SCHEDULE_IDLE_THREADS_AT_FULL_RATE;
    else if (load == LOAD_CROWDED && processors > 0)
        at_full_rate = MIN(at_full_rate, processors);
    return count * SCHEDULE_THREADS_AT_FULL_RATE / at_full_rate;
}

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
