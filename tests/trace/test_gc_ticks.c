/* What made-up ticks say of the gc's time and of its pauses. */
#include "base/map.h"
#include "support/suite.h"
#include "trace/gc_ticks.h"

static struct gc_ticks ticks;

static void tick_in_step(uint64_t step, uint64_t period)
{
    gc_ticks_add(&ticks, &(struct gc_status){ .is_in_gc = true, .step = step }, period, period);
}

static void tick_in_script(uint64_t period)
{
    gc_ticks_add(&ticks, &(struct gc_status){ 0 }, period, period);
}

START_TEST(a_pause_is_as_long_as_its_ticks)
{
    tick_in_script(200);
    for (int i = 0; i < 5; i++)
        tick_in_step(1, 200);
    tick_in_script(200);
    ck_assert_uint_eq(gc_ticks_clear(&ticks, 1400, 0, 0), 1000);
    ck_assert_uint_eq(ticks.count, 0);
}
END_TEST

START_TEST(single_ticks_in_other_steps_give_only_a_bound)
{
    for (uint64_t step = 1; step < 5; step++)
        tick_in_step(step, 200);
    ck_assert_uint_eq(gc_ticks_clear(&ticks, 800, 0, 0), 0);
    ck_assert_uint_eq(ticks.unresolved, 400);
}
END_TEST

START_TEST(a_pause_goes_on_across_intervals_and_into_finalizers)
{
    tick_in_step(1, 200);
    tick_in_step(1, 200);
    ck_assert_uint_eq(gc_ticks_clear(&ticks, 400, 0, 0), 400);
    gc_ticks_add(&ticks, &(struct gc_status){ true, 1, { 7 }, .step = 1 }, 200, 200);
    ck_assert_uint_eq(gc_ticks_clear(&ticks, 200, 0, 0), 600);
}
END_TEST

/* The script ran for 30 between its two ticks. Its absence is known at once, or later. */
START_TEST(an_absence_is_no_part_of_a_pause)
{
    tick_in_step(1, 1000);
    tick_in_step(1, 4030);
    if (_i) {
        ck_assert_uint_eq(gc_ticks_clear(&ticks, 5030, 0, 4030), 0);
        tick_in_script(200);
    }
    ck_assert_uint_eq(gc_ticks_clear(&ticks, 5030, 4000, 0), 60);
}
END_TEST

START_TEST(an_absence_between_two_intervals_with_ticks_is_no_part_either)
{
    tick_in_step(1, 200);
    ck_assert_uint_eq(gc_ticks_clear(&ticks, 200, 0, 0), 0);
    ck_assert_uint_eq(gc_ticks_clear(&ticks, 4000, 4000, 0), 0);
    tick_in_step(1, 4200);
    ck_assert_uint_eq(gc_ticks_clear(&ticks, 200, 0, 0), 400);
}
END_TEST

START_TEST(no_weight_is_lost_however_many_stacks_there_are)
{
    uint64_t random = (uint64_t)_i, given = 0, given_to_gc = 0;
    for (int i = 0; i < 500; i++) {
        const uint64_t weight = hash_jitter(&random, 200);
        const uint32_t function = (uint32_t)(hash_word(random, 1) % 40);
        const struct gc_status status = { function > 0, function > 1, { function }, .step = 1 };
        gc_ticks_add(&ticks, &status, weight, weight);
        given += weight;
        given_to_gc += status.is_in_gc ? weight : 0;
    }
    ck_assert_uint_le(ticks.count, GC_MOST_PLACES);
    for (size_t i = 0; i < ticks.count; i++) {
        given -= ticks.places[i].weight;
        given_to_gc -= ticks.places[i].status.is_in_gc ? ticks.places[i].weight : 0;
    }
    ck_assert_uint_eq(given, 0);
    ck_assert_uint_eq(given_to_gc, 0);
}
END_TEST

START_TEST(a_functions_estimate_starts_from_that_of_the_others)
{
    struct gc_odds often = { 0 }, never = { 0 };
    ck_assert_double_eq_tol(gc_ticks_estimate(&ticks, never), 0.5, 0.001);
    for (int i = 0; i < 100; i++) {
        tick_in_step(1, 200);
        gc_ticks_learn(&ticks, &often);
        gc_ticks_clear(&ticks, 200, 0, 0);
    }
    ck_assert_double_gt(gc_ticks_estimate(&ticks, never), 0.98);
    for (int i = 0; i < 100; i++) {
        tick_in_script(200);
        gc_ticks_learn(&ticks, &never);
        gc_ticks_clear(&ticks, 200, 0, 0);
    }
    ck_assert_double_lt(gc_ticks_estimate(&ticks, never), 0.01);
    ck_assert_double_gt(gc_ticks_estimate(&ticks, often), 0.99);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_pause_is_as_long_as_its_ticks);
    tcase_add_test(tests, single_ticks_in_other_steps_give_only_a_bound);
    tcase_add_test(tests, a_pause_goes_on_across_intervals_and_into_finalizers);
    tcase_add_loop_test(tests, an_absence_is_no_part_of_a_pause, 0, 2);
    tcase_add_test(tests, an_absence_between_two_intervals_with_ticks_is_no_part_either);
    tcase_add_loop_test(tests, no_weight_is_lost_however_many_stacks_there_are, 0, 8);
    tcase_add_test(tests, a_functions_estimate_starts_from_that_of_the_others);
}
