/* A snapshot on the CPU clock: the right figures, and every invariant. */
#include <stdlib.h>

#include "analysis/history.h"
#include "base/clock.h"
#include "profile/cpu_clock.h"
#include "profile/difference.h"
#include "profile/inclusive.h"
#include "profile/verify.h"
#include "support/seeded.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

enum {
    WALK = FUNCTION_FIRST_REAL + 1,
    REP,
};

static void assert_sound(const struct snapshot *snapshot)
{
    const char *fault = NULL;
    ck_assert(snapshot && snapshot_verify(snapshot, &fault));
    ck_assert_pstr_eq(fault, NULL);
}

START_TEST(waits_come_off_every_time)
{
    const struct snapshot *wall = small_with(SKETCH_TRACED_DETAILS | SKETCH_EVERY_RUN | CONTENT_GC);
    struct snapshot *cpu = snapshot_copy_on_cpu_clock(wall);
    ck_assert(cpu && snapshot_to_cpu_clock(cpu)); /* a second time changes nothing */
    ck_assert_int_eq(cpu->clock, PROFILE_CLOCK_CPU);
    ck_assert_uint_eq(cpu->total_ns, 199 * NS_PER_MS);
    ck_assert_uint_eq(cpu->gc_ns, 45 * NS_PER_MS);
    ck_assert_uint_eq(cpu->elapsed_ns, wall->elapsed_ns);

    const uint64_t *walk = cpu->functions[WALK].metrics, *rep = cpu->functions[REP].metrics;
    ck_assert_uint_eq(walk[METRIC_EXCL], 45 * NS_PER_MS);
    ck_assert_uint_eq(walk[METRIC_INCL], 100 * NS_PER_MS);
    ck_assert_uint_eq(rep[METRIC_EXCL], 10 * NS_PER_MS);
    ck_assert_uint_eq(rep[METRIC_WAIT], 30 * NS_PER_MS);
    ck_assert_uint_eq(rep[METRIC_MAX], 2500000);

    const struct line *calling = &cpu->lines[2];
    ck_assert(calling->function == WALK && calling->line == 3);
    ck_assert_uint_eq(calling->excl_ns, 11250000);
    ck_assert_uint_eq(calling->c_ns, 10 * NS_PER_MS);
    ck_assert_uint_eq(calling->incl_ns, 66250000);
    ck_assert_uint_eq(cpu->opcodes[2].excl_ns, 11250000);
    ck_assert_uint_eq(cpu->path_lines[0].excl_ns, 4500000);
    ck_assert_uint_eq(cpu->timeline[3].end_ns - cpu->timeline[2].end_ns, 10 * NS_PER_MS);
    snapshot_free(cpu);
}
END_TEST

START_TEST(a_profile_without_waits_stays_on_the_wall_clock)
{
    struct snapshot *old = small_with(CONTENT_LINES);
    struct error error;
    ck_assert(snapshot_to_cpu_clock(old) && old->clock == PROFILE_CLOCK_WALL);
    ck_assert(clock_check(PROFILE_CLOCK_WALL, old, "p", &error));
    ck_assert(!clock_check(PROFILE_CLOCK_CPU, old, "p", &error));
    ck_assert_str_eq(error.text, "p has no CPU clock: its waits were not recorded");
}
END_TEST

/* Each path and line waits for none, some or all of its time, whatever the lines' owners do. */
static struct snapshot *with_random_waits(uint32_t paths, unsigned seed, uint64_t *state)
{
    const unsigned details = seed % 2 ? SKETCH_TRACED_DETAILS : 0;
    struct snapshot *sketch = sketch_detail(
        sketch_random((struct sketch_shape){ 16, paths, 20 }, seed), details | SKETCH_EVERY_RUN);
    for (size_t i = 0; i < sketch->node_count; i++)
        sketch->node_metrics[METRIC_WAIT][i] =
            sketch->node_metrics[METRIC_EXCL][i] * random_below(state, 4) / 3;
    for (struct line *line = sketch->lines; line < sketch->lines + sketch->line_count; line++) {
        line->incl_wait_ns = line->incl_ns * random_below(state, 4) / 3;
        line->c_wait_ns = line->c_ns * random_below(state, 4) / 3;
    }
    ck_assert(inclusive_add_up(sketch, sketch->functions));
    sketch->notices = seed % 3 ? 0 : NOTICE_TREE_FULL;
    assert_sound(sketch);
    return sketch;
}

START_TEST(the_cpu_clock_is_sound)
{
    uint64_t state = (uint64_t)_i;
    const struct snapshot *wall = with_random_waits(300, (unsigned)_i, &state);
    struct snapshot *cpu = snapshot_copy_on_cpu_clock(wall);
    assert_sound(cpu);
    ck_assert_uint_eq(cpu->total_ns, wall->total_ns - snapshot_node_total(wall, METRIC_WAIT));
    ck_assert_uint_eq(cpu->timeline[cpu->span_count - 1].end_ns, cpu->total_ns);
    ck_assert_uint_eq(snapshot_row_count(cpu), snapshot_row_count(wall));
    snapshot_free(cpu);
}
END_TEST

/* The two have the same first paths, but waits that have nothing to do with each other. */
START_TEST(a_difference_is_sound_on_both_clocks)
{
    uint64_t state = (uint64_t)_i;
    struct snapshot *earlier = with_random_waits(100, (unsigned)_i, &state);
    const struct snapshot *later = with_random_waits(300, (unsigned)_i, &state);
    struct snapshot *difference = snapshot_copy(later);
    difference->gc_cycles = 7;
    earlier->gc_cycles = 3;
    ck_assert(snapshot_subtract(difference, earlier));
    assert_sound(difference);
    ck_assert_uint_eq(difference->gc_cycles, 4);
    ck_assert_uint_eq(difference->cpu_ns, later->cpu_ns - earlier->cpu_ns);
    ck_assert_uint_eq(difference->preempted_ns, later->preempted_ns - earlier->preempted_ns);
    ck_assert(snapshot_to_cpu_clock(difference));
    assert_sound(difference);
    snapshot_free(difference);
}
END_TEST

START_TEST(history_keeps_both_clocks)
{
    struct snapshot *profile = small_with(SKETCH_EVERY_RUN);
    struct history history = { 0 };
    for (uint64_t second = 1; second <= 10; second++) {
        profile->elapsed_ns = second * NS_PER_SECOND;
        profile->functions[REP].metrics[METRIC_CPU_LAP_MAX] = second == 8 ? 99 : 1;
        ck_assert(history_add(&history, snapshot_copy(profile)));
    }
    /* All the time is in the first interval: 40 of 200 ms, but 10 of 154 ms on the CPU clock. */
    ck_assert_uint_eq(history.trends[REP].levels[TREND_LENGTH - 10], 4);
    ck_assert_uint_eq(history.trends[REP].cpu_levels[TREND_LENGTH - 10], 3);
    struct snapshot *recent = history_recent(&history);
    ck_assert(recent && snapshot_to_cpu_clock(recent));
    ck_assert_uint_eq(recent->functions[REP].metrics[METRIC_MAX], 99);
    snapshot_free(recent);
    history_free(&history);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, waits_come_off_every_time);
    tcase_add_test(tests, a_profile_without_waits_stays_on_the_wall_clock);
    tcase_add_loop_test(tests, the_cpu_clock_is_sound, 0, seed_count(12));
    tcase_add_loop_test(tests, a_difference_is_sound_on_both_clocks, 0, seed_count(12));
    tcase_add_test(tests, history_keeps_both_clocks);
}
