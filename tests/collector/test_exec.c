/* --exec: launchers, wrappers, and C programs on the shared Lua library. */
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"
#include "support/tmux.h"

#define LOADER "'" BUILD_DIR "/tests/hosts/loader' '" BUILD_DIR "/tests/hosts/plugin.so'"
#define ROUND " open " CALL_F " close"

/* The command must print and exit as it does alone, and be covered whole. */
static const struct snapshot *exec_with(const char *options, const char *command)
{
    const struct outcome alone = run_command("exec %s", command);
    const struct outcome outcome = run_command("exec " PROFILED " %s --exec %s", options, command);
    assert_same_text(command, outcome.err, alone.err);
    assert_same_text(command, outcome.out, alone.out);
    ck_assert_int_eq(outcome.status, alone.status);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    return profile;
}

static uint64_t calls(const struct snapshot *profile, const char *name)
{
    const struct function *function = find_row(profile, name);
    return function ? function->metrics[METRIC_CALLS] : 0;
}

static void write_program(const char *path, const char *text)
{
    write_file(path, text);
    output_of("chmod +x %s", path);
}

static const struct {
    const char *command;
    uint64_t f, g;
} runs[] = {
    { "$LUA -e " CALL_F, 100, 0 },
    { "env -u HOME $LUA -e " CALL_F " -e " CALL_G " -e 'os.exit(4)'", 100, 7 },
    { "./launcher one 'two words'", 100, 0 },
    { "./wrapper", 200, 7 },
    { "sh -c '$LUA launcher | cat; exec $LUA launcher'", 200, 0 },
    { "sh -c 'exec 2>/dev/null; $LUA -l killed launcher; $LUA launcher'", 200, 0 },

    { HOST ROUND, 100, 0 },
    { HOST " open " CALL_F, 100, 0 },
    { HOST " open " CALL_F " 'error \"the end\"'", 100, 0 },
    { HOST " open-own " CALL_F " close open-bare " CALL_G " close", 100, 7 },
    { HOST ROUND " open close" ROUND " open-own " CALL_G " close" ROUND, 300, 7 },
    { HOST " elsewhere open " CALL_F " elsewhere " CALL_F " elsewhere close" ROUND, 300, 0 },
    { LOADER " " CALL_F " " CALL_G " " CALL_F, 200, 7 },
    { HOST " workers 3" ROUND, 400, 0 },
    { HOST ROUND " workers 2" ROUND, 400, 0 },
    { "sh -c '\"$0\" open \"$1\"; $LUA -e \"$1\"; \"$0\" open \"$1\"' " HOST " " CALL_F, 300, 0 },

    { HOST " open " CALL_F " open " CALL_G " swap " CALL_F " close " CALL_G " close" ROUND, 300,
      14 },
    { HOST " open " CALL_G " workers 3 " CALL_F " close", 400, 7 },
    { HOST " open " CALL_G " workers 2 close" ROUND, 300, 7 },
    { HOST " threads 5 open 'meet()' " CALL_F " 'meet()' close", 500, 0 },
    { HOST " open " CALL_G " 'os.execute \"./launcher\"' close", 100, 7 },
    { "$LUA -e 'os.execute \"./wrapper\" print(io.popen \"./launcher x\":read \"a\")'", 300, 7 },
    { "$LUA -e 'os.execute [[$LUA -e \"os.execute(\\\"./launcher\\\")\"]]'", 100, 0 },
    { "$LUA -e \"os.execute [[" HOST ROUND "]]\"", 100, 0 },
};

static const char *const modes[] = { "", "--mode lines --memory", "--mode opcodes" };

START_TEST(states_add_up_and_the_command_runs_as_it_does_alone)
{
    write_program("launcher", "#!/usr/bin/env " LUA_PROGRAM "\n"
                              "local function f() end for _ = 1, 100 do f() end print(...)\n");
    write_file("killed.lua",
               "function print() os.execute('kill -9 ' .. require 'probe'.pid()) end");
    write_program("wrapper", "#!/bin/sh\n./launcher && $LUA -e " CALL_G "; ./launcher; exit 3\n");
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++) {
        const struct snapshot *profile = exec_with(modes[i], runs[_i].command);
        uint64_t f = 0;
        for (size_t j = 0; j < profile->function_count; j++)
            f += is_called(&profile->functions[j], "f")
                     ? profile->functions[j].metrics[METRIC_CALLS]
                     : 0;
        ck_assert_msg(f == runs[_i].f && calls(profile, "g") == runs[_i].g,
                      "%s %s: f has %ju calls and g %ju", modes[i], runs[_i].command, (uintmax_t)f,
                      (uintmax_t)calls(profile, "g"));
    }
}
END_TEST

START_TEST(states_in_a_row_share_rows_lines_and_memory)
{
    const struct snapshot *one = exec_with("--mode lines --memory", HOST ROUND);
    const struct snapshot *three = exec_with("--mode lines --memory", HOST ROUND ROUND ROUND);
    ck_assert_uint_eq(snapshot_row_count(three) - (three->gc_ns > 0),
                      snapshot_row_count(one) - (one->gc_ns > 0));
    ck_assert_uint_eq(three->node_count, one->node_count);
    ck_assert_uint_eq(three->line_count, one->line_count);
    ck_assert_uint_ge(row(one, "f")->metrics[METRIC_ALLOCS], 100);
    ck_assert_uint_eq(row(three, "f")->metrics[METRIC_ALLOCS],
                      3 * row(one, "f")->metrics[METRIC_ALLOCS]);
    ck_assert_uint_le(row(three, "f")->metrics[METRIC_LIVE], row(one, "f")->metrics[METRIC_ALLOC]);
    uint64_t hits = 0;
    for (size_t i = 0; i < three->line_count; i++)
        if (&three->functions[three->lines[i].function] == row(three, "f"))
            hits += three->lines[i].hits;
    ck_assert_uint_eq(hits, 300);
}
END_TEST

START_TEST(many_short_states_and_processes_lose_no_call)
{
    const char *rounds = "";
    for (int i = 0; i < 100; i++)
        rounds = text_of("%s" ROUND, rounds);
    write_file("many.sh", text_of("for i in 1 2 3 4 5; do " HOST "%s; done\n", rounds));
    ck_assert_uint_eq(calls(exec_with("", "sh many.sh"), "f"), 50000);
}
END_TEST

START_TEST(threads_and_processes_that_race_are_counted_whole)
{
    const char *rounds = "";
    for (int i = 0; i < 30; i++)
        rounds = text_of("%s" ROUND, rounds);
    write_file("race.sh",
               text_of("for i in 1 2 3; do " HOST " threads 4%s & done; wait\n", rounds));
    const struct outcome outcome = run_command(PROFILED " --exec sh race.sh");
    ck_assert_int_eq(outcome.status, 0);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(calls(profile, "<main>"), 360);
    ck_assert_uint_eq(calls(profile, "f"), 36000);
    ck_assert_uint_eq(profile->notices, 0);
}
END_TEST

START_TEST(time_outside_lua_is_nobodys)
{
    const struct snapshot *profile =
        exec_with("", "sh -c '$LUA -e \"$1\"; sleep 0.3; \"$0\" open \"$1\"' " HOST " " CALL_F);
    ck_assert_uint_le(profile->total_ns, profile->elapsed_ns - 290000000);
}
END_TEST

START_TEST(a_hosts_script_keeps_its_hooks_and_coroutines)
{
    write_file("s.lua", "local function f() end local lines = 0\n"
                        "debug.sethook(function() lines = lines + 1 end, 'l')\n"
                        "for _ = 1, 5 do f() end debug.sethook()\n"
                        "coroutine.wrap(function() f() end)() f()\n"
                        "print(lines, debug.gethook(), next(package.preload))\n");
    ck_assert_uint_eq(calls(exec_with("", HOST " open 'dofile \"s.lua\"' close"), "f"), 7);
}
END_TEST

START_TEST(the_users_own_variables_still_apply)
{
    write_file("s.lua",
               "print(X, pcall(os.getenv))\n"
               "for name in ('LUA_INIT LUA_INIT_5_4 LD_PRELOAD ASAN_OPTIONS LUATOP_RING '\n"
               "  .. 'LUATOP_COLLECTOR HOME'):gmatch '%S+' do print(os.getenv(name)) end\n"
               "io.stdout:flush()\n"
               "if not ... then os.execute '$LUA s.lua child' end\n"
               "if ... == 'child' then os.execute 'LUA_INIT=X=3 $LUA s.lua last' end\n");
    static const char *const settings[] = { "", "LUA_INIT='X = 2'",
                                            "LUA_INIT_5_4='X = \"1\"' LD_PRELOAD=libm.so.6" };
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++) {
        assert_same_text(settings[i], output_of("%s " PROFILED " --exec $LUA s.lua", settings[i]),
                         output_of("%s $LUA s.lua", settings[i]));
        ck_assert_uint_eq(calls(saved_profile(), "os.getenv"), 24);
    }
}
END_TEST

START_TEST(a_host_that_outlives_luatop_runs_on)
{
    write_file("s.lua", "local function f() end f() io.open('started', 'w'):close()\n"
                        "local deadline = os.time() + 60\n"
                        "while not io.open 'go' and os.time() < deadline do\n"
                        "  require 'probe'.sleep(0.01)\n"
                        "end\n"
                        "for _ = 1, 5000000 do f() end\n");
    output_of(PROFILED " --exec sh -c 'trap \"\" INT; \"$@\" & until [ -e started ]; do sleep "
                       "0.01; done; kill -INT $PPID' - " HOST " open 'dofile \"s.lua\"' close" ROUND
                       " open 'io.open(\"done\", \"w\")'");
    ck_assert_uint_eq(calls(saved_profile(), "f"), 1);
    write_file("go", "");
    WAIT_UNTIL(access("done", F_OK) == 0);
}
END_TEST

START_TEST(busted_is_profiled_with_its_specs)
{
    test_needs("lua-busted", "command -v busted");
    write_file("a_spec.lua", "local function double(x) return 2 * x end\n"
                             "describe('double', function() for i = 1, 12 do\n"
                             "  it('doubles', function() assert.equal(i + i, double(i)) end)\n"
                             "end end)\n");
    const char *printed = output_of(
        "mkdir bin && ln -s \"$(command -v $LUA)\" bin/lua && PATH=$PWD/bin:$PATH " PROFILED
        " --exec busted a_spec.lua");
    assert_contains(printed, "12 successes / 0 failures");
    ck_assert_uint_eq(calls(saved_profile(), "double"), 12);
}
END_TEST

START_TEST(gnuplot_is_profiled_in_its_tikz_terminal)
{
    test_needs("gnuplot-nox", "command -v gnuplot");
    const char *plot = "gnuplot -e 'set term tikz; set samples 250; plot sin(x)' | grep -v '^%%'";
    const char *picture = output_of("%s", plot);
    assert_contains(picture, "\\begin{tikzpicture}");
    assert_same_text("the picture", output_of(PROFILED " --exec %s", plot), picture);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(calls(profile, "term.graphics"), 1);
    ck_assert_uint_ge(calls(profile, "term.vector"), 249);
}
END_TEST

START_TEST(it_says_when_it_saw_no_lua)
{
    assert_refused(run_command("$LUATOP -b --exec true"), 125,
                   "the command ran no Lua that luatop could see");
}
END_TEST

START_TEST(a_command_that_cannot_run_is_refused)
{
    write_file("data", "");
    assert_refused(run_command("$LUATOP -b --exec no-such-command"), 127, "no-such-command");
    assert_refused(run_command("$LUATOP -b --exec ./data"), 126, "./data");
    assert_refused(run_command("$LUATOP -b --exec"), 125, "no command");
    assert_refused(run_command("$LUATOP -b --lua $LUA --exec true"), 125, "--lua");
}
END_TEST

START_TEST(a_host_can_be_sampled)
{
    const struct snapshot *profile =
        exec_with("--mode sample",
                  HOST " open 'local function spin() repeat until os.clock() > 0.5 end spin()'");
    ck_assert_uint_gt(profile->samples, 0);
}
END_TEST

/* With -E the interpreter does not load the collector, and with -v it runs nothing to sample. */
START_TEST(missed_processes_are_counted_and_named)
{
    /* $LUA may be a script that executes the interpreter under another name. */
    output_of("$LUA -e 'os.execute [[ln -s \"$(readlink /proc/$PPID/exe)\" lua]]'");
    const char *one = run_command(PROFILED " --exec sh -c './lua -E -v; $LUA -e x=1'").err;
    ck_assert_str_eq(one, "luatop: cannot trace the Lua in ./lua -E -v, and no sample found it "
                          "running\n");
    assert_same_text(
        "stderr", run_command(PROFILED " --exec sh -c './lua -E -v; ./lua -v -E; $LUA -e x=1'").err,
        text_of("luatop: not covered: 2 processes or Lua states: ./lua -E -v, ./lua -v -E\n%s",
                one));
}
END_TEST

START_TEST(the_screen_says_what_is_not_covered)
{
    write_file("both.sh", "$LUA -E -v; " HOST " open " CALL_F " 'io.read()'\n");
    write_file("run.sh", "exec $LUATOP --exec sh both.sh\n");
    tmux_open(120, 30);
    tmux_enter("sh run.sh");
    tmux_expect(" f +100 ");
    tmux_expect("not covered");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, states_add_up_and_the_command_runs_as_it_does_alone, 0,
                        ARRAY_LENGTH(runs));
    tcase_add_test(tests, states_in_a_row_share_rows_lines_and_memory);
    tcase_add_test(tests, many_short_states_and_processes_lose_no_call);
    tcase_add_test(tests, threads_and_processes_that_race_are_counted_whole);
    tcase_add_test(tests, time_outside_lua_is_nobodys);
    tcase_add_test(tests, a_hosts_script_keeps_its_hooks_and_coroutines);
    tcase_add_test(tests, the_users_own_variables_still_apply);
    tcase_add_test(tests, a_host_that_outlives_luatop_runs_on);
    tcase_add_test(tests, busted_is_profiled_with_its_specs);
    tcase_add_test(tests, gnuplot_is_profiled_in_its_tikz_terminal);
    tcase_add_test(tests, it_says_when_it_saw_no_lua);
    tcase_add_test(tests, a_command_that_cannot_run_is_refused);
    tcase_add_test(tests, a_host_can_be_sampled);
    tcase_add_test(tests, missed_processes_are_counted_and_named);
    tcase_add_test(tests, the_screen_says_what_is_not_covered);
}
