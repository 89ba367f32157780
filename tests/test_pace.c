/* When samples are taken, given what earlier ones cost and found. */
#include "ring/clock.h"
#include "sampler/pace.h"
#include "support/suite.h"
#include "util/array.h"

enum {
    INTERVAL_US = 2000,
    SAMPLES = 20000,
    SETTLING_SAMPLES = 1000,
};

static struct pace pace;

/* Returns the time until the next. */
static uint64_t take(uint64_t cost_us, bool found_asleep, size_t lanes)
{
    const uint64_t began = pace.due_ns, cost_ns = cost_us * NS_PER_US;
    pace.interval_ns = INTERVAL_US * NS_PER_US;
    pace_plan(&pace, (struct pace_sample){ cost_ns, found_asleep, lanes, began + cost_ns });
    return pace.due_ns - began;
}

static const struct {
    uint64_t cost_us;
    size_t lanes;
    uint64_t mean_us;
} paces[] = {
    { 1, 1, INTERVAL_US },
    { PACE_ALLOWANCE_US, PACE_LANES_AT_FULL_RATE, INTERVAL_US },
    { 3 * (uint64_t)PACE_ALLOWANCE_US, 1, 3 * (uint64_t)INTERVAL_US },
    { 1, 2 * (size_t)PACE_LANES_AT_FULL_RATE, 2 * (uint64_t)INTERVAL_US },
    { 100000, 1, 1000 * (uint64_t)PACE_LONGEST_INTERVAL_MS },
};

START_TEST(intervals_are_spread_about_their_mean)
{
    const uint64_t mean = paces[_i].mean_us * NS_PER_US;
    for (int i = 0; i < SETTLING_SAMPLES; i++)
        take(paces[_i].cost_us, false, paces[_i].lanes);
    uint64_t sum = 0, short_ones = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const uint64_t interval = take(paces[_i].cost_us, false, paces[_i].lanes);
        sum += interval;
        short_ones += interval < mean * 3 / 4;
    }
    ck_assert_double_eq_tol((double)sum / SAMPLES / (double)mean, 1, 0.01);
    ck_assert_double_eq_tol((double)short_ones / SAMPLES, 0.25, 0.02);
}
END_TEST

START_TEST(late_sample_is_not_made_up_for)
{
    take(1, false, 1);
    const uint64_t late = pace.due_ns + NS_PER_SECOND;
    pace_plan(&pace, (struct pace_sample){ .lanes = 1, .ended_ns = late });
    ck_assert_uint_ge(pace.due_ns, late + INTERVAL_US * NS_PER_US / 4);
}
END_TEST

START_TEST(thread_is_idle_only_while_it_mostly_sleeps)
{
    for (int i = 0; i < SETTLING_SAMPLES; i++) {
        take(1, i % 2, 1);
        ck_assert(!pace.is_idle);
    }
    for (int i = 0; i < SETTLING_SAMPLES; i++)
        take(1, true, 1);
    for (int i = 0; i < SETTLING_SAMPLES; i++) {
        take(1, i % 5, 1);
        ck_assert(pace.is_idle);
    }
    for (int i = 0; i < 10; i++)
        take(1, false, 1);
    ck_assert(!pace.is_idle);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, intervals_are_spread_about_their_mean, 0, ARRAY_LENGTH(paces));
    tcase_add_test(tests, late_sample_is_not_made_up_for);
    tcase_add_test(tests, thread_is_idle_only_while_it_mostly_sleeps);
}
