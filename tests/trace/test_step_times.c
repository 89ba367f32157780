/* The time of lines and opcodes: the estimate on its own, and real runs against plain Lua's. */
#include <float.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/recording.h"
#include "support/seeded.h"
#include "support/suite.h"
#include "trace/step_times.h"

enum {
    TICK = 200000,
    USUAL = 200, /* for each step of the simulated row */
    SLOW = 30 * USUAL,
    HOOK = 800,
};

/* Runs steps that truly take `length` with the hook, and gives each its chance of a tick. */
static uint64_t simulate(struct step_time *row, uint64_t steps, uint64_t length, uint64_t *random)
{
    uint64_t charged = 0;
    for (uint64_t i = 0; i < steps; i++) {
        row->hook += HOOK;
        row->due += USUAL;
        if (row->due > row->batch)
            charged += step_time_take_due(row, random);
        if (random_below(random, TICK) < length)
            charged += step_time_measure(row, TICK, 0);
    }
    return charged;
}

static const struct {
    uint64_t rows, steps;
    uint64_t length, right; /* of one step, with the hook and without */
    bool may_be_slow;
} simulations[] = {
    { 1, 400000, USUAL + HOOK, USUAL, true },
    /* The hook's cost is off by a twentieth, by half, and by as much as itself. */
    { 1, 400000, USUAL + HOOK * 21 / 20, USUAL, true },
    { 1, 400000, USUAL + HOOK / 2, USUAL, true },
    { 1, 400000, USUAL + 2 * HOOK, USUAL, false },
    /* A row that gets a tick at all gets far more than its share. */
    { 20000, 20, USUAL + HOOK, USUAL, true },
    /* Steps that miss the cache. */
    { 1, 100000, SLOW + HOOK, SLOW, true },
};

START_TEST(estimate_is_near_the_time_without_the_hook)
{
    const size_t which = (size_t)_i % ARRAY_LENGTH(simulations);
    uint64_t random = (uint64_t)_i, charged = 0;
    for (uint64_t i = 0; i < simulations[which].rows; i++)
        charged += simulate(&(struct step_time){ .may_be_slow = simulations[which].may_be_slow },
                            simulations[which].steps, simulations[which].length, &random);
    const uint64_t steps = simulations[which].rows * simulations[which].steps;
    ck_assert_double_eq_tol((double)charged / (double)(steps * simulations[which].right), 1, 0.25);
}
END_TEST

START_TEST(long_silence_counts_only_where_a_step_can_be_slow)
{
    const uint64_t silence = 500 * NS_PER_US * COST_SCALE;
    ck_assert_uint_eq(step_time_measure(&(struct step_time){ .may_be_slow = _i }, silence, silence),
                      _i ? silence : 0);
}
END_TEST

START_TEST(row_that_turns_slow_is_not_held_to_its_past)
{
    uint64_t random = (uint64_t)_i;
    struct step_time row = { .may_be_slow = true };
    simulate(&row, 20000000, USUAL + HOOK / 2, &random);
    const uint64_t steps = 100000, right = SLOW;
    ck_assert_double_eq_tol(
        (double)simulate(&row, steps, right + HOOK, &random) / (double)(steps * right), 1, 0.25);
}
END_TEST

static double line_ns(const struct snapshot *profile, uint32_t line)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < profile->line_count; i++)
        ns += profile->lines[i].line == line ? profile->lines[i].excl_ns : 0;
    return (double)ns;
}

/* Line 1 has two simple instructions, line 2 a call with its return, and line 3 resumes. */
START_TEST(instructions_calls_and_switches_have_their_own_units)
{
    struct recording *recording = recording_start();
    recording_begin(recording, EXTRA_LINES);
    recording_play(recording, "+Z {2 ]");
    const struct {
        struct code_message message;
        struct instruction instructions[3];
    } code = { { MESSAGE_CODE },
               { { .key = 1, .weight = 2 * INSTRUCTION_WEIGHT },
                 { .key = 2, .call_weight = CALL_WEIGHT },
                 { .key = 3 } } };
    recording_send(recording, &code, sizeof code, "");
    const struct costs_message costs = { MESSAGE_COSTS,
                                         { [COST_SIMPLE] = 2 * COST_SCALE,
                                           [COST_PLAIN_CALL] = 10 * COST_SCALE,
                                           [COST_PLAIN_SWITCH] = 30 * COST_SCALE } };
    recording_send(recording, &costs, sizeof costs, "");
    const int rounds = 1000;
    for (int round = 0; round < rounds; round++) {
        for (uint32_t position = 0; position < 3; position++) {
            recording_put(recording, RECORD_STEP, position);
            recording_play(recording, "100");
        }
        recording_play(recording, "+A [2 ] -");
    }
    const struct snapshot *profile = recording_snapshot(recording, false);
    ck_assert_double_eq_tol(line_ns(profile, 1) / rounds, 4, 0.4);
    ck_assert_double_eq_tol(line_ns(profile, 2) / rounds, 10, 1);
    ck_assert_double_eq_tol(line_ns(profile, 3) / rounds, 30, 3);
}
END_TEST

/* Odd cases count opcodes, and the second two run on one processor. */
static const struct snapshot *profile_of_script(int variant)
{
    output_of("%s " PROFILED " --mode %s s.lua",
              variant & 2 ? text_of("taskset -c %d", sched_getcpu()) : "",
              variant & 1 ? "opcodes" : "lines");
    return saved_profile();
}

/*
 * A metric of the function `work` over the seconds that s.lua prints under plain Lua. Other work on
 * the machine only lengthens either, so the least of each counts.
 */
static double over_plain_time(int variant, enum metric metric)
{
    skip_unless(!SANITIZED, "needs a build without sanitizers, which slow only the profiled run");
    uint64_t profiled_ns = UINT64_MAX;
    double plain_seconds = DBL_MAX;
    for (int round = 0; round < 4; round++) {
        const uint64_t ns = row(profile_of_script(variant), "work")->metrics[metric];
        const double seconds = strtod(output_of("$LUA s.lua"), NULL);
        profiled_ns = MIN(profiled_ns, ns);
        plain_seconds = MIN(plain_seconds, seconds);
    }
    return (double)profiled_ns / (plain_seconds * (double)NS_PER_SECOND);
}

static void write_timed(const char *work, int calls, int divisor)
{
    write_file("s.lua", text_of("local function work()\n%s\nend\n"
                                "local began = os.clock()\n"
                                "for _ = 1, %d do work() end\n"
                                "print((os.clock() - began) / %d)\n",
                                work, calls, divisor));
}

static const char *const loops[] = {
    "local s = 0 for i = 1, 20000 do s = s + i end",
    "local s = 0\n for i = 1, 20000 do\n s = s + i\n end",
    "local p = { x = 0.5, y = 2 }\n for _ = 1, 5000 do\n p.x = p.x * 0.5 + p.y\n end",
};

/* The margins leave room for processors whose proportions differ from those of the weights. */
START_TEST(tight_loop_has_its_plain_time)
{
    write_timed(loops[_i / 4], 100, 1);
    ck_assert_double_eq_tol(over_plain_time(_i, METRIC_EXCL), 1.1, 0.5);
}
END_TEST

START_TEST(longest_call_is_without_the_hook)
{
    write_timed("local s = 0\n for i = 1, 500000 do\n s = s + i\n end", 4, 4);
    ck_assert_double_eq_tol(over_plain_time(_i, METRIC_MAX), 1.3, 0.7);
}
END_TEST

/* Lua takes many times as long to find a late line as an early one. */
START_TEST(lines_share_by_their_work_and_not_by_their_place)
{
    write_file("s.lua", text_of("load([[local a = 0 for i = 1, 300000 do\n"
                                "a = a + i\n"
                                "a = a + i a = a + i a = a + i\n"
                                "if i == 0 then ]] .. ('a = i '):rep(100) .. [[ end\n"
                                "a = a + i\n"
                                "end]])()"));
    const struct snapshot *profile = profile_of_script(2 * _i);
    ck_assert_double_eq_tol(line_ns(profile, 3) / line_ns(profile, 2), 3, 0.3);
    ck_assert_double_eq_tol(line_ns(profile, 5) / line_ns(profile, 2), 1, 0.1);
}
END_TEST

/* Line 4 is slow always, or once in thousands of times. */
static const char *const slow_lines[] = {
    "local a, b = ('x'):rep(8000), ('x'):rep(8000)\n"
    "local function work() local n = 0 for i = 1, 400000 do\n"
    "  n = n + i\n"
    "  local _ = a == b\n"
    "end end\n",
    "local long = ('x'):rep(1 << 23) local a, b = { [0] = long }, { [0] = long:sub(2) .. 'x' }\n"
    "local function work() local n = 0 for i = 1, 400000 do\n"
    "  n = i % 2000\n"
    "  local _ = a[n] == b[n]\n"
    "end end\n",
};

START_TEST(slow_instruction_shows_on_its_line)
{
    write_file("s.lua", text_of("%slocal began = os.clock() work() print(os.clock() - began)",
                                slow_lines[_i / 4]));
    ck_assert_double_eq_tol(over_plain_time(_i, METRIC_EXCL), 1.1, 0.5);
    const struct snapshot *profile = saved_profile();
    if (profile->contents & CONTENT_LINES)
        ck_assert_double_gt(
            line_ns(profile, 4) / (double)row(profile, "work")->metrics[METRIC_EXCL], 0.8);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, estimate_is_near_the_time_without_the_hook, 0,
                        seed_count(4) * (int)ARRAY_LENGTH(simulations));
    tcase_add_loop_test(tests, long_silence_counts_only_where_a_step_can_be_slow, 0, 2);
    tcase_add_loop_test(tests, row_that_turns_slow_is_not_held_to_its_past, 0, seed_count(2));
    tcase_add_test(tests, instructions_calls_and_switches_have_their_own_units);
    tcase_add_loop_test(tests, tight_loop_has_its_plain_time, 0, 4 * ARRAY_LENGTH(loops));
    tcase_add_loop_test(tests, longest_call_is_without_the_hook, 0, 4);
    tcase_add_loop_test(tests, lines_share_by_their_work_and_not_by_their_place, 0, 2);
    tcase_add_loop_test(tests, slow_instruction_shows_on_its_line, 0, 4 * ARRAY_LENGTH(slow_lines));
}
