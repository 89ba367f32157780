/* The gc's row, finalizers and cycles on every version of Lua, traced and sampled. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/suite.h"

#define GC "(garbage collector)"

/*
 * Each phase goes by the clock, so that it has its ticks on a processor of any speed. On a busy
 * machine they may be 10 ms apart, and a share needs about a hundred.
 */
#define PRELUDE                                                          \
    "local function during(seconds, work)\n"                             \
    "  local began = os.clock()\n"                                       \
    "  repeat work() until os.clock() > began + seconds\n"               \
    "end\n"                                                              \
    "local function spin() for _ = 1, 1e5 do end end\n"                  \
    "local function drop(finalizer)\n"                                   \
    "  if newproxy then getmetatable(newproxy(true)).__gc = finalizer\n" \
    "  else setmetatable({}, { __gc = finalizer }) end\n"                \
    "end\n"

/* A test's index gives the version and the way. */
enum way {
    TRACED,
    SAMPLED,
    TRACED_ON_ONE_CORE,
};

enum {
    ONLY_TRACED = LUA_VERSIONS,
    TRACED_AND_SAMPLED = 2 * LUA_VERSIONS,
    EVERY_WAY = 3 * LUA_VERSIONS,
};

/* Returns the number that the script prints. */
static double run_script(int index, const char *script)
{
    const enum way way = index / LUA_VERSIONS;
    luas_use(index % LUA_VERSIONS);
    write_file("s.lua", text_of(PRELUDE "%s", script));
    const struct outcome outcome =
        run_command("%s " PROFILED " %s --exec \"$LUA\" s.lua",
                    way == TRACED_ON_ONE_CORE ? text_of("taskset -c %d", sched_getcpu()) : "",
                    way == SAMPLED ? "--mode sample --rate 2000" : "");
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    return strtod(outcome.out, NULL);
}

static double seconds(const char *name, enum metric metric)
{
    return (double)row(saved_profile(), name)->metrics[metric] / (double)NS_PER_SECOND;
}

static bool is_beneath(const struct snapshot *profile, size_t node, const char *name)
{
    while (node && !is_called(&profile->functions[profile->nodes[node].function], name))
        node = profile->nodes[node].parent;
    return node != 0;
}

/* The part of a function's inclusive time that is the gc's own. */
static double gc_share_of(const char *name)
{
    const struct snapshot *profile = saved_profile();
    uint64_t in_gc = 0;
    for (size_t i = 1; i < profile->node_count; i++)
        if (is_called(&profile->functions[profile->nodes[i].function], GC) &&
            is_beneath(profile, i, name))
            in_gc += snapshot_node_metric(profile, i, METRIC_EXCL);
    return (double)in_gc / (double)row(profile, name)->metrics[METRIC_INCL];
}

/* From a third to a half of such a loop is the gc's, in steps of a few microseconds. */
START_TEST(short_steps_add_up)
{
    run_script(_i, "local function churn() local t for i = 1, 2e4 do t = { i, i } end end\n"
                   "during(1, churn)");
    const double share = gc_share_of("churn");
    ck_assert_msg(share > 0.18 && share < 0.68, "the gc has %f", share);
}
END_TEST

START_TEST(full_collections_have_the_time_that_the_script_measures)
{
    const double in_gc = run_script(
        _i, "local live, total = {}, 0 for i = 1, 50000 do live[i] = { i } end\n"
            "local function collect()\n"
            "  local began = os.clock() collectgarbage() total = total + os.clock() - began\n"
            "end\n"
            "during(0.8, function() spin() collect() end) print(total)");
    ck_assert_double_eq_tol(gc_share_of("collect") * seconds("collect", METRIC_INCL), in_gc,
                            in_gc / 4);
}
END_TEST

/* A cycle is under way and the table's growth makes a step due, but nothing starts one. */
START_TEST(an_unpaid_debt_is_no_time_in_the_gc)
{
    run_script(
        _i, "local live, t = {}, {} for i = 1, 20000 do live[i] = { i } end\n"
            "local function grow() for i = 1, 5e4 do t[i] = i * 7919 % 10007 end end\n"
            "local function owe(work)\n"
            "  t = {} collectgarbage() collectgarbage('step', 1) work()\n"
            "end\n"
            "local function in_lua() for i = 1, 1e5 do t[i] = i end for _ = 1, 1e7 do end end\n"
            "local function count() for _ = 1, 100 do collectgarbage 'count' os.clock() end end\n"
            "during(0.2, function() owe(in_lua) end) owe(function() during(0.2, count) end)\n"
            "during(0.3, function() owe(function() grow() table.sort(t) end) end)");
    ck_assert_double_lt(gc_share_of("in_lua"), 0.1);
    ck_assert_double_lt(gc_share_of("count"), 0.1);
    ck_assert_double_lt(gc_share_of("table.sort"), 0.1);
}
END_TEST

/* Here the gc has worked between any two looks, but a debt is pending for most of the time. */
START_TEST(a_debt_that_returns_is_no_time_in_the_gc)
{
    run_script(_i, "local live = {} for i = 1, 20000 do live[i] = { i } end\n"
                   "local function fill(t)\n"
                   "  for i = 1, 1000 do t[i] = i * 7919 % 1009 end for _ = 1, 2e4 do end\n"
                   "end\n"
                   "during(0.5, function() local t = {} fill(t) table.sort(t) end)");
    ck_assert_double_lt(gc_share_of("during"), 0.15);
}
END_TEST

/* A weak value goes when the marking ends, so the gc is stopped early in its sweep. */
START_TEST(a_stopped_gc_has_no_time)
{
    run_script(_i, "local live = {} for i = 1, 50000 do live[i] = { i } end\n"
                   "collectgarbage() local weak = setmetatable({ {} }, { __mode = 'v' })\n"
                   "for _ = 1, 1e6 do local t = {} if #weak == 0 then break end end\n"
                   "for _ = 1, 200 do local t = {} end collectgarbage 'stop'\n"
                   "local function churn() local t for i = 1, 1e5 do t = { tostring(i) } end end\n"
                   "during(0.15, churn)");
    ck_assert_double_lt(gc_share_of("churn"), 0.1);
}
END_TEST

START_TEST(a_finalizer_is_a_row_beneath_the_gc)
{
    run_script(_i, "local is_released\n"
                   "local function release() during(0.2, spin) is_released = true end\n"
                   "drop(release) repeat local t = {} until is_released");
    const struct snapshot *profile = saved_profile();
    for (size_t i = 1; i < profile->node_count; i++)
        if (is_called(&profile->functions[profile->nodes[i].function], "release"))
            ck_assert_str_eq(
                profile->functions[profile->nodes[profile->nodes[i].parent].function].name, GC);
    ck_assert_double_gt(seconds("release", METRIC_INCL), 0.1);
}
END_TEST

/* Each pause has marking, sweeping and two finalizers. On a busy machine some read too short. */
START_TEST(the_longest_pause_is_a_whole_collection)
{
    const double longest =
        run_script(_i, "local live, longest = {}, 0 for i = 1, 200000 do live[i] = { i } end\n"
                       "collectgarbage() require 'luatop'.reset()\n"
                       "local function release() during(0.012, spin) end\n"
                       "for _ = 1, 4 do\n"
                       "  drop(release) drop(release)\n"
                       "  local began = os.clock() collectgarbage()\n"
                       "  longest = math.max(longest, os.clock() - began)\n"
                       "end require 'luatop'.stop() print(longest)");
    ck_assert_double_eq_tol(seconds(GC, METRIC_MAX), longest, longest / 3);
}
END_TEST

/*
 * A new object in each cycle counts them for the script. A full collection in 5.1 begins its cycle
 * without calling the finalizers of one that is under way, so the script ends that one first.
 */
START_TEST(every_cycle_is_counted)
{
    const double cycles =
        run_script(_i, "local luatop, cycles = require 'luatop', 0\n"
                       "local function count() cycles = cycles + 1 drop(count) end\n"
                       "drop(count) collectgarbage() luatop.reset() cycles = 0\n"
                       "local t for i = 1, 100000 do t = { i } end\n"
                       "while newproxy and not collectgarbage 'step' do end\n"
                       "collectgarbage() luatop.stop() print(cycles)");
    ck_assert_double_gt(cycles, 20);
    ck_assert_uint_eq(saved_profile()->gc_cycles, (uint64_t)cycles);
}
END_TEST

/* A weak value goes when the marking ends. 5.1 then calls a finalizer once for the two cycles. */
START_TEST(a_cycle_that_a_full_collection_ends_is_counted)
{
    run_script(_i, "local luatop, live = require 'luatop', {}\n"
                   "for i = 1, 50000 do live[i] = { i } end\n"
                   "collectgarbage() luatop.reset()\n"
                   "local weak = setmetatable({ {} }, { __mode = 'v' })\n"
                   "repeat local t = {} until #weak == 0\n"
                   "collectgarbage() luatop.stop()");
    ck_assert_uint_eq(saved_profile()->gc_cycles, 2);
}
END_TEST

/* A cycle ends at every depth, also at the one where Lua has no room to call a finalizer. */
START_TEST(counting_cycles_does_not_overflow_the_c_stack)
{
    luas_use(_i);
    write_file("s.lua", "local depth\n"
                        "local function dive()\n"
                        "  collectgarbage() depth = depth + 1 string.gsub('x', 'x', dive)\n"
                        "end\n"
                        "for _ = 1, 3 do depth = 0 print(pcall(dive)) print(depth) end");
    const struct outcome outcome =
        run_like_plain_lua("LUATOP_TEST_OPTIONS=\"--lua $LUA\";", "s.lua");
    ck_assert_ptr_nonnull(strstr(outcome.out, "stack overflow"));
    const double depth = strtod(strchr(outcome.out, '\n'), NULL);
    ck_assert_double_gt(depth, 100);
    ck_assert_double_eq_tol((double)saved_profile()->gc_cycles, 3 * depth, 10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, counting_cycles_does_not_overflow_the_c_stack, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, short_steps_add_up, 0, EVERY_WAY);
    tcase_add_loop_test(tests, full_collections_have_the_time_that_the_script_measures, 0,
                        TRACED_AND_SAMPLED);
    tcase_add_loop_test(tests, an_unpaid_debt_is_no_time_in_the_gc, 0, TRACED_AND_SAMPLED);
    tcase_add_loop_test(tests, a_debt_that_returns_is_no_time_in_the_gc, 0, TRACED_AND_SAMPLED);
    tcase_add_loop_test(tests, a_stopped_gc_has_no_time, 0, TRACED_AND_SAMPLED);
    tcase_add_loop_test(tests, a_finalizer_is_a_row_beneath_the_gc, 0, TRACED_AND_SAMPLED);
    tcase_add_loop_test(tests, the_longest_pause_is_a_whole_collection, 0, ONLY_TRACED);
    tcase_add_loop_test(tests, every_cycle_is_counted, 0, ONLY_TRACED);
    tcase_add_loop_test(tests, a_cycle_that_a_full_collection_ends_is_counted, 0, ONLY_TRACED);
}
