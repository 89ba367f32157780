/* --clock, waits and the gc's row in the formats and in comparisons, through the real program. */
#include <string.h>

#include "base/array.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

/* The same run: with all that is recorded today, without any gc, and as older versions saved it. */
static void save_profiles(void)
{
    struct snapshot *sketch = small_with(SKETCH_EVERY_RUN | CONTENT_GC);
    write_snapshot(sketch, "new.luatop");
    sketch->functions[sketch->gc_function].metrics[METRIC_MAX] = 7;
    sketch->functions[sketch->gc_function].metrics[METRIC_MAX_BOUND] = 300000;
    write_snapshot(sketch, "short.luatop");
    sketch->functions[sketch->gc_function].metrics[METRIC_MAX] = 0;
    sketch->functions[sketch->gc_function].metrics[METRIC_MAX_BOUND] = 0;
    write_snapshot(sketch, "unmeasured.luatop");
    sketch = small_with(SKETCH_EVERY_RUN);
    sketch->contents |= CONTENT_GC;
    write_snapshot(sketch, "calm.luatop");
    write_snapshot(small_with(0), "old.luatop");
}

static const struct {
    const char *options, *part;
} outputs[] = {
    /* clang-format off */
    { "-r new.luatop",
      "\nOn the wall clock, with 51.0 ms of waiting; CPU use 77.5%, preempted 7.4%\n"
      "Garbage collector 20.0%, 14.8 cycles/s, longest pause 50.0 ms\n" },
    { "-r new.luatop --clock cpu",
      ": 199 ms in functions, 62.5 ms of overhead subtracted\n"
      "On the CPU clock, without 51.0 ms of waiting; CPU use 77.5%, preempted 7.4%\n"
      "Garbage collector 22.6%, 14.8 cycles/s, longest pause 12.5 ms\n" },
    { "-r short.luatop", "longest pause <300 us\n" },
    { "-r unmeasured.luatop", "14.8 cycles/s\n" },
    { "-r calm.luatop", "\nGarbage collector 0.0%, 0.0 cycles/s\n" },
    { "-r new.luatop -s wait -n 1 -f csv --clock cpu",
      "\nstring.rep,[C],,4,10000000,10000000,2500000,2500000,2500000,30000000,\r\n" },
    { "-r new.luatop -f lines", "incl_ns\r\nmain.lua,3,walk,,,,,90000000\r\n" },
    { "-r new.luatop -f lines --clock cpu", "\nmain.lua,3,walk,,,,,55000000\r\n" },
    { "-r new.luatop -f folded --clock cpu", ";string.rep [C] 10000\n" },
    { "-r new.luatop -f svg", "250 ms in functions on the wall clock," },
    { "-r new.luatop -f svg --clock cpu", "199 ms in functions on the CPU clock," },
    { "-r new.luatop -f cpuprofile --clock cpu",
      "\"title\":\"CPU clock\",\"startTime\":1000000,\"endTime\":1199000," },
    { "-r new.luatop --base calm.luatop --clock cpu",
      "\nOn the CPU clock\n"
      "Time in functions 199 ms, was 154 ms: +45.0 ms (+29.2%)\n"
      "Waiting 51.0 ms, was 46.0 ms: +5.00 ms (+10.9%)\n"
      "Garbage collector 45.0 ms, was 0 ns: +45.0 ms\n" },
    { "-r new.luatop --base calm.luatop -f csv -n 1",
      "\n(garbage collector),[luatop],,,new,,0,,30000000,0,30000000," },
    { "-r new.luatop --base calm.luatop -f csv -n 1", ",3000000,0,3000000,,,\r\n" },
    { "-r short.luatop --base new.luatop -s max -n 1", "<300 us  -50.0 ms" },
    { "-r short.luatop --base short.luatop -s max", "<300 us       -  " },
    { "-r new.luatop --base old.luatop", "so its callers get its time\n" },
    { "-r new.luatop --base old.luatop", "\nFunctions 6, of which 0 new and 0 gone" },
    { "-r new.luatop --base old.luatop -f csv -n 1",
      "change_max_ns\r\nwalk,main.lua,2,2,,3,3,0,100000000,50000000,50000000," },
    { "-r old.luatop --base new.luatop -f csv -n 1",
      "change_max_ns\r\nwalk,main.lua,2,2,,3,3,0,50000000,100000000,-50000000," },
    /* clang-format on */
};

START_TEST(output_has_the_figures)
{
    save_profiles();
    assert_contains(output_of("$LUATOP -b %s", outputs[_i].options), outputs[_i].part);
}
END_TEST

START_TEST(a_profile_is_saved_with_both_clocks)
{
    save_profiles();
    output_of("$LUATOP -r new.luatop --clock cpu -o copy.luatop && cmp new.luatop copy.luatop");
}
END_TEST

static const struct {
    const char *options, *message;
} refusals[] = {
    { "--clock user a.lua", "--clock user: choose from wall, cpu" },
    { "--clock cpu -r old.luatop", "old.luatop has no CPU clock: its waits were not recorded" },
    { "--clock cpu -r new.luatop --base old.luatop",
      "old.luatop has no CPU clock: its waits were not recorded" },
    { "-s wait -r old.luatop", "--sort wait needs a profile made with a newer luatop" },
};

START_TEST(a_clock_that_is_not_there_is_refused)
{
    save_profiles();
    const struct outcome outcome = run_command("$LUATOP -b %s", refusals[_i].options);
    ck_assert_int_eq(outcome.status, EXIT_LUATOP_FAILED);
    ck_assert_str_eq(outcome.err, text_of("luatop: %s\n", refusals[_i].message));
}
END_TEST

START_TEST(a_run_without_waits_is_not_lost_on_the_cpu_clock)
{
    const struct snapshot *sketch = small_with(0);
    assert_contains(written_on(sketch, PROFILE_CLOCK_CPU, "p.txt"), "\nOn the wall clock, since");
    written_on(sketch, PROFILE_CLOCK_CPU, "p.luatop");
    const struct report report = { .snapshot = sketch, .clock = PROFILE_CLOCK_CPU };
    struct error error;
    ck_assert(!export_check("p.csv", format_named("csv"), &report, &error));
    ck_assert_str_eq(error.text, "cannot write p.csv: the profile has no CPU clock: "
                                 "its waits were not recorded");
}
END_TEST

START_TEST(a_sleep_is_gone_from_the_cpu_clock)
{
    write_file("a.lua", "local function work() for _ = 1, 1e7 do end end\n"
                        "work()\n"
                        "os.execute 'sleep 0.5'\n");
    output_of("$LUATOP -b --clock cpu -o p.luatop -o cpu.csv a.lua");
    assert_contains(read_file("cpu.csv"), "p99_ns\r\nwork,");
    assert_contains(output_of("$LUATOP -r p.luatop -f csv"), "p99_ns\r\nos.execute,");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, output_has_the_figures, 0, ARRAY_LENGTH(outputs));
    tcase_add_test(tests, a_profile_is_saved_with_both_clocks);
    tcase_add_loop_test(tests, a_clock_that_is_not_there_is_refused, 0, ARRAY_LENGTH(refusals));
    tcase_add_test(tests, a_run_without_waits_is_not_lost_on_the_cpu_clock);
    tcase_add_test(tests, a_sleep_is_gone_from_the_cpu_clock);
}
