/* One luatop.so works on each of Lua 5.1 to 5.5, alone and under the command. */
#include <string.h>

#include "base/array.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

#define PRELUDE                                                   \
    "local luatop, expect = require 'luatop', require 'expect'\n" \
    "local function work() return {} end\n"

static const struct {
    enum lua_version since;
    const char *code;
} scripts[] = {
    { LUA_5_1, "for _, mode in ipairs { 'calls', 'lines', 'opcodes' } do\n"
               "  luatop.start { mode = mode, memory = true }\n"
               "  for _ = 1, 100 do work() end coroutine.wrap(work)()\n"
               "  luatop.stop() work()\n"
               "  expect.calls('work', 101)\n"
               "  assert(expect.row('work').alloc_bytes >= 101 * 48)\n"
               "  expect.match(luatop.report(), 'work')\n"
               "  luatop.reset()\n"
               "end\n" },
    /* A coroutine that was suspended before the start is profiled too. */
    { LUA_5_1, "local resume = coroutine.wrap(function() coroutine.yield() work() end)\n"
               "resume() luatop.start() resume()\n"
               "expect.calls('work', 1)\n" },
    { LUA_5_1,
      "local function after() end\n"
      "local function phases()\n"
      "  for _ = 1, 3 do local zone = luatop.zone 'phase' work() zone:close() after() end\n"
      "end\n"
      "luatop.start() phases() luatop.stop()\n"
      "expect.calls('phase', 3)\n"
      "expect.callers('work', 'phase') expect.callers('after', 'phases')\n" },
    /* A zone that is left open ends with its function. Closing one when stopped does nothing. */
    { LUA_5_1,
      "luatop.zone('early'):close()\n"
      "local function leaves_open() luatop.zone 'open' end\n"
      "local function outer() leaves_open() work() end\n"
      "luatop.start() outer() luatop.stop()\n"
      "expect.calls('early', 0) expect.calls('open', 1) expect.callers('work', 'outer')\n" },
    { LUA_5_1, "expect.error('mode', luatop.start, { mode = 'none' })\n"
               "expect.error('string expected', luatop.zone, {})\n"
               "luatop.start() work()\n"
               "local is_written, why = luatop.write 'no/such/folder.csv'\n"
               "assert(not is_written) expect.match(why, 'No such file')\n" },
    /* Each call walks afresh, also after a stop. */
    { LUA_5_1, "luatop.start { memory = true }\n"
               "local kept = { names = { ('x'):rep(1e6) } }\n"
               "local top = luatop.holders { rows = 2 }\n"
               "expect.equal(#top, 2) expect.equal(top[1].path, 'kept')\n"
               "expect.equal(top[2].path, 'kept.names') expect.equal(top[2].objects, 2)\n"
               "assert(top[1].bytes > top[2].bytes and top[2].bytes > 1e6)\n"
               "luatop.stop() later = ('y'):rep(2e6)\n"
               "assert(luatop.write 'x.holders.csv')\n"
               "local csv = io.open('x.holders.csv'):read '*a'\n"
               "expect.match(csv, '^path,objects,bytes\\r\\nlater,1,20000')\n"
               "expect.error('unknown option', luatop.holders, { sort = 'live' })\n" },
    { LUA_5_4, "local function after() end\n"
               "local function phases()\n"
               "  for _ = 1, 3 do do local _ <close> = luatop.zone 'phase' work() end after() end\n"
               "end\n"
               "luatop.start() phases() luatop.stop()\n"
               "expect.calls('phase', 3)\n"
               "expect.callers('work', 'phase') expect.callers('after', 'phases')\n" },
};

START_TEST(script_meets_its_expectations)
{
    const enum lua_version version = _i % LUA_VERSIONS;
    luas_use(version);
    luas_offer_module(version);
    write_file("s.lua", text_of(PRELUDE "%s", scripts[_i / LUA_VERSIONS].code));
    ck_assert_str_eq(output_of("$LUA s.lua"), "");
}
END_TEST

/* The module is on no path here. */
START_TEST(under_the_command_it_steers_the_live_profile)
{
    luas_use(_i);
    write_file("s.lua", "local luatop = require 'luatop'\n"
                        "local function early() end local function kept() end\n"
                        "early() luatop.start()\n"
                        "for _ = 1, 3 do local zone = luatop.zone 'phase' kept() zone:close() end\n"
                        "luatop.stop() kept()\n");
    output_of(PROFILED " --paused --lua $LUA s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_ptr_null(find_row(profile, "early"));
    ck_assert_uint_eq(row(profile, "phase")->metrics[METRIC_CALLS], 3);
    ck_assert_uint_eq(row(profile, "kept")->metrics[METRIC_CALLS], 3);
}
END_TEST

START_TEST(saved_profile_names_the_lua)
{
    luas_use(_i);
    luas_offer_module(_i);
    write_file("s.lua", PRELUDE "luatop.start() work() assert(luatop.write 'run.luatop')");
    output_of("$LUA s.lua");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "work")->metrics[METRIC_CALLS], 1);
    assert_contains(profile->tracks[0].lua, text_of("Lua %s", luas_number(_i)));
}
END_TEST

void add_tests(TCase *tests)
{
    for (int i = 0; i < (int)ARRAY_LENGTH(scripts); i++)
        tcase_add_loop_test(tests, script_meets_its_expectations,
                            i * LUA_VERSIONS + (int)scripts[i].since, (i + 1) * LUA_VERSIONS);
    tcase_add_loop_test(tests, under_the_command_it_steers_the_live_profile, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, saved_profile_names_the_lua, 0, LUA_VERSIONS);
}
