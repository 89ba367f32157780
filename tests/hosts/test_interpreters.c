/* An interpreter without the collector, because it cannot load it or is sampled, runs as alone. */
#include <string.h>

#include "base/array.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"

static const char *const inits[] = {
    "",
    "LUA_INIT='X = \"a\\\\b\"\n print(...)'",
    "LUA_INIT='X = 1' LUA_INIT_5_4='X = \"\\t1\\n\"\n'",
    "LUA_INIT_5_4=@init.lua",
    "LUA_INIT=@missing.lua",
    "LUA_INIT='no syntax'",
    "LUA_INIT_5_4='local function f() error \"early\" end f()'",
};

static const char looks_around[] =
    "for _, name in ipairs { 'LUA_INIT', 'LUA_INIT_5_4', 'LD_PRELOAD', 'ASAN_OPTIONS',\n"
    "  'LUATOP_RING', 'LUATOP_COLLECTOR', 'HOME' } do print(os.getenv(name)) end\n"
    "print(X, next(package.preload)) io.stdout:flush()\n";
static const char asks_a_child[] = "os.execute 'env | grep -v ^_= | sort; ls /proc/self/fd'\n";

/* Returns what luatop had to say. */
static const char *run_as_alone(const char *init, const char *options, const char *lua)
{
    write_file("init.lua", "X = 'from a file'");
    const struct outcome alone = run_command("%s %s s.lua", init, lua);
    const struct outcome outcome = run_command("%s " PROFILED " %s %s s.lua", init, options, lua);
    assert_same_text(init, outcome.out, alone.out);
    ck_assert_msg(strncmp(outcome.err, alone.err, strlen(alone.err)) == 0, "%s is not %s",
                  outcome.err, alone.err);
    ck_assert_int_eq(outcome.status, alone.status);
    return outcome.err + strlen(alone.err);
}

static const struct {
    const char *flags, *command, *reason;
    bool hides_from_children; /* under --exec, only if luatop has set no variable */
} builds[] = {
    { "", "./lua", "undefined symbol", false },
    { "-static", "./lua", "linked statically", true },
    { "-static", "env ./lua", "cannot load", false },
    { "-DNO_LOADLIB -Wl,-E", "./lua", "no package.loadlib", false },
};

START_TEST(an_interpreter_that_cannot_load_the_collector_is_sampled_or_reported)
{
    test_needs("liblua5.4-dev", "test -f \"$(cc -print-file-name=liblua5.4.a)\"");
    ck_assert_int_eq(run_command(COMPILE "%s -o lua " HOSTS "interpreter.c $(pkg-config --cflags "
                                         "lua5.4) -l:liblua5.4.a -lm -ldl",
                                 builds[_i].flags)
                         .status,
                     0);
    write_file("s.lua", text_of("%s%s os.exit(3)", looks_around,
                                builds[_i].hides_from_children ? asks_a_child : ""));
    for (size_t i = 0; i < ARRAY_LENGTH(inits); i++)
        assert_contains(run_as_alone(inits[i], "--mode calls --exec", builds[_i].command),
                        "leave out --mode calls");
    write_file("s.lua", "print 'ran'");
    const struct outcome outcome = run_command(PROFILED " --memory --lua ./lua s.lua");
    ck_assert_str_eq(outcome.out, "ran\n");
    ck_assert_int_eq(outcome.status, 125);
    assert_contains(outcome.err, builds[_i].reason);
    /* Without such an option it is no failure, even if the script ends before any sample. */
    ck_assert_int_eq(run_command(PROFILED " --lua ./lua s.lua").status, 0);

    run_command(PROFILED " --mode calls --exec sh -c './lua s.lua; $LUA s.lua'");
    ck_assert_uint_eq(row(saved_profile(), "print")->metrics[METRIC_CALLS], 1);
    ck_assert_uint_eq(saved_profile()->notices, NOTICE_UNCOVERED);
    ck_assert_uint_eq(saved_profile()->missed.count, 1);

    write_file("s.lua", "local function spin() repeat until io.open 'go' end spin()");
    const pid_t luatop = start_command("exec $LUATOP -b --rate 1000 -o p.luatop --lua ./lua s.lua");
    await_stack(luatop, "<main>;spin*");
    write_file("go", "");
    const struct outcome sampled = finish_command(luatop);
    ck_assert_int_eq(sampled.status, 0);
    ck_assert_str_eq(sampled.err, text_of("luatop: %s\n", snapshot_notice_text(NOTICE_SAMPLED)));
    ck_assert_uint_eq(read_profile("p.luatop")->missed.count, 0);
}
END_TEST

START_TEST(a_sampled_script_sees_nothing_of_luatop)
{
    write_file("s.lua", text_of("%s%s", looks_around, asks_a_child));
    run_as_alone(inits[_i], "--mode sample --lua", "$LUA");
}
END_TEST

START_TEST(a_sampled_script_can_require_the_module)
{
    write_file("s.lua", "local luatop = require 'luatop'\n"
                        "local function f() local _ <close> = luatop.zone 'z' end\n"
                        "luatop.start() f() luatop.stop() luatop.reset()\n"
                        "local function spin() repeat until os.clock() > 0.3 end spin()\n"
                        "print(type(luatop.report()))\n");
    ck_assert_str_eq(
        output_of("LUA_CPATH_5_4=none " PROFILED " -m sample %s s.lua", _i ? "--exec $LUA" : ""),
        "string\n");
    ck_assert_uint_gt(saved_profile()->samples, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_interpreter_that_cannot_load_the_collector_is_sampled_or_reported,
                        0, ARRAY_LENGTH(builds));
    tcase_add_loop_test(tests, a_sampled_script_sees_nothing_of_luatop, 0, ARRAY_LENGTH(inits));
    tcase_add_loop_test(tests, a_sampled_script_can_require_the_module, 0, 2);
}
