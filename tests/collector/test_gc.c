/* The rows of the gc and of finalizers, and the count of cycles, in real traced runs. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/suite.h"

#define GC "(garbage collector)"
#define SPIN                                                                              \
    "local function spin(s) local e = os.clock() + s repeat for _ = 1, 1e5 do end until " \
    "os.clock() > e end\n"

static const char *const gc_modes[] = { "generational", "incremental" };

/* Runs the script in a mode of the gc, and returns the number that it prints. */
static double run_script(const char *command, int gc_mode, const char *script)
{
    write_file("s.lua", text_of("collectgarbage '%s' %s", gc_modes[gc_mode % 2], script));
    const struct outcome outcome = run_command("%s", command);
    ck_assert_msg(outcome.status == 0 && !*outcome.err, "%s", outcome.err);
    return strtod(outcome.out, NULL);
}

static double seconds(const char *name, enum metric metric)
{
    return (double)row(saved_profile(), name)->metrics[metric] / (double)NS_PER_SECOND;
}

/* The names of the functions that this one was ever directly beneath, each after a bar. */
static const char *callers_of(const char *name)
{
    const struct snapshot *profile = saved_profile();
    const char *callers = "";
    for (size_t i = 1; i < profile->node_count; i++) {
        const struct node *node = &profile->nodes[i];
        const char *caller =
            text_of("|%s", profile->functions[profile->nodes[node->parent].function].name);
        if (is_called(&profile->functions[node->function], name) && !strstr(callers, caller))
            callers = text_of("%s%s", callers, caller);
    }
    return callers;
}

/* The ways to run s.lua; each comes with both modes of the gc. */
static const char *command_for(int way)
{
    const char *const commands[] = {
        PROFILED " s.lua",
        text_of("taskset -c %d " PROFILED " s.lua", sched_getcpu()),
        PROFILED " --exec " HOST " open 'dofile \"s.lua\"'",
        WITH_MODULE "$LUA -e 'luatop = require \"luatop\" luatop.start() dofile \"s.lua\" "
                    "luatop.stop() assert(luatop.write \"run.luatop\")'",
        PROFILED " --mode lines s.lua",
    };
    return commands[way / 2];
}

enum {
    WAYS = 10
};

/* A collection without a tick is only estimated, so each outlasts a busy machine's gaps. */
START_TEST(the_gc_has_the_time_that_the_script_measures)
{
    const double in_gc = run_script(
        command_for(_i), _i,
        SPIN "local live = {} for i = 1, 2000000 do live[i] = { i } end\n"
             "local function collect() collectgarbage() end\n"
             "local total = 0\n"
             "for _ = 1, 10 do\n"
             "  spin(0.01) local began = os.clock() collect() total = total + os.clock() - began\n"
             "end print(total)");
    ck_assert_double_eq_tol(seconds("collect", METRIC_INCL), in_gc, in_gc / 5);
    ck_assert_double_lt(seconds("collectgarbage", METRIC_EXCL), in_gc / 5);
    ck_assert_double_gt(seconds(GC, METRIC_EXCL), in_gc * 0.75);
    ck_assert_double_lt(seconds("spin", METRIC_INCL), 0.15);
}
END_TEST

/*
 * About a third of such a loop is the gc's, in pauses of a few microseconds. On a busy machine
 * ticks may be 10 ms apart, so the loop must be long for their share to come close to that.
 */
START_TEST(short_pauses_add_up_and_are_not_taken_for_a_long_one)
{
    run_script(PROFILED " s.lua", _i, "local t for i = 1, 4e7 do t = { i, i } end");
    const double share = seconds(GC, METRIC_INCL) / seconds("<main>", METRIC_INCL);
    ck_assert_msg(share > 0.15 && share < 0.6, "the gc has %f", share);
    ck_assert_double_lt(seconds(GC, METRIC_MAX), seconds(GC, METRIC_INCL) / 10);
}
END_TEST

/* The table's growth makes a step due, but no instruction of the loop starts one. */
START_TEST(a_gc_that_is_due_or_stopped_gets_no_time)
{
    run_script(PROFILED " s.lua", _i,
               text_of("%s local t = {} for i = 1, 1e6 do t[i] = i end for _ = 1, 3e7 do end",
                       _i / 2 ? "collectgarbage 'stop'" : ""));
    ck_assert_uint_lt(saved_profile()->gc_ns, saved_profile()->total_ns / 10);
}
END_TEST

START_TEST(the_longest_pause_includes_its_finalizers)
{
    const double longest = run_script(
        PROFILED " s.lua", _i,
        SPIN "local longest = 0\n"
             "for _, s in ipairs { 0.02, 0.06, 0.02 } do\n"
             "  for _ = 1, 2 do setmetatable({}, { __gc = function() spin(s) end }) end\n"
             "  local began = os.clock() collectgarbage()\n"
             "  longest = math.max(longest, os.clock() - began)\n"
             "end print(longest)");
    ck_assert_double_eq_tol(seconds(GC, METRIC_MAX), longest, longest / 3);
}
END_TEST

/* Each sleep is about as long as the time between the ticks of an idle script. */
START_TEST(a_finalizer_keeps_all_of_its_wait)
{
    run_script(PROFILED " s.lua", _i,
               "local sleep = require 'probe'.sleep\n"
               "local Handle = { __gc = function() sleep(0.025) end }\n"
               "local function innocent(i) return { i } end\n"
               "for _ = 1, 10 do setmetatable({}, Handle) for j = 1, 3000 do innocent(j) end end\n"
               "collectgarbage()");
    ck_assert_double_gt(seconds("probe.sleep", METRIC_WAIT), 0.18);
    ck_assert_double_lt(seconds("innocent", METRIC_WAIT), 0.06);
    ck_assert_double_gt(seconds(GC, METRIC_MAX), 0.02);
    ck_assert_double_lt(seconds(GC, METRIC_CPU_MAX), seconds(GC, METRIC_MAX) / 2);
}
END_TEST

/* Lua traces a finalizer's instructions though it calls no hook, which takes four times as long. */
START_TEST(a_finalizer_is_without_the_cost_of_tracing_steps)
{
    run_script(
        _i ? PROFILED " --mode opcodes s.lua" : PROFILED " --mode lines s.lua", 0,
        "local function direct() local s = 0 for i = 1, 500000 do s = s + i % 7 end end\n"
        "local function release() local s = 0 for i = 1, 500000 do s = s + i % 7 end end\n"
        "for _ = 1, 20 do direct() setmetatable({}, { __gc = release }) collectgarbage() end");
    const double ratio = seconds("release", METRIC_EXCL) / seconds("direct", METRIC_EXCL);
    ck_assert_msg(ratio > 0.35 && ratio < 2.2, "the finalizer takes %g times as long", ratio);
}
END_TEST

START_TEST(a_finalizer_has_its_own_row)
{
    run_script(command_for(_i), _i,
               "local function release() local s = 0 for i = 1, 200000 do s = s + i end end\n"
               "local Handle = { __gc = release }\n"
               "local function innocent(i) return { i } end\n"
               "for _ = 1, 1500 do setmetatable({}, Handle) for j = 1, 100 do innocent(j) end end\n"
               "collectgarbage()");
    ck_assert_str_eq(callers_of("release"), "|" GC);
    ck_assert_double_gt(seconds("release", METRIC_EXCL), 0.7 * seconds("s.lua:0", METRIC_INCL));
    ck_assert_uint_eq(row(saved_profile(), "release")->metrics[METRIC_CALLS], 0);
}
END_TEST

/* The ordinary call comes first or last, and the code has a text or is stripped. */
START_TEST(a_function_has_one_row_however_it_is_called)
{
    write_file("handle.lua", "local Handle = {}\n"
                             "function Handle.close()\n"
                             "  local function inner()\n"
                             "    local e = os.clock() + 0.05 repeat string.rep('x', "
                             "1000000):upper() until os.clock() > e\n"
                             "  end\n"
                             "  inner()\n"
                             "end\n"
                             "return Handle\n");
    run_script(PROFILED " s.lua", 0,
               text_of("local Handle = load(string.dump(loadfile 'handle.lua', %s))() %s\n"
                       "setmetatable({}, { __gc = Handle.close }) collectgarbage() %s",
                       _i / 2 ? "true" : "false", _i % 2 ? "Handle.close()" : "",
                       _i % 2 ? "" : "Handle.close()"));
    const struct snapshot *profile = saved_profile();
    size_t rows = 0;
    for (size_t i = 0; i < profile->function_count; i++) {
        const struct function *function = &profile->functions[i];
        if (function->line != 2 && function->line != 3)
            continue;
        rows++;
        ck_assert_uint_eq(function->metrics[METRIC_CALLS], 1);
        ck_assert_uint_gt(function->metrics[METRIC_INCL], 70 * NS_PER_MS);
    }
    ck_assert_uint_eq(rows, 2);
    ck_assert_uint_gt(row(profile, "string.rep")->metrics[METRIC_CALLS], 0);
    ck_assert_uint_gt(row(profile, "string.upper")->metrics[METRIC_CALLS], 0);
    if (_i / 2 == 0)
        ck_assert_str_eq(callers_of("inner"), "|Handle.close");
}
END_TEST

START_TEST(a_c_finalizer_has_the_time_that_it_waits)
{
    run_script(PROFILED " s.lua", _i, "io.popen 'sleep 0.5' collectgarbage()");
    ck_assert_str_eq(callers_of("file.__gc"), "|" GC);
    ck_assert_double_gt(seconds("file.__gc", METRIC_WAIT), 0.25);
}
END_TEST

START_TEST(a_finalizer_counts_when_the_state_closes)
{
    run_script(PROFILED " s.lua", _i,
               SPIN "local function last() spin(0.1) end KEPT = setmetatable({}, { __gc = last })");
    ck_assert_str_eq(callers_of("last"), "|" GC);
    ck_assert_double_gt(seconds("last", METRIC_INCL), 0.06);
}
END_TEST

/*
 * The stacks change thousands of times while one is read. No tick need catch a short call, so each
 * finalizer also has a long one.
 */
START_TEST(short_finalizers_show_no_stack_that_never_was)
{
    run_script(PROFILED " s.lua", _i,
               "local rounds = 30\n"
               "local function left() for _ = 1, rounds do end end\n"
               "local function right() for _ = 1, 30 do end end\n"
               "local function first() left() left() end\n"
               "local function second() for _ = 1, 100 * rounds do end end\n"
               "local function ordinary() right() end\n"
               "local a, b = { __gc = first }, { __gc = second }\n"
               "for i = 1, 600000 do setmetatable({}, i % 50 > 0 and a or b) ordinary() end\n"
               "collectgarbage() rounds = 1e7 setmetatable({}, a) collectgarbage()\n"
               "rounds = 2e5 setmetatable({}, b) collectgarbage()");
    ck_assert_str_eq(callers_of("first"), "|" GC);
    ck_assert_str_eq(callers_of("second"), "|" GC);
    ck_assert_str_eq(callers_of("ordinary"), "|<main>");
    ck_assert_str_eq(callers_of("right"), "|ordinary");
    ck_assert(!strstr(callers_of("left"), GC));
}
END_TEST

/* A new object in each cycle counts them for the script. */
#define COUNT_CYCLES                                                              \
    "local luatop, cycles, counter = require 'luatop', 0, {}\n"                   \
    "function counter.__gc() cycles = cycles + 1 setmetatable({}, counter) end\n" \
    "setmetatable({}, counter) collectgarbage() luatop.reset() cycles = 0\n"

START_TEST(every_cycle_is_counted)
{
    const double cycles = run_script(
        command_for(_i), _i,
        COUNT_CYCLES
        "local t for i = 1, 200000 do t = { i } end collectgarbage() luatop.stop() print(cycles)");
    ck_assert_double_gt(cycles, 50);
    ck_assert_uint_eq(saved_profile()->gc_cycles, (uint64_t)cycles);
}
END_TEST

START_TEST(cycles_are_not_counted_during_a_pause)
{
    run_script(
        command_for(_i), _i,
        "local luatop = require 'luatop' collectgarbage() collectgarbage 'stop' luatop.reset()\n"
        "for _ = 1, 3 do\n"
        "  collectgarbage() luatop.stop() collectgarbage() collectgarbage() luatop.start()\n"
        "end luatop.stop()");
    ck_assert_uint_eq(saved_profile()->gc_cycles, 3);
}
END_TEST

/* At the innermost level, Lua has no room on the C stack to call a finalizer. */
START_TEST(counting_goes_on_after_a_stack_overflow)
{
    const double cycles =
        run_script(PROFILED " s.lua", _i,
                   "local luatop, cycles = require 'luatop', 0 collectgarbage() collectgarbage "
                   "'stop' luatop.reset()\n"
                   "local function dive() collectgarbage() cycles = cycles + 1 pcall(dive) end\n"
                   "dive() local e = os.clock() + 0.02 repeat until os.clock() > e\n"
                   "for _ = 1, 100 do collectgarbage() end print(cycles + 100)");
    ck_assert_double_eq_tol((double)saved_profile()->gc_cycles, cycles, 2.5);
}
END_TEST

START_TEST(the_shortest_script_has_its_cycles)
{
    write_file("s.lua", "collectgarbage 'stop' collectgarbage() collectgarbage()");
    ck_assert_int_eq(run_command(PROFILED " s.lua").status, 0);
    ck_assert(saved_profile()->contents & CONTENT_GC);
    ck_assert_uint_ge(saved_profile()->gc_cycles, 2);
    ck_assert_uint_le(saved_profile()->gc_cycles, 3);
}
END_TEST

/* The filter forbids process_vm_readv. The module reads its own process in another way. */
START_TEST(there_is_no_gc_row_where_the_process_cannot_be_read)
{
    test_needs("gcc", "cc --version");
    skip_unless(!SANITIZED, "needs a build without sanitizers, whose calls the filter forbids");
    ck_assert_int_eq(run_command(COMPILE HOSTS "filtered.c -o filtered").status, 0);
    write_file("run.sh", command_for(_i ? 6 : 0));
    run_script(_i ? "./filtered kill sh run.sh" : "./filtered errno sh run.sh", 0,
               "local t for i = 1, 3e6 do t = { i } end");
    const struct snapshot *profile = saved_profile();
    ck_assert_int_eq((profile->contents & CONTENT_GC) != 0, _i);
    ck_assert_int_eq(find_row(profile, GC) != NULL, _i);
    ck_assert_int_eq(profile->gc_cycles > 0, _i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_gc_has_the_time_that_the_script_measures, 0, 4);
    tcase_add_loop_test(tests, short_pauses_add_up_and_are_not_taken_for_a_long_one, 0, 2);
    tcase_add_loop_test(tests, a_gc_that_is_due_or_stopped_gets_no_time, 0, 4);
    tcase_add_loop_test(tests, the_longest_pause_includes_its_finalizers, 0, 2);
    tcase_add_loop_test(tests, a_finalizer_keeps_all_of_its_wait, 0, 2);
    tcase_add_loop_test(tests, a_finalizer_is_without_the_cost_of_tracing_steps, 0, 2);
    tcase_add_loop_test(tests, a_finalizer_has_its_own_row, 0, WAYS);
    tcase_add_loop_test(tests, a_function_has_one_row_however_it_is_called, 0, 4);
    tcase_add_loop_test(tests, a_c_finalizer_has_the_time_that_it_waits, 0, 2);
    tcase_add_loop_test(tests, a_finalizer_counts_when_the_state_closes, 0, 2);
    tcase_add_loop_test(tests, short_finalizers_show_no_stack_that_never_was, 0, 2);
    tcase_add_loop_test(tests, every_cycle_is_counted, 0, WAYS);
    tcase_add_loop_test(tests, cycles_are_not_counted_during_a_pause, 0, WAYS);
    tcase_add_loop_test(tests, counting_goes_on_after_a_stack_overflow, 0, 2);
    tcase_add_test(tests, the_shortest_script_has_its_cycles);
    tcase_add_loop_test(tests, there_is_no_gc_row_where_the_process_cannot_be_read, 0, 2);
}
