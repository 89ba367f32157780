/* Times in real runs, against what the script itself measures by its CPU clock. */
#include <sched.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/profiled.h"
#include "support/suite.h"

/* These start a command line. */
static const char *on_any_cpu(void)
{
    return "";
}

static const char *on_one_cpu(void)
{
    return text_of("taskset -c %d ", sched_getcpu());
}

static const char *beside_a_busy_loop(void)
{
    const char *pin = on_one_cpu();
    start_command("%s sh -c 'while :; do :; done'", pin);
    return pin;
}

static const char *(*const machines[])(void) = { on_any_cpu, on_one_cpu, beside_a_busy_loop };

/* Runs s.lua, which prints seconds, and returns those as nanoseconds. */
static double run_script(const char *before, const char *options)
{
    const struct outcome outcome = run_command("%s" PROFILED " %s s.lua", before, options);
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    return strtod(outcome.out, NULL) * (double)NS_PER_SECOND;
}

static double running_ns(const struct function *function)
{
    return (double)(function->metrics[METRIC_EXCL] - function->metrics[METRIC_WAIT]);
}

#define COMPUTE "local function compute(n) local s = 0 for i = 1, n do s = s + i % 7 end end\n"

START_TEST(time_lost_to_another_process_is_nobodys)
{
    write_file("s.lua",
               COMPUTE "local began = os.clock() compute(20000000) print(os.clock() - began)");
    const double true_ns = run_script(beside_a_busy_loop(), "");
    const struct snapshot *profile = saved_profile();
    const struct function *compute = row(profile, "compute");
    ck_assert_double_eq_tol((double)compute->metrics[METRIC_EXCL] / true_ns, 1, 0.05);
    ck_assert_uint_eq(compute->metrics[METRIC_WAIT], 0);
    ck_assert_double_gt((double)profile->preempted_ns, true_ns / 2);
    if (!SANITIZED) /* the leak check at the end takes as long as the script */
        ck_assert_double_eq_tol((double)profile->cpu_ns / true_ns, 1, 0.2);
}
END_TEST

/* A function's longest call has a bound once some of its calls were off the stopwatch. */
START_TEST(many_busy_functions_cut_the_stopwatch_budgets)
{
    write_file("s.lua", "local function usual() end\n"
                        "for i = 1, 100 do\n"
                        "  local busy = load('', '=' .. i)\n"
                        "  for _ = 1, 10000 do busy() end\n"
                        "end\n"
                        "for _ = 1, 8000 do usual() end\n");
    run_script("", "");
    ck_assert_uint_eq(row(saved_profile(), "usual")->metrics[METRIC_CALLS], 8000);
    ck_assert_uint_gt(row(saved_profile(), "usual")->metrics[METRIC_MAX_BOUND], 0);
}
END_TEST

/* The sleep is first called so often without blocking that it leaves the stopwatch. */
START_TEST(work_between_sleeps_is_not_waiting)
{
    const bool is_hot = _i % 2;
    write_file("s.lua", text_of("%slocal socket, spent = require 'socket', 0\n"
                                "local sleep = socket.select\n"
                                "for _ = 1, %d do sleep(nil, nil, 0) end\n"
                                "for _ = 1, 150 do\n"
                                "  sleep(nil, nil, 0.002)\n"
                                "  local began = os.clock()\n"
                                "  compute(100000)\n"
                                "  spent = spent + os.clock() - began\n"
                                "end\n"
                                "print(spent)\n",
                                COMPUTE, is_hot ? 20000 : 0));
    test_needs("lua-socket", "$LUA -e 'require \"socket\"'");
    const double true_ns = run_script(machines[_i / 2](), "");
    const struct snapshot *profile = saved_profile();
    ck_assert_double_eq_tol(running_ns(row(profile, "compute")) / true_ns, 1, 0.1);
    ck_assert_uint_eq(row(profile, "compute")->metrics[METRIC_WAIT], 0);
    const struct function *chunk = row(profile, "s.lua:0");
    ck_assert_double_eq_tol((double)chunk->metrics[METRIC_INCL_WAIT] / (300.0 * NS_PER_MS), 1,
                            0.25);
}
END_TEST

START_TEST(longest_call_of_a_hot_function_is_found)
{
    write_file("s.lua", "local function hot(n) for j = 1, n do n = n + j % 7 end end\n"
                        "local function tiny() end\n"
                        "local shortest = math.huge\n"
                        "for _ = 1, 40 do\n"
                        "  for _ = 1, 30000 do hot(0) tiny() end\n"
                        "  local began = os.clock()\n"
                        "  hot(50000)\n"
                        "  shortest = math.min(shortest, os.clock() - began)\n"
                        "end\n"
                        "print(shortest)\n");
    const double true_ns = run_script(machines[_i](), "");
    const struct snapshot *profile = saved_profile();
    ck_assert_double_gt((double)row(profile, "hot")->metrics[METRIC_MAX], true_ns * 2 / 3);
    ck_assert_uint_ge(row(profile, "tiny")->metrics[METRIC_MAX_BOUND], SHORTEST_KNOWN_MAX_NS);
}
END_TEST

static const struct line *find_line(const struct snapshot *profile, uint32_t number)
{
    static const struct line absent;
    for (size_t i = 0; i < profile->line_count; i++)
        if (profile->lines[i].line == number)
            return &profile->lines[i];
    return &absent;
}

static const char *const modes[] = { "", "--memory", "--mode lines", "--mode opcodes" };

/* Past a first round, the three calls are so frequent that only ticks time them. */
START_TEST(slow_call_site_is_found)
{
    const int padding = _i < (int)ARRAY_LENGTH(modes) ? 0 : 3000;
    write_file("body.lua", "local s = ...\n"
                           "s:gsub('^%s+', '')\n"
                           "s:gsub('a-b', '')\n"
                           "s:gsub('^\\t', ' ')\n");
    /* The padding makes the function too long for a record to hold a whole position in it. */
    write_file("s.lua", text_of("local clean = load(('if not ... then x = 1 end '):rep(%d) .. "
                                "io.open('body.lua'):read('a'), '=body'); "
                                "for _ = 1, 5000 do clean('') end "
                                "for _ = 1, 30 do clean(('a'):rep(1000)) end",
                                padding));
    run_script("", modes[_i % ARRAY_LENGTH(modes)]);
    const struct snapshot *profile = saved_profile();
    const uint64_t gsub_ns = row(profile, "string.gsub")->metrics[METRIC_EXCL];
    ck_assert_uint_gt(find_line(profile, 3)->c_ns, gsub_ns * 9 / 10);
    ck_assert_uint_ge(find_line(profile, 3)->incl_ns, find_line(profile, 3)->c_ns);
    ck_assert_uint_lt(find_line(profile, 2)->incl_ns + find_line(profile, 4)->incl_ns, gsub_ns / 5);
}
END_TEST

START_TEST(metamethods_iterators_and_tail_calls_have_their_lines)
{
    write_file("s.lua", COMPUTE "local function slow() compute(500000) end\n"
                                "local t = setmetatable({}, { __index = slow })\n"
                                "local function f()\n"
                                "  local _ = t.x\n"
                                "  for _ in slow do end\n"
                                "  return slow()\n"
                                "end\n"
                                "f()\n");
    run_script("", "");
    const struct snapshot *profile = saved_profile();
    uint64_t sum_ns = 0;
    for (uint32_t line = 5; line <= 7; line++) {
        ck_assert_uint_gt(find_line(profile, line)->incl_ns, 0);
        sum_ns += find_line(profile, line)->incl_ns;
    }
    ck_assert_uint_eq(sum_ns, row(profile, "slow")->metrics[METRIC_INCL]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, time_lost_to_another_process_is_nobodys);
    tcase_add_loop_test(tests, work_between_sleeps_is_not_waiting, 0, 2 * ARRAY_LENGTH(machines));
    tcase_add_loop_test(tests, longest_call_of_a_hot_function_is_found, 0, ARRAY_LENGTH(machines));
    tcase_add_test(tests, many_busy_functions_cut_the_stopwatch_budgets);
    tcase_add_loop_test(tests, slow_call_site_is_found, 0, ARRAY_LENGTH(modes) + 1);
    tcase_add_test(tests, metamethods_iterators_and_tail_calls_have_their_lines);
}
