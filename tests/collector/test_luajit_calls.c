/* --mode calls on LuaJIT, where it differs from PUC Lua. The shared cases cover the rest. */
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"
#include "support/tmux.h"

#define CALLS PROFILED " --mode calls"

static const struct snapshot *profile;

static const char *run_script(const char *code)
{
    luas_use(LUA_JIT);
    write_file("s.lua", code);
    const struct outcome outcome = run_command(CALLS " --lua \"$LUA\" s.lua");
    ck_assert_msg(outcome.status == 0, "status %d: %.1500s", outcome.status, outcome.err);
    profile = saved_profile();
    return outcome.out;
}

static uint64_t figure(const char *name, enum metric metric)
{
    return row(profile, name)->metrics[metric];
}

static uint64_t calls(const char *name)
{
    return figure(name, METRIC_CALLS);
}

START_TEST(jit_stays_off)
{
    const char *out = run_script("local function f() end\n"
                                 "print((jit.status())) jit.on() print((jit.status()))\n"
                                 "for _ = 1, 1e5 do f() end for _ = 1, 1e5 do end\n"
                                 "print(require 'jit.util'.traceinfo(1))\n");
    ck_assert_str_eq(out, "false\nfalse\n\n");
    ck_assert_uint_eq(calls("f"), 100000);
    ck_assert_uint_eq(profile->notices, NOTICE_JIT_OFF);
    assert_contains(profile->tracks[0].lua, "LuaJIT 2.1");
}
END_TEST

/* Each leaves a C function without an event, and the loop after it is in `caller`. */
static const char *const calls_of_c[] = {
    "math.floor(1.5)",
    "os.time()",
    "local function tail() return os.time() end tail()",
    "pcall(os.time)",
    "pcall(function() end)",
    "pcall(error)",
    "require 'probe'.on_main(function() return nil + 1 end)",
    "xpcall(function() return nil + 1 end, function() end)",
    "coroutine.wrap(function() end)()",
    "coroutine.wrap(coroutine.yield)()",
    "coroutine.resume(coroutine.create(function() return coroutine.yield() end))",
    "table.sort({ 1, 2 }, function() end)",
    "local _ = setmetatable({}, { __index = rawget }).missing",
};

START_TEST(time_after_a_c_function_is_the_callers)
{
    run_script(text_of("local function caller(n) %s for _ = 1, n do end end\n"
                       "for _ = 1, %d do caller(0) end caller(1e8)\n",
                       calls_of_c[_i / 2], _i % 2 ? 20000 : 0));
    ck_assert_uint_gt(figure("caller", METRIC_EXCL), profile->total_ns / 2);
}
END_TEST

START_TEST(blocking_c_function_keeps_its_wait)
{
    run_script("local probe = require 'probe'\n"
               "local function plain() probe.sleep(0.05) end\n"
               "local function tail() return probe.sleep(0.05) end\n"
               "plain() tail()\n");
    ck_assert_uint_eq(calls("probe.sleep"), 2);
    ck_assert_uint_gt(figure("probe.sleep", METRIC_WAIT), 80 * NS_PER_MS);
    ck_assert_uint_gt(figure("tail", METRIC_INCL), 40 * NS_PER_MS);
}
END_TEST

START_TEST(built_ins_have_their_own_rows)
{
    run_script("for i = 1, 10 do\n"
               "  math.sin(i) math.cos(i) math.cos(i)\n"
               "  math.floor '1.5'\n"
               "  table.remove { i }\n"
               "  string.gsub('abc', '.', string.upper)\n"
               "  tostring(setmetatable({}, { __tostring = function() return '' end }))\n"
               "end\n");
    ck_assert_uint_eq(calls("math.sin"), 10);
    ck_assert_uint_eq(calls("math.cos"), 20);
    ck_assert_uint_eq(calls("math.floor"), 10);
    ck_assert_uint_eq(calls("string.upper"), 30);
    ck_assert_uint_eq(calls("s.lua:6"), 10);
    ck_assert_uint_eq(calls("table.remove"), 10);
    ck_assert_int_eq(row(profile, "table.remove")->kind, FUNCTION_C);
}
END_TEST

START_TEST(callbacks_and_metamethods_of_the_ffi_are_counted)
{
    const char *out = run_script(
        "local ffi, n = require 'ffi', 0\n"
        "ffi.cdef 'void qsort(void *, size_t, size_t, int (*)(const int *, const int *));'\n"
        "local function compare(a, b) n = n + 1 return a[0] - b[0] end\n"
        "local function look_up() return 1 end\n"
        "local function afterwards() end\n"
        "local point = ffi.metatype('struct { int x; }', { __index = look_up })()\n"
        "for _ = 1, 5 do\n"
        "  ffi.C.qsort(ffi.new('int[4]', 4, 2, 3, 1), 4, 4, compare)\n"
        "  afterwards(point.missing)\n"
        "end\n"
        "io.write(n)\n");
    ck_assert_uint_eq(calls("compare"), number_in(out, 0));
    ck_assert_uint_eq(calls("look_up"), 5);
    ck_assert_uint_eq(calls("afterwards"), 5);
}
END_TEST

START_TEST(overflow_leaves_the_counts_exact)
{
    run_script("local function deep(a, b, c, ...) return 1 + deep(a, b, c, ...) end\n"
               "local function plain(a, b, c) return 1 + plain(a, b, c) end\n"
               "local function afterwards() end\n"
               "for _ = 1, 3 do\n"
               "  pcall(deep) xpcall(plain, type) coroutine.resume(coroutine.create(plain))\n"
               "  afterwards()\n"
               "end\n");
    ck_assert_uint_eq(calls("afterwards"), 3);
    ck_assert_uint_gt(calls("deep"), 3000);
}
END_TEST

START_TEST(call_after_an_unseen_error_has_its_caller)
{
    run_script("local function fails() return nil + 1 end\n"
               "local function by_tail() for _ = 1, 1e5 do end end\n"
               "local function plainly() for _ = 1, 1e5 do end end\n"
               "local function first() pcall(fails) return by_tail() end\n"
               "local function second() pcall(fails) plainly() end\n"
               "local function third() coroutine.resume(coroutine.create(fails))\n"
               "  return by_tail() end\n"
               "first() second() third()\n");
    const char *paths =
        output_of("$LUATOP -r run.luatop -f folded -o - 2>/dev/null | sed 's/ ([^;]*)//g'");
    assert_contains(paths, "<main>;first;by_tail ");
    assert_contains(paths, "<main>;third;by_tail ");
    assert_contains(paths, "<main>;second;plainly ");
}
END_TEST

START_TEST(gc_has_its_row_and_its_cycles)
{
    run_script("local kept = {} for i = 1, 2e5 do kept[i] = {} end\n"
               "local function collect() collectgarbage() end\n"
               "local stop = os.clock() + 0.3 repeat collect() until os.clock() > stop\n");
    ck_assert_uint_gt(figure("(garbage collector)", METRIC_EXCL), profile->total_ns / 2);
    ck_assert_uint_ge(profile->gc_cycles, calls("collect"));
    ck_assert_uint_le(profile->gc_cycles, 2 * calls("collect") + 50);
}
END_TEST

static const struct {
    const char *steps;
    uint64_t states;
} hosts[] = {
    { "open \"$CODE\" close", 1 },
    { "open-own \"$CODE\" close", 1 },
    { "open \"$CODE\" open \"$CODE\" close close", 2 },
    { "threads 3 open \"$CODE\" close", 3 },
    { "open '' workers 2 \"$CODE\"", 3 },
    { "open elsewhere \"$CODE\" close", 1 },
};

START_TEST(each_state_of_a_host_is_counted)
{
    luas_build_host(LUA_JIT);
    const struct outcome outcome =
        run_command("CODE='local function f() end assert(not jit.status())\n"
                    "for _ = 1, 500 do coroutine.wrap(f)() f() end'; " CALLS " --exec ./host %s",
                    hosts[_i].steps);
    ck_assert_msg(outcome.status == 0, "%.1500s", outcome.err);
    profile = saved_profile();
    ck_assert_uint_eq(calls("f"), 1000 * hosts[_i].states);
    ck_assert_uint_eq(count_states(profile), hosts[_i].states);
    ck_assert_uint_eq(profile->notices, NOTICE_JIT_OFF);
}
END_TEST

static const char *const endless[] = { "while true do end", "while true do math.floor(1) end" };

START_TEST(interrupt_is_an_error_and_counting_goes_on)
{
    luas_use(LUA_JIT);
    write_file("s.lua", text_of("local function afterwards() end\n"
                                "print(pcall(function() io.open('ready', 'w') %s end))\n"
                                "afterwards()\n",
                                endless[_i]));
    const pid_t luatop = start_command("exec " CALLS " --lua \"$LUA\" s.lua");
    WAIT_UNTIL(exists("ready"));
    kill(luatop, SIGINT);
    assert_contains(finish_command(luatop).out, "interrupted!");
    profile = saved_profile();
    ck_assert_uint_eq(calls("afterwards"), 1);
}
END_TEST

START_TEST(paused_run_can_be_started_within_a_coroutine)
{
    luas_use(LUA_JIT);
    write_file("s.lua", "local function counted() end\n"
                        "local function inner() jit.on() io.open('ready', 'w')\n"
                        "  repeat counted() until io.open 'go' end\n"
                        "coroutine.wrap(inner)()\n");
    tmux_open(100, 24);
    tmux_enter("$LUATOP --paused --mode calls -d 0.05 -o run.luatop --lua \"$LUA\" s.lua");
    tmux_expect("Collection is suspended");
    WAIT_UNTIL(exists("ready"));
    tmux_press("P");
    tmux_expect(" counted ");
    write_file("go", "");
    WAIT_UNTIL(exists("run.luatop"));
    profile = saved_profile();
    ck_assert_uint_gt(calls("counted"), 0);
    ck_assert_uint_ge(figure("<main>", METRIC_INCL), figure("inner", METRIC_INCL));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, jit_stays_off);
    tcase_add_loop_test(tests, time_after_a_c_function_is_the_callers, 0,
                        2 * ARRAY_LENGTH(calls_of_c));
    tcase_add_test(tests, blocking_c_function_keeps_its_wait);
    tcase_add_test(tests, built_ins_have_their_own_rows);
    tcase_add_test(tests, callbacks_and_metamethods_of_the_ffi_are_counted);
    tcase_add_test(tests, overflow_leaves_the_counts_exact);
    tcase_add_test(tests, call_after_an_unseen_error_has_its_caller);
    tcase_add_test(tests, gc_has_its_row_and_its_cycles);
    tcase_add_loop_test(tests, each_state_of_a_host_is_counted, 0, ARRAY_LENGTH(hosts));
    tcase_add_loop_test(tests, interrupt_is_an_error_and_counting_goes_on, 0,
                        ARRAY_LENGTH(endless));
    tcase_add_test(tests, paused_run_can_be_started_within_a_coroutine);
}
