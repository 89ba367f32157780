/* Elapsed times and slow calls, in the text report and in CSV. */
#include <string.h>

#include "analysis/slow_list.h"
#include "base/clock.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

#define SLOW_HEAD                                                              \
    "function,file,line,start_ns,elapsed_ns,gc_ns,wait_ns,suspended_ns,cause," \
    "call,running_ns,preempted_ns,overhead_ns,pid,state,estimate\r\n"

START_TEST(table_has_elapsed_times_where_they_are_known)
{
    const char *text = written_by(specimen_slow(false), COLUMN_P99, "p.csv");
    assert_contains(
        text, ",max_ns,elapsed_ns,p50_ns,p99_ns\r\n"
              "request,game.lua,8,2,0,2000000,0,1000000,1000000,200500000,200500000,200500000");
    assert_contains(text, "\nframe,game.lua,1,100,0,590000000,0,5900000,5900000,"
                          "6000000,5000000,35000000\r\n");
    assert_contains(text, "\nvector,game.lua,3,100000,100000000,109000000,1000,1090,1090,,,\r\n");
    assert_contains(written_by(specimen_slow(true), COLUMN_EXCL, "p.csv"),
                    "\nframe,game.lua,1,,0,590000000,,,,0,,,\r\n");
}
END_TEST

START_TEST(slow_has_one_call_of_each_chain_with_its_cause)
{
    ck_assert_str_eq(
        written_by(specimen_slow(false), COLUMN_EXCL, "p.slow.csv"), SLOW_HEAD
        "request,game.lua,8,0,201000000,0,0,200000000,query,1,1000000,0,0,100,1,0\r\n"
        "request,game.lua,8,500000000,200000000,0,0,199000000,query,2,1000000,0,0,100,1,0\r\n"
        "frame,game.lua,1,380000000,45000000,0,0,0,autosave,20,45000000,0,0,100,1,0\r\n"
        "frame,game.lua,1,780000000,35000000,0,0,0,pathfind,40,35000000,0,0,100,1,0\r\n"
        "frame,game.lua,1,1380000000,25000000,20000000,0,0,(garbage collector),70,5000000,0,0,"
        "100,1,0\r\n"
        "frame,game.lua,1,1780000000,15000000,0,0,0,(preempted),90,5000000,10000000,0,100,1,0\r\n");
    ck_assert_str_eq(written_by(small_with(0), COLUMN_EXCL, "p.slow.csv"), SLOW_HEAD);
}
END_TEST

START_TEST(report_ends_with_the_worst_calls)
{
    const char *text = written_by(specimen_slow(false), COLUMN_EXCL, "p.txt");
    ck_assert_pstr_eq(
        strstr(text, "\nSlowest"),
        "\nSlowest calls, by the wall clock\n\n"
        "POSITION    FUNCTION  CALL    BEGAN  ELAPSED  RUNNING       GC  SUSPENDED  PREEMPTED  "
        "CAUSE\n"
        "game.lua:8  request      1  0.000 s   201 ms  1.00 ms        -     200 ms          -  "
        "query\n"
        "game.lua:1  frame       20  0.380 s  45.0 ms  45.0 ms        -          -          -  "
        "autosave\n"
        "game.lua:1  frame       40  0.780 s  35.0 ms  35.0 ms        -          -          -  "
        "pathfind\n"
        "game.lua:1  frame       70  1.380 s  25.0 ms  5.00 ms  20.0 ms          -          -  "
        "(garbage collector)\n"
        "game.lua:1  frame       90  1.780 s  15.0 ms  5.00 ms        -          -    10.0 ms  "
        "(preempted)\n");
}
END_TEST

START_TEST(neither_the_program_nor_one_function_crowds_the_report)
{
    struct snapshot *sketch = specimen_slow(false);
    sketch->slow_call_count = 0;
    sketch_slow_call(sketch, (struct slow_call){ .number = 1 },
                     &(struct slow_node){ .function = SLOW_MAIN, .excl_ns = 1900000000 }, 1);
    for (uint64_t i = 1; i <= 20; i++)
        sketch_slow_call(
            sketch, (struct slow_call){ .number = i, .start_ns = i * 10000000 },
            &(struct slow_node){ .function = i < 20 ? SLOW_FRAME : SLOW_THINK, .excl_ns = 9000000 },
            1);
    write_snapshot(sketch, "p.txt");
    ck_assert_str_eq(output_of("awk 'slow { printf \"%%s \", $2 } /CAUSE/ { slow = 1 }' p.txt"),
                     "frame frame frame frame frame think ");
}
END_TEST

START_TEST(hitch_that_fills_the_run_is_not_left_out_with_the_main_loop)
{
    static const struct {
        uint32_t function, start_ms, ms;
        bool is_duplicate;
    } calls[] = { { SLOW_MAIN, 0, 1990, true },
                  { SLOW_AUTOSAVE, 1, 1980, false },
                  { SLOW_FRAME, 2, 1700, true },
                  { SLOW_THINK, 3, 1600, true },
                  { SLOW_FRAME, 1800, 9, false } };
    struct snapshot *sketch = specimen_slow(false);
    sketch->slow_call_count = 0;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        sketch_slow_call(sketch,
                         (struct slow_call){ .start_ns = calls[i].start_ms * NS_PER_MS,
                                             .is_duplicate = calls[i].is_duplicate },
                         &(struct slow_node){ .function = calls[i].function,
                                              .excl_ns = calls[i].ms * NS_PER_MS },
                         1);
    write_snapshot(sketch, "p.txt");
    ck_assert_str_eq(output_of("awk 'slow { print $2, $6 } /CAUSE/ { slow = 1 }' p.txt"),
                     "frame 1.70\nframe 9.00\n");
}
END_TEST

START_TEST(callee_with_most_of_a_listed_call_is_left_out)
{
    struct snapshot *sketch = specimen_slow(false);
    sketch->slow_call_count = 0;
    static const struct slow_node nodes[] = { { .function = SLOW_FRAME, .excl_ns = 10000000 },
                                              { .function = SLOW_QUERY, .suspended_ns = 7000000 },
                                              { .function = SLOW_THINK, .excl_ns = 6000000 },
                                              { .function = SLOW_PHYSICS, .excl_ns = 3000000 } };
    for (size_t i = 0; i < sizeof nodes / sizeof *nodes; i++)
        sketch_slow_call(sketch, (struct slow_call){ .number = 1 }, &nodes[i], 1);
    write_snapshot(sketch, "p.slow.csv");
    ck_assert_str_eq(output_of("cut -d, -f1 p.slow.csv"), "function\nframe\nquery\nphysics\n");
}
END_TEST

START_TEST(estimates_are_marked)
{
    const char *text = written_by(specimen_slow(true), COLUMN_EXCL, "p.txt");
    assert_contains(text, "; ~ marks an estimate from samples\n");
    assert_contains(text, "frame        -  0.380 s  ~45.0 ms  ~45.0 ms ");
    assert_contains(written_by(specimen_slow(true), COLUMN_EXCL, "p.slow.csv"), SLOW_HEAD
                    "frame,game.lua,1,380000000,45000000,0,0,,autosave,,45000000,0,0,100,1,1\r\n");
}
END_TEST

START_TEST(names_stay_text)
{
    struct snapshot *sketch = specimen_slow(false);
    sketch->functions[SLOW_REQUEST].name = "=get(\"a,b\")";
    sketch->functions[SLOW_QUERY].name = "@sql";
    assert_contains(written_by(sketch, COLUMN_EXCL, "p.slow.csv"),
                    "\n\"'=get(\"\"a,b\"\")\",game.lua,8,0,201000000,0,0,200000000,'@sql,1,");
}
END_TEST

START_TEST(moments_of_a_long_run_read_as_a_clock)
{
    ck_assert_str_eq(slow_list_moment(99999999999).text, "99.999 s");
    ck_assert_str_eq(slow_list_moment(3723004000000).text, "1:02:03.004");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, table_has_elapsed_times_where_they_are_known);
    tcase_add_test(tests, slow_has_one_call_of_each_chain_with_its_cause);
    tcase_add_test(tests, report_ends_with_the_worst_calls);
    tcase_add_test(tests, neither_the_program_nor_one_function_crowds_the_report);
    tcase_add_test(tests, hitch_that_fills_the_run_is_not_left_out_with_the_main_loop);
    tcase_add_test(tests, callee_with_most_of_a_listed_call_is_left_out);
    tcase_add_test(tests, estimates_are_marked);
    tcase_add_test(tests, names_stay_text);
    tcase_add_test(tests, moments_of_a_long_run_read_as_a_clock);
}
