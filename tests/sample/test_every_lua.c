/* Sampling finds a planted hot function, with its callers' names, on each of Lua 5.1 to 5.5. */
#include <signal.h>
#include <string.h>

#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"

/* The names come from a method, a field and a local, through a coroutine and a C function. */
static const char planted[] =
    "local Shop, util = {}, {}\n"
    "local function hot(n)\n"
    "  local x = 0 for i = 1, n do x = x + i % 7 end\n"
    "end\n"
    "local function cold(n) local x = 0 for i = 1, n do x = x + i % 7 end end\n"
    "function Shop:total() hot(900000) cold(100000) end\n"
    "util.visit = function() Shop:total() end\n"
    "local function task() while true do pcall(util.visit) coroutine.yield() end end\n"
    "local co = coroutine.create(task)\n"
    "io.open('started', 'w'):close()\n"
    "while true do coroutine.resume(co) end\n";

#define CALLERS "<main>;coroutine.resume;task;pcall;util.visit;Shop:total;"

static void assert_planted_is_found(const struct snapshot *profile, enum lua_version version)
{
    assert_share(profile, "*" CALLERS "hot", 70, 100);
    ck_assert_uint_eq(row(profile, "hot")->line, 2);
    /* A shell that is slow to execute the interpreter has a track too. */
    ck_assert_msg(count_states(profile) == 1, "%s", describe_tracks(profile));
    assert_contains(describe_tracks(profile), text_of("state 1 (Lua %s", luas_number(version)));
}

START_TEST(stacks_have_the_right_names)
{
    luas_use(_i);
    struct sampler *sampler = start_sampling(start_script(planted));
    skip_until(sampler, "*;hot");
    await_samples(sampler, "*" CALLERS "cold", 5);
    const struct snapshot *profile = await_samples(sampler, "*" CALLERS "hot", 300);
    assert_planted_is_found(profile, _i);
    sampler_finish(sampler);
    sampler_destroy(sampler);
}
END_TEST

/* Ends the run once its saved profile has enough samples. */
static const struct snapshot *profile_of(pid_t luatop)
{
    await_start(luatop);
    do
        await_stack(luatop, "*;hot");
    while (count_samples(read_profile("p.luatop"), "*;hot") < 100);
    kill(luatop, SIGTERM);
    finish_command(luatop);
    return read_profile("p.luatop");
}

START_TEST(sample_mode_finds_it)
{
    luas_use(_i);
    write_file("s.lua", planted);
    assert_planted_is_found(
        profile_of(start_command("exec $LUATOP -b -o p.luatop -m sample --lua $LUA s.lua")), _i);
}
END_TEST

START_TEST(pid_finds_it)
{
    luas_use(_i);
    const pid_t lua = start_script(planted);
    WAIT_UNTIL(exists("started"));
    assert_planted_is_found(profile_of(start_command("exec $LUATOP -b -o p.luatop -p %d", lua)),
                            _i);
}
END_TEST

START_TEST(gc_is_seen)
{
    luas_use(_i);
    struct sampler *sampler =
        start_sampling(start_script("local kept = {} for i = 1, 100000 do kept[i] = {} end\n"
                                    "local function churn() while true do local _ = {} end end\n"
                                    "churn()\n"));
    await_samples(sampler, "*<main>;churn;(garbage collector)", 20);
    await_samples(sampler, "*<main>;churn", 20);
    sampler_finish(sampler);
    sampler_destroy(sampler);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, stacks_have_the_right_names, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, sample_mode_finds_it, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, pid_finds_it, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, gc_is_seen, 0, LUA_VERSIONS);
}
