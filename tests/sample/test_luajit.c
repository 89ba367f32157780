/* Sampling LuaJIT: shares, kinds of code, stacks and names, with the JIT on and off. */
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/sampled.h"
#include "support/suite.h"

enum {
    ENOUGH_SAMPLES = 1500 /* for a share of 75% to be within TOLERANCE by six deviations */
};

#define TOLERANCE 0.07

static const char *const engines[] = { "jit.off() ", "jit.on() " };

static struct sampler *sample_script(const char *code)
{
    luas_use(LUA_JIT);
    return start_sampling(start_script(code));
}

static double ratio_of(const struct snapshot *profile, const char *part, const char *rest)
{
    const double count = (double)count_samples(profile, part);
    return count / (count + (double)count_samples(profile, rest));
}

static double part_of_own_time(const struct snapshot *profile, const char *name, enum metric metric)
{
    return seconds_in(profile, name, metric) / seconds_in(profile, name, METRIC_EXCL);
}

static uint64_t time_of_line(const struct snapshot *profile, uint32_t line)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < profile->line_count; i++)
        ns += profile->lines[i].line == line ? profile->lines[i].excl_ns : 0;
    return ns;
}

/* The two functions have the same code. */
START_TEST(loops_have_their_shares)
{
    struct sampler *sampler = sample_script(
        text_of("%slocal function hot(n) local x = 0 for i = 1, n do x = x * 0.5 + i end end\n"
                "local function cold(n) local x = 0 for i = 1, n do x = x * 0.5 + i end end\n"
                "while true do hot(30000) cold(10000) end",
                engines[_i]));
    skip_until(sampler, "<main>;cold");
    const struct snapshot *profile = await_samples(sampler, "<main>;*", ENOUGH_SAMPLES);
    ck_assert_double_eq_tol(ratio_of(profile, "<main>;hot", "<main>;cold"), 0.75, TOLERANCE);
    ck_assert_double_gt(part_of_own_time(profile, "hot", _i ? METRIC_COMPILED : METRIC_INTERPRETED),
                        0.9);
    /* The trace that leaves the loop goes on into the other function. */
    ck_assert_double_lt(part_of_own_time(profile, "hot", METRIC_WITH_INLINED), 0.1);
    ck_assert_uint_gt(time_of_line(profile, 1), 2 * time_of_line(profile, 2));
    ck_assert_uint_lt(profile->samples_discarded, profile->samples / 50);
    assert_contains(describe_tracks(profile), "state 1 (LuaJIT 2.1.");
    ck_assert_uint_gt(profile->heap_bytes, 10000);
}
END_TEST

START_TEST(interpreted_lines_have_their_shares)
{
    struct sampler *sampler = sample_script("jit.off() local x = 0 while true do\n"
                                            "  for i = 1, 3000 do x = x * 0.5 + i end\n"
                                            "  for i = 1, 1000 do x = x * 0.5 + i end\n"
                                            "end");
    skip_until(sampler, "<main>");
    const struct snapshot *profile = await_samples(sampler, "<main>", UINT64_C(2) * ENOUGH_SAMPLES);
    const double first = (double)time_of_line(profile, 2);
    ck_assert_double_eq_tol(first / (first + (double)time_of_line(profile, 3)), 0.75,
                            2 * TOLERANCE);
}
END_TEST

#define STEP "x = (x * 1.0001 + 1) / 1.0002 "

/* Each step waits for the one before, so `big` takes three times as long as `small`. */
static const char inlined[] =
    "local function big(x) " STEP STEP STEP STEP STEP STEP STEP STEP STEP " return x end\n"
    "local function small(x) " STEP STEP STEP "return x end\n"
    "local function loop() local x = 1 for _ = 1, 1e5 do x = small(big(x)) end return x end\n"
    "while true do result = loop() end";

START_TEST(inlined_functions_have_their_shares_where_luatop_starts_the_program)
{
    luas_use(LUA_JIT);
    write_file("s.lua", inlined);
    const pid_t luatop = start_command("exec $LUATOP -b -o p.luatop --rate 2000 %s s.lua",
                                       _i ? "--exec $LUA" : "--lua $LUA");
    await_stack(luatop, "*;small");
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 &&
               count_samples(read_profile("p.luatop"), "*;loop;*") >= ENOUGH_SAMPLES);
    const struct snapshot *profile = read_profile("p.luatop");
    ck_assert_double_eq_tol(ratio_of(profile, "<main>;loop;big", "<main>;loop;small"), 0.75,
                            TOLERANCE);
    ck_assert_double_gt(ratio_of(profile, "<main>;loop;*", "<main>;loop"), 0.85);
    ck_assert_double_gt(part_of_own_time(profile, "big", METRIC_COMPILED), 0.9);
    ck_assert_double_lt(part_of_own_time(profile, "big", METRIC_WITH_INLINED), 0.1);
}
END_TEST

START_TEST(inlined_functions_are_not_guessed_in_an_attached_process)
{
    struct sampler *sampler = sample_script(inlined);
    skip_until(sampler, "<main>;loop");
    const struct snapshot *profile = await_samples(sampler, "<main>;loop", 500);
    assert_share(profile, "<main>;loop", 95, 100);
    ck_assert_double_gt(part_of_own_time(profile, "loop", METRIC_WITH_INLINED), 0.9);
}
END_TEST

#define FFI                                                                                      \
    "local ffi = require 'ffi' ffi.cdef [[ double erf(double); int poll(void *, long, int);"     \
    "size_t strlen(const char *); void qsort(void *, size_t, size_t, int (*)(void *, void *)); " \
    "]]\n"
#define SPIN \
    "local function spin() local x = 0 for i = 1, 1e4 do x = x * 0.5 + i end return x end\n"

/* `found` has at least `percent` of the samples, and every sample fits `possible`. */
static const struct {
    const char *code, *found;
    unsigned percent;
    const char *possible;
} programs[] = {
    { SPIN "local function inner() while true do spin() coroutine.yield() end end\n"
           "local function outer() local co = coroutine.create(inner)\n"
           "  while true do coroutine.resume(co) coroutine.yield() end end\n"
           "local step = coroutine.wrap(outer) while true do step() end",
      "<main>;coroutine.wrap closure;outer;coroutine.resume;inner;spin", 70,
      "<main>(;coroutine.wrap "
      "closure(;outer(;coroutine.yield|;coroutine.resume(;inner(;spin|;coroutine.yield)?)?)?)?)?" },
    { SPIN "local function many(...) return select('#', ...) + spin() end\n"
           "local t = setmetatable({}, { __index = function(_, k) return 1 + many(1, 2, k) end })\n"
           "local function get() return 1 + t.x end while true do pcall(get) end",
      "<main>;pcall;get;__index;many;spin", 70,
      "<main>(;pcall(;get(;__index(;many(;spin|;select)?)?)?)?)?" },
    { FFI "local function work() local x = 0 for i = 1, 1e5 do x = x + ffi.C.erf(i / 3e4) end "
          "return x end\n"
          "while true do result = work() end",
      "<main>;work;erf", 15, "<main>(;work(;erf|;index|;cdata.__call)?)?" },
    { FFI "local text = ('x'):rep(1e6) while true do result = ffi.C.strlen(text) end",
      "<main>;strlen", 70, "<main>(;strlen|;index|;cdata.__call)?" },
    { FFI "for _ = 1, 1000 do ffi.C.poll(nil, 0, 0) end\n"
          "local function nap() for i = 1, 1e9 do ffi.C.poll(nil, 0, i > 1000 and 5 or 0) end end "
          "nap()",
      "<main>;nap;poll", 80, "<main>(;nap)?(;poll|;index|;cdata.__call)?" },
    { FFI SPIN
      "local function compare() return spin() > 0 and 1 or -1 end\n"
      "local callback, list = ffi.cast('int (*)(void *, void *)', compare), ffi.new 'int[100]'\n"
      "while true do ffi.C.qsort(list, 100, 4, callback) end",
      "<main>;qsort;compare;spin", 70, "<main>(;index|;cdata.__call|;qsort(;compare(;spin)?)?)?" },
    { "local text = ('word '):rep(1e4) while true do text:gsub('%a+', string.upper) end",
      "<main>;string.gsub;string.upper", 3, "<main>(;string.gsub(;string.upper)?)?" },
    { "local t = {} for i = 1, 1e5 do t[i] = i end\n"
      "while true do t[#t + 1] = table.remove(t, 1) end",
      "<main>;table.remove", 80, "<main>(;table.remove)?" },
    { "local x = 0 jit.off() while true do x = math.sin(x) + math.cos(x) end", "<main>;math.cos",
      10, "<main>(;math.sin|;math.cos)?" },
    { SPIN "local function finalize() spin() end local model = newproxy(true)\n"
           "getmetatable(model).__gc = finalize while true do newproxy(model) end",
      "<main>;newproxy;(garbage collector);finalize;spin", 70,
      "<main>(;newproxy)?(;[(]garbage collector[)](;finalize(;spin)?)?)?" },
    { "local kept = {} for i = 1, 1e5 do kept[i] = {} end while true do collectgarbage() end",
      "<main>;collectgarbage;(garbage collector)", 80, "<main>(;collectgarbage)?" },
    { "jit.on() local function work() local x = 0 for i = 1, 200 do x = x + i % 3 end end\n"
      "while true do jit.flush() work() end",
      "*;(jit compiler)", 10, "<main>(;work|;jit.flush)?" },
    { SPIN "local function handle() for _ = 1, 100 do spin() end end\n"
           "local function fail() return nil + 1 end while true do xpcall(fail, handle) end",
      "<main>;xpcall;fail;handle;spin", 70, "<main>(;xpcall(;fail(;handle(;spin)?)?)?)?" },
    { SPIN "local hooked = 0 debug.sethook(function() hooked = hooked + 1 end, '', 10000)\n"
           "jit.off() while true do spin() end",
      "<main>;spin", 70, "<main>(;spin)?(;debug.sethook.function.)?" },
};

START_TEST(stacks_are_right)
{
    const size_t index = (size_t)_i / ARRAY_LENGTH(engines);
    struct sampler *sampler = sample_script(text_of("%s%s", engines[_i % 2], programs[index].code));
    skip_until(sampler, programs[index].found);
    const struct snapshot *profile = await_samples(sampler, "*", 600);
    assert_share(profile, programs[index].found, programs[index].percent, 100);
    /* A thread that is read from another processor may run on meanwhile. */
    assert_share(
        profile,
        text_of("^%s(;[(](jit compiler|garbage collector)[)])?$", programs[index].possible), 97,
        100);
}
END_TEST

/* `front` is replaced by `work`, so the only call site that is left names the wrong one. */
START_TEST(function_without_text_is_not_named_after_one_that_tail_called_it)
{
    struct sampler *sampler = sample_script(
        text_of("%sassert(loadstring([[\n"
                "local Game = {} Game.__index = Game\n"
                "function Game:work() local x = 0 for i = 1, 1e5 do x = x * 0.5 + i end end\n"
                "function Game:front() return self:work() end\n"
                "local function play(game) while true do game:front() end end\n"
                "play(setmetatable({}, Game)) return]], '=game'))()",
                engines[_i]));
    const struct snapshot *profile = await_samples(sampler, "<main>;<main>;play;work", 100);
    ck_assert_uint_eq(row(profile, "work")->line, 2);
}
END_TEST

START_TEST(stripped_function_is_not_taken_for_a_chunk)
{
    struct sampler *sampler =
        sample_script("loadstring(string.dump(loadstring [[\n"
                      "  function work(n) for i = 1, n do result = i * 0.5 end end\n"
                      "  while true do work(1e5) end]], true))()");
    assert_share(await_samples(sampler, "<main>;<main>;work", 100), "<main>;<main>;work", 50, 100);
}
END_TEST

/* Each process runs a second VM from within the first. */
START_TEST(forks_and_further_vms_are_tracks)
{
    struct sampler *sampler = sample_script(
        "local ffi = require 'ffi' ffi.cdef [[ int fork(void); void *luaL_newstate(void); void "
        "luaL_openlibs(void *);\n"
        "  int luaL_loadstring(void *, const char *); void lua_call(void *, int, int); ]]\n" SPIN
        "local C = ffi.C local other = C.luaL_newstate() C.luaL_openlibs(other) C.fork() "
        "jit.off()\n"
        "while true do spin()\n"
        "  C.luaL_loadstring(other, 'local function guest() for i = 1, 1e5 do x = i end end "
        "guest()')\n"
        "  C.lua_call(other, 0, 0)\n"
        "end");
    await_samples(sampler, "<main>;spin", 20);
    await_samples(sampler, "<main>;lua_call;<main>;guest", 20);
    WAIT_UNTIL(count_states(await_samples(sampler, "*", 1)) == 4);
    ck_assert_uint_eq(rows_named(await_samples(sampler, "*", 1), "guest"), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, loops_have_their_shares, 0, ARRAY_LENGTH(engines));
    tcase_add_test(tests, interpreted_lines_have_their_shares);
    tcase_add_loop_test(tests, inlined_functions_have_their_shares_where_luatop_starts_the_program,
                        0, 2);
    tcase_add_test(tests, inlined_functions_are_not_guessed_in_an_attached_process);
    tcase_add_loop_test(tests, stacks_are_right, 0, ARRAY_LENGTH(programs) * ARRAY_LENGTH(engines));
    tcase_add_loop_test(tests, function_without_text_is_not_named_after_one_that_tail_called_it, 0,
                        ARRAY_LENGTH(engines));
    tcase_add_test(tests, stripped_function_is_not_taken_for_a_chunk);
    tcase_add_test(tests, forks_and_further_vms_are_tracks);
}
