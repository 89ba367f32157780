/* Single calls in real runs. Only what holds however the machine stalls is asserted. */
#include "base/clock.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/suite.h"

/* `spin` uses at least so much processor time, and so takes at least as long. */
#define SPIN                                                                                      \
    "local function spin(ms) local stop = os.clock() + ms / 1000 repeat until os.clock() > stop " \
    "end\n"

static const struct snapshot *profile_of(const char *options, const char *script)
{
    write_file("s.lua", script);
    const struct outcome outcome = run_command(PROFILED " --lua \"$LUA\" %s s.lua", options);
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    return saved_profile();
}

/* NULL if there is none. */
static const struct slow_call *find_call(const struct snapshot *snapshot, const char *name,
                                         uint64_t number)
{
    for (size_t i = 0; i < snapshot->slow_call_count; i++) {
        const struct slow_call *call = &snapshot->slow_calls[i];
        if (is_called(&snapshot->functions[call->function], name) && call->number == number)
            return call;
    }
    return NULL;
}

static const char *const modes[] = { "", "--mode lines", "--mode opcodes", "--memory" };

START_TEST(slow_frame_is_kept_with_its_number_and_its_callee)
{
    luas_use(_i < LUA_VERSIONS ? (enum lua_version)_i : LUA_5_4);
    const struct snapshot *snapshot =
        profile_of(modes[_i < LUA_VERSIONS ? 0 : 1 + _i - LUA_VERSIONS],
                   SPIN "local function save() spin(60) end\n"
                        "local function frame(f) spin(1) if f == 7 then save() end end\n"
                        "for f = 1, 12 do frame(f) end\n");
    const struct slow_call *call = find_call(snapshot, "frame", 7);
    ck_assert_ptr_nonnull(call);
    ck_assert_uint_ge(call->elapsed_ns, 55 * NS_PER_MS);
    bool has_callee = false;
    for (uint32_t i = call->first_node; i < call->first_node + call->node_count; i++)
        has_callee |= is_called(&snapshot->functions[snapshot->slow_nodes[i].function], "save");
    ck_assert(has_callee);
}
END_TEST

START_TEST(request_lasts_while_it_is_suspended)
{
    luas_use((enum lua_version)_i);
    const struct snapshot *snapshot =
        profile_of("", SPIN "local function request() coroutine.yield() end\n"
                            "local serve = coroutine.wrap(function() request() end)\n"
                            "serve() spin(60) serve()\n");
    ck_assert_uint_ge(row(snapshot, "request")->metrics[METRIC_P50], 55 * NS_PER_MS);
    ck_assert_uint_ge(find_call(snapshot, "request", 1)->parts_ns[PART_SUSPENDED], 55 * NS_PER_MS);
}
END_TEST

/* The module writes the profile while the coroutines are still there. */
START_TEST(only_living_coroutines_are_suspended)
{
    luas_use((enum lua_version)_i);
    luas_offer_module((enum lua_version)_i);
    write_file("s.lua", "local luatop = require 'luatop'\n"
                        "luatop.start()\n"
                        "local function stuck() coroutine.yield() end\n"
                        "local function dropped() coroutine.yield() end\n"
                        "local function failed() error 'no' end\n"
                        "local kept = {}\n"
                        "local function run(f, keep)\n"
                        "  local co = coroutine.create(f) coroutine.resume(co)\n"
                        "  if keep then kept[#kept + 1] = co end\n"
                        "end\n"
                        "for _ = 1, 500 do run(dropped) end\n"
                        "for _ = 1, 3 do run(stuck, true) run(failed, true) end\n"
                        "collectgarbage() collectgarbage()\n"
                        "assert(luatop.write 'run.luatop')\n");
    const struct outcome outcome = run_command("$LUA s.lua");
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    const struct snapshot *snapshot = saved_profile();
    ck_assert_uint_eq(snapshot->suspension_count, 1);
    ck_assert_uint_eq(snapshot->suspensions->count, 3);
    ck_assert_uint_eq(snapshot->suspended_frames[snapshot->suspensions->first_frame].line, 3);
}
END_TEST

/* Its C function yields by itself, and has never been resumed. */
START_TEST(coroutine_that_waits_for_ever_in_c_is_suspended)
{
    test_needs("lua-cqueues", "$LUA -l cqueues -e ''");
    luas_offer_module(LUA_5_4);
    write_file("s.lua", "local luatop, loop = require 'luatop', require 'cqueues'.new()\n"
                        "local never = require 'cqueues.condition'.new()\n"
                        "luatop.start()\n"
                        "loop:wrap(function() never:wait() end)\n"
                        "loop:step(0)\n"
                        "assert(luatop.write 'run.luatop')\n");
    const struct outcome outcome = run_command("$LUA s.lua");
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    const struct snapshot *snapshot = saved_profile();
    ck_assert_uint_eq(snapshot->suspension_count, 1);
    ck_assert_uint_eq(snapshot->suspended_frames[snapshot->suspensions->first_frame].line, 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, slow_frame_is_kept_with_its_number_and_its_callee, 0,
                        LUA_VERSIONS + 3);
    tcase_add_loop_test(tests, request_lasts_while_it_is_suspended, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, only_living_coroutines_are_suspended, 0, LUA_VERSIONS);
    tcase_add_test(tests, coroutine_that_waits_for_ever_in_c_is_suspended);
}
