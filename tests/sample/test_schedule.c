/* When samples are taken, given what earlier ones cost. */
#include "base/array.h"
#include "base/clock.h"
#include "sample/schedule.h"
#include "support/suite.h"

enum {
    INTERVAL_US = 2000,
    SAMPLES = 20000,
    SETTLING_SAMPLES = 1000,
};

static struct schedule schedule;

static void begin(void)
{
    schedule = (struct schedule){ .interval_ns = INTERVAL_US * NS_PER_US, .due_ns = NS_PER_SECOND };
}

/* Returns the time until the next. */
static uint64_t take(uint64_t cost_us, size_t threads)
{
    const uint64_t began = schedule.due_ns, cost_ns = cost_us * NS_PER_US;
    schedule_advance(&schedule, began + cost_ns, cost_ns, threads);
    return schedule.due_ns - began;
}

static const struct {
    uint64_t cost_us;
    size_t threads;
    uint64_t mean_us;
} schedules[] = {
    { 1, 1, INTERVAL_US },
    { SCHEDULE_ALLOWANCE_US, SCHEDULE_THREADS_AT_FULL_RATE, INTERVAL_US },
    { 3 * (uint64_t)SCHEDULE_ALLOWANCE_US, 1, 3 * (uint64_t)INTERVAL_US },
    { 1, 2 * (size_t)SCHEDULE_THREADS_AT_FULL_RATE, 2 * (uint64_t)INTERVAL_US },
    { 100000, 1, 1000 * (uint64_t)SCHEDULE_LONGEST_INTERVAL_MS },
};

START_TEST(intervals_are_spread_about_their_mean)
{
    const uint64_t mean = schedules[_i].mean_us * NS_PER_US;
    for (int i = 0; i < SETTLING_SAMPLES; i++)
        take(schedules[_i].cost_us, schedules[_i].threads);
    uint64_t sum = 0, short_ones = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const uint64_t interval = take(schedules[_i].cost_us, schedules[_i].threads);
        sum += interval;
        short_ones += interval < mean * 3 / 4;
    }
    ck_assert_double_eq_tol((double)sum / SAMPLES / (double)mean, 1, 0.01);
    ck_assert_double_eq_tol((double)short_ones / SAMPLES, 0.25, 0.02);
}
END_TEST

/* In a period of 1000 ns, on two processors. */
static const struct {
    struct task_account used;
    bool is_queued;
    size_t threads;
    uint64_t mean_us;
} loads[] = {
    { { 0, 0, 1 }, false, 1, INTERVAL_US },
    { { 5, 5, 2 }, false, 100, 50 * (uint64_t)INTERVAL_US },
    { { 100, 10, 2 }, true, 8, INTERVAL_US },
    { { 300, 700, 2 }, false, 1, INTERVAL_US },
    { { 30, 970, 2 }, false, 64, 32 * (uint64_t)INTERVAL_US },
    { { 0, 0, 1 }, true, 64, 32 * (uint64_t)INTERVAL_US },
    { { 0, 0, 0 }, false, 8, INTERVAL_US },
};

START_TEST(idle_and_crowded_threads_share_a_lower_rate)
{
    const enum thread_load load =
        schedule_judge_load((struct task_account){ 0 }, loads[_i].used, 1000, loads[_i].is_queued);
    uint64_t sum = 0;
    for (int i = 0; i < SAMPLES; i++)
        sum += take(1, schedule_weigh_threads(load, loads[_i].threads, 2));
    ck_assert_double_eq_tol((double)sum / SAMPLES / (double)(loads[_i].mean_us * NS_PER_US), 1,
                            0.01);
}
END_TEST

START_TEST(late_sample_is_not_made_up_for)
{
    const uint64_t late = schedule.due_ns + NS_PER_SECOND;
    schedule_advance(&schedule, late, 0, 1);
    ck_assert_uint_ge(schedule.due_ns, late + schedule.interval_ns / 2);
}
END_TEST

START_TEST(very_costly_sample_is_followed_by_a_rest_at_once)
{
    const uint64_t cost_us = 10000;
    ck_assert_uint_ge(take(cost_us, 1), (cost_us + cost_us / 2) * NS_PER_US);
}
END_TEST

START_TEST(one_costly_sample_does_not_skip_its_phase)
{
    uint64_t sum = take(INTERVAL_US, 1);
    sum += take(1, 1);
    ck_assert_uint_le(sum, 4 * schedule.interval_ns);
}
END_TEST

START_TEST(low_rate_leaves_room_for_costly_samples)
{
    const uint64_t slower = 25;
    schedule.interval_ns *= slower;
    uint64_t sum = 0;
    for (int i = 0; i < SAMPLES; i++)
        sum += take(slower * SCHEDULE_ALLOWANCE_US, 1);
    ck_assert_double_eq_tol((double)sum / SAMPLES / (double)schedule.interval_ns, 1, 0.01);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin, NULL);
    tcase_add_loop_test(tests, intervals_are_spread_about_their_mean, 0, ARRAY_LENGTH(schedules));
    tcase_add_test(tests, one_costly_sample_does_not_skip_its_phase);
    tcase_add_test(tests, low_rate_leaves_room_for_costly_samples);
    tcase_add_loop_test(tests, idle_and_crowded_threads_share_a_lower_rate, 0, ARRAY_LENGTH(loads));
    tcase_add_test(tests, late_sample_is_not_made_up_for);
    tcase_add_test(tests, very_costly_sample_is_followed_by_a_rest_at_once);
}
