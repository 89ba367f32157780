/* Real runs past the limits, and memory over a long run. */
#include <string.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

START_TEST(excess_functions_share_one_row)
{
    write_file("s.lua", "local function early() end\n"
                        "early()\n"
                        "local thousand = ('(function() end)();\\n'):rep(999)\n"
                        "for i = 1, 300 do load(thousand, '=' .. i)() early() end\n");
    run_like_plain_lua("", "s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, NOTICE_FUNCTIONS_FULL);
    ck_assert_uint_ge(snapshot_row_count(profile), 250000);
    ck_assert_uint_eq(row(profile, "early")->metrics[METRIC_CALLS], 301);
    /* Besides those of the chunks: the script, string.rep, its buffer's __close, load and early. */
    ck_assert_uint_eq(profile->calls, 300000 + 3 + 300 + 301);
    ck_assert_uint_eq(row(profile, "(other functions)")->metrics[METRIC_CALLS],
                      300000 - (snapshot_row_count(profile) - 6 - (profile->gc_ns > 0)));
}
END_TEST

START_TEST(excess_paths_leave_the_table_exact)
{
    write_file("s.lua", "local right\n"
                        "local function left(n) if n > 0 then left(n - 1) right(n - 1) end end\n"
                        "function right(n) if n > 0 then left(n - 1) right(n - 1) end end\n"
                        "left(20)\n");
    run_like_plain_lua("", "s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, NOTICE_TREE_FULL);
    ck_assert_uint_ge(profile->node_count, 1000000);
    ck_assert_uint_eq(row(profile, "left")->metrics[METRIC_CALLS], 1 << 20);
    ck_assert_uint_eq(row(profile, "right")->metrics[METRIC_CALLS], (1 << 20) - 1);
    uint64_t calls = 0;
    for (size_t i = 0; i < profile->node_count; i++)
        calls += profile->node_metrics[METRIC_CALLS][i];
    ck_assert_uint_eq(calls, profile->calls);
}
END_TEST

START_TEST(long_names_are_cut_and_huge_chunks_run)
{
    write_file("s.lua", "local name = ('x'):rep(100000)\n"
                        "load('function ' .. name .. '() end ' .. name .. '()', '=long')()\n"
                        "load('return 1\\n' .. (' '):rep(5000000))()\n"
                        "load('return 2', '@' .. ('y'):rep(5000000))()\n");
    run_like_plain_lua("", "s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_ge(strspn(row(profile, "long:1")->name, "x"), 100);
    ck_assert_uint_eq(row(profile, "[string \"return 1...\"]:0")->metrics[METRIC_CALLS], 1);
}
END_TEST

/* Each calls `counted` once. A leak of 16 bytes a round would be seen. */
static const struct {
    const char *code;
    unsigned rounds;
} rounds[] = {
    { "coroutine.wrap(function() counted() coroutine.yield() end)()", 1000000 },
    { "coroutine.resume(coroutine.create(function() counted() error() end))", 300000 },
    { "pcall(function() counted() error() end)", 300000 },
    { "load('local f = ... local function g() f() end g()')(counted)", 200000 },
};

START_TEST(memory_is_flat_over_a_long_run)
{
    skip_unless(!SANITIZED, "needs a build without sanitizers");
    write_file(
        "s.lua",
        text_of("local function counted() end\n"
                "local function round() %s end\n"
                "local function run(n) if n > 0 then round() return run(n - 1) end end\n"
                "local function kilobytes(pid)\n"
                "  local status = io.open('/proc/' .. pid .. '/status'):read 'a'\n"
                "  return status:match 'RssAnon:%%s*(%%d+)', status:match 'PPid:%%s*(%%d+)'\n"
                "end\n"
                "local function both()\n"
                "  local own, parent = kilobytes 'self'\n"
                "  return own + kilobytes(parent)\n"
                "end\n"
                "run(50000)\n"
                "local early = both()\n"
                "run(%u)\n"
                "print(math.max(0, both() - early))\n",
                rounds[_i].code, rounds[_i].rounds));
    ck_assert_uint_lt(number_in(output_of(PROFILED " s.lua"), 0), 2500);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "counted")->metrics[METRIC_CALLS], 50000 + rounds[_i].rounds);
    ck_assert_uint_lt(profile->node_count, 40);
}
END_TEST

START_TEST(many_coroutines_can_wait_at_once)
{
    write_file("s.lua", "local function woken() end\n"
                        "local function waits() coroutine.yield() woken() end\n"
                        "local all = {}\n"
                        "for i = 1, 100000 do all[i] = coroutine.wrap(waits) all[i]() end\n"
                        "local function wake() for i = #all, 1, -1 do all[i]() end end\n"
                        "wake()\n");
    output_of(PROFILED " s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "waits")->metrics[METRIC_CALLS], 100000);
    ck_assert_uint_eq(row(profile, "woken")->metrics[METRIC_CALLS], 100000);
    ck_assert_uint_lt(profile->node_count, 20);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, excess_functions_share_one_row);
    tcase_add_test(tests, excess_paths_leave_the_table_exact);
    tcase_add_test(tests, long_names_are_cut_and_huge_chunks_run);
    tcase_add_loop_test(tests, memory_is_flat_over_a_long_run, 0, ARRAY_LENGTH(rounds));
    tcase_add_test(tests, many_coroutines_can_wait_at_once);
}
