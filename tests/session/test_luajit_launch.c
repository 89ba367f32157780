/* A script or a command that runs LuaJIT is sampled, with no option and no complaint. */
#include <signal.h>
#include <string.h>

#include "base/array.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"

#define ON_OWN_PATH "PATH=$PWD/bin "
#define BUSY                                                        \
    "local function busy() for i = 1, 1e6 do math.sin(i) end end\n" \
    "repeat busy() until io.open 'go'\n"

static void link_luajit_as(const char *name)
{
    output_of("mkdir -p bin && ln -s '%s' bin/%s", luas_use(LUA_JIT), name);
}

static const struct {
    const char *link, *first_line, *arguments;
} ways[] = {
    { "luajit", "", "--lua luajit s.lua" },
    { "luajit", "", "--lua ./wrapper s.lua" },
    { "luajit", "#!/usr/bin/env luajit\n", "s.lua" },
    { "luajit", "#!/no/such/luajit-2.1.0\n", "s.lua" },
    { "luajit", "", "s.luac" },
    { "luajit", "", "s.lua" },
    { "lua", "", "s.lua" },
    { "luajit", "", "--mode sample --lua luajit s.lua" },
    { "luajit", "", "--exec luajit s.lua" },
    { "luajit", "", "--exec ./wrapper s.lua" },
    { "luajit", "", "--mode sample --exec ./wrapper s.lua" },
};

static void prepare_way(int way, const char *code)
{
    link_luajit_as(ways[way].link);
    write_file("s.lua", text_of("%s%s", ways[way].first_line, code));
    write_file("wrapper", "#!/bin/sh\nexec \"$LUA\" \"$@\"\n");
    output_of("chmod +x wrapper; $LUA -e 'io.write(string.dump(loadfile \"s.lua\"))' >s.luac");
}

START_TEST(script_is_sampled)
{
    prepare_way(_i, BUSY);
    const pid_t luatop =
        start_command(ON_OWN_PATH "exec $LUATOP -b -o p.luatop %s", ways[_i].arguments);
    await_stack(luatop, "*busy*");
    write_file("go", "");
    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_ptr_null(strstr(outcome.err, "cannot"));
    const struct snapshot *profile = read_profile("p.luatop");
    ck_assert(contents_are_only_sampled(profile->contents));
    ck_assert_uint_eq(profile->notices & NOTICE_SAMPLED, 0);
}
END_TEST

START_TEST(script_that_ends_before_any_sample_is_no_failure)
{
    prepare_way(_i, "print(jit.status() and debug.gethook())");
    const struct outcome outcome = run_command(ON_OWN_PATH PROFILED " %s", ways[_i].arguments);
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_str_eq(outcome.out, "nil\n");
    ck_assert_str_eq(outcome.err, "");
    ck_assert_uint_eq(saved_profile()->missed.count, 0);
}
END_TEST

static const char *const impossible[] = { "--mode lines", "--mode opcodes", "--memory",
                                          "--mode calls and --memory" };

START_TEST(mode_that_cannot_work_is_refused_in_one_line)
{
    luas_use(LUA_JIT);
    write_file("s.lua", "io.open('ran', 'w')");
    const char *options = _i < 3 ? impossible[_i] : "--mode calls --memory";
    const char *advice =
        text_of("with %s; use only --mode sample or only --mode calls", impossible[_i]);
    assert_refused(run_command("$LUATOP %s --lua \"$LUA\" s.lua", options), 125, advice);
    ck_assert(!exists("ran"));
    const struct outcome outcome = run_command("$LUATOP %s --exec \"$LUA\" s.lua", options);
    assert_refused(outcome, 125, text_of("luajit s.lua %s", advice));
    ck_assert(exists("ran"));
}
END_TEST

START_TEST(output_that_no_mode_can_fill_is_refused)
{
    luas_use(LUA_JIT);
    write_file("s.lua", "");
    assert_refused(run_command("$LUATOP -o s.opcodes.csv --lua \"$LUA\" s.lua"), 125,
                   "--mode opcodes, which does not work on LuaJIT");
    assert_refused(run_command("$LUATOP -b --sort alloc --lua \"$LUA\" s.lua"), 125,
                   "--memory, which does not work on LuaJIT");
    ck_assert_int_eq(run_command("$LUATOP -b --sort interpreted --lua \"$LUA\" s.lua").status, 0);
    ck_assert_int_eq(run_command("$LUATOP -b -m calls -s calls --lua \"$LUA\" s.lua").status, 0);
}
END_TEST

START_TEST(older_luajit_is_refused)
{
    write_file("s.lua", "");
    write_file("old", "#!/bin/sh\necho 'LuaJIT 2.0.5 -- Copyright'\n");
    assert_refused(run_command("chmod +x old; $LUATOP --lua ./old s.lua"), 125,
                   "./old is LuaJIT 2.0.5; luatop needs Lua 5.1 to 5.5 or LuaJIT 2.1");
}
END_TEST

START_TEST(paused_sampling_needs_keys)
{
    luas_use(LUA_JIT);
    write_file("s.lua", "");
    assert_refused(run_command("$LUATOP -b --paused --lua \"$LUA\" s.lua"), 125, "only a key");
}
END_TEST

#define SHOW_ENVIRONMENT                                                             \
    "for name in ('LUA_INIT LUA_INIT_5_4 LD_PRELOAD LUATOP_RING'):gmatch '%S+' do\n" \
    "  print(os.getenv(name)) end\n"

START_TEST(script_sees_the_users_environment_and_start_up_code)
{
    luas_use(LUA_JIT);
    write_file("s.lua", SHOW_ENVIRONMENT "print(greeting)\n");
    const char *before = "LUA_INIT='greeting = select(2, debug.traceback():gsub(\"\\n\", \"\"))'";
    const char *expected = output_of("%s $LUA s.lua", before);
    static const char *const options[] = { "--lua", "--exec", "--mode sample --exec" };
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++)
        ck_assert_str_eq(output_of("%s " PROFILED " %s \"$LUA\" s.lua", before, options[i]),
                         expected);
}
END_TEST

START_TEST(sampled_puc_lua_gets_no_collector)
{
    write_file("s.lua", "os.execute 'env'\n"
                        "print(io.open '/proc/self/maps':read 'a':find 'luatop%-collector')\n");
    const char *out =
        run_command(PROFILED " --mode sample --exec %s s.lua", _i ? "env $LUA" : "$LUA").out;
    assert_contains(out, "\nnil\n");
    ck_assert_msg(!strstr(out, "LUATOP_RING") && !strstr(out, "luatop-preload"), "%.1500s", out);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, script_is_sampled, 0, ARRAY_LENGTH(ways));
    tcase_add_loop_test(tests, script_that_ends_before_any_sample_is_no_failure, 0,
                        ARRAY_LENGTH(ways));
    tcase_add_loop_test(tests, mode_that_cannot_work_is_refused_in_one_line, 0,
                        ARRAY_LENGTH(impossible));
    tcase_add_test(tests, output_that_no_mode_can_fill_is_refused);
    tcase_add_test(tests, older_luajit_is_refused);
    tcase_add_test(tests, paused_sampling_needs_keys);
    tcase_add_test(tests, script_sees_the_users_environment_and_start_up_code);
    tcase_add_loop_test(tests, sampled_puc_lua_gets_no_collector, 0, 2);
}
