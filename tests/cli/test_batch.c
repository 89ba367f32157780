/* The command without its screen: options, outputs, messages and exit statuses. */
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "cli/options.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

#define CSV_HEADER                                                             \
    "function,file,line,calls,excl_ns,incl_ns,avg_excl_ns,avg_incl_ns,max_ns," \
    "wait_ns,max_bound_ns,elapsed_ns,p50_ns,p99_ns\r\n"

static const char script[] = "local function often() end\n"
                             "local function slow() require 'probe'.sleep(0.01) end\n"
                             "for _ = 1, 1234 do often() end\n"
                             "slow()\n"
                             "print 'ran'\n";

static void write_script(void)
{
    write_file("s.lua", script);
}

static size_t lines_in(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* Nothing here may start the script, which would print. */
static const struct {
    const char *arguments;
    int status;
    const char *reason;
} refusals[] = {
    { "", 125, "no script" },
    { "--bogus s.lua", 125, "--bogus" },
    { "-Z s.lua", 125, "-Z" },
    { "--output", 125, "--output needs" },
    { "--batch=1 s.lua", 125, "--batch" },
    { "--sort speed s.lua", 125, "--sort speed" },
    { "--format xml s.lua", 125, "--format xml" },
    { "--rows 0 s.lua", 125, "--rows 0" },
    { "--rows 5x s.lua", 125, "--rows 5x" },
    { "--rows '' s.lua", 125, "--rows" },
    { "--rows 99999999999999999999 s.lua", 125, "--rows 9" },
    { "--delay nan s.lua", 125, "--delay nan" },
    { "--delay -1 s.lua", 125, "--delay -1" },
    { "--duration 1,5 s.lua", 125, "--duration 1,5" },
    { "--duration inf s.lua", 125, "--duration inf" },
    { "--base old.luatop s.lua", 125, "--base" },
    { "\"--$(printf '\\033[2J\\nx')\" s.lua", 125, "unknown option" },
    { "missing.lua", 127, "missing.lua: No such file" },
    { ".", 126, "Is a directory" },
    { "--lua ./no-lua s.lua", 127, "no-lua: No such file" },
    { "--lua ./s.lua s.lua", 126, "Permission denied" },
    { "--lua true s.lua", 125, "not a Lua interpreter" },
    { "-o no/folder/p.csv s.lua", 125, "no/folder/p.csv: No such file" },
    { "-o fine.csv -o . s.lua", 125, "Is a directory" },
    { "-o '' s.lua", 125, "cannot write" },
    { "-o s.lua/p.csv s.lua", 125, "Not a directory" },
    { "-o ./s.lua s.lua", 125, "s.lua" },
    { "-o p.txt -f csv s.lua", 125, "--format csv applies to nothing" },
    { "-f svg -f csv -o p.txt s.lua", 125, "--format svg applies to nothing" },
    { "-f svg -f csv s.lua", 125, "--format svg applies to nothing" },
};

START_TEST(bad_command_is_refused_before_the_script_starts)
{
    const struct outcome outcome = run_command("$LUATOP %s", refusals[_i].arguments);
    assert_refused(outcome, refusals[_i].status, refusals[_i].reason);
    ck_assert(!strchr(outcome.err, '\033'));
    ck_assert_str_eq(output_of("ls -A"), "s.lua\n");
    ck_assert_str_eq(read_file("s.lua"), script);
}
END_TEST

START_TEST(help_lists_every_option)
{
    const char *help = output_of("$LUATOP --help");
    for (const struct option_spec *spec = option_specs; spec->name; spec++)
        assert_contains(help, text_of("--%s ", spec->name));
    ck_assert_str_eq(output_of("$LUATOP -V"), PACKAGE_STRING "\n");
    assert_refused(run_command("$LUATOP --help >/dev/full"), 125, "No space left");
}
END_TEST

START_TEST(table_goes_to_stderr_without_a_terminal)
{
    const struct outcome outcome = run_command("$LUATOP s.lua");
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_str_eq(outcome.out, "ran\n");
    ck_assert(!strchr(outcome.err, '\033'));
    const char *often = strstr(outcome.err, "\ns.lua:1 ");
    ck_assert_uint_eq(number_in(often, 2), 1234);
    ck_assert(strstr(outcome.err, "probe.sleep") < often);
}
END_TEST

START_TEST(batch_table_has_30_rows_and_a_file_has_all)
{
    write_file("s.lua", "collectgarbage('stop') for i = 1, 49 do load('return ' .. i)() end");
    ck_assert_uint_eq(lines_in(run_command("$LUATOP -b -f csv s.lua").err), 1 + 30);
    ck_assert_uint_eq(lines_in(run_command("$LUATOP -b -f csv -n 40 s.lua").err), 1 + 40);
    ck_assert_uint_eq(lines_in(output_of("$LUATOP -b -o p.csv s.lua; cat p.csv")), 1 + 52);
    ck_assert_uint_eq(lines_in(output_of("$LUATOP -b -o p.csv -n 2 s.lua; cat p.csv")), 1 + 2);
}
END_TEST

static const struct {
    const char *column, *first;
} orders[] = {
    { "calls", "often" },
    { "incl", "<main>" },
    { "avg-incl", "<main>" },
    { "name", "<main>" },
};

START_TEST(sort_picks_the_first_row)
{
    const char *out = output_of("$LUATOP -b -s %s -f csv -o - s.lua", orders[_i].column);
    const char *start = text_of("ran\n" CSV_HEADER "%s,", orders[_i].first);
    ck_assert_msg(strncmp(out, start, strlen(start)) == 0, "%s", out);
}
END_TEST

START_TEST(format_applies_to_the_outputs_after_it)
{
    ck_assert_str_eq(output_of("$LUATOP -b -o a.csv -o b.other -f csv -o c.txt s.lua"), "ran\n");
    assert_contains(read_file("a.csv"), "often,s.lua,1,1234,");
    assert_contains(read_file("b.other"), "luatop profile of s.lua\n");
    ck_assert_str_eq(read_file("c.txt"), read_file("a.csv"));
    ck_assert_str_eq(output_of("ls -A"), "a.csv\nb.other\nc.txt\ns.lua\n");
}
END_TEST

START_TEST(full_disk_is_reported_and_loses_nothing)
{
    const struct outcome outcome = run_command("$LUATOP -b -o /dev/full -o p.csv s.lua");
    ck_assert_int_eq(outcome.status, 125);
    assert_contains(outcome.err, "luatop: cannot write /dev/full: No space left on device\n");
    assert_contains(outcome.err, "1,234");
    assert_contains(read_file("p.csv"), "often,s.lua,1,1234,");
}
END_TEST

START_TEST(full_stdout_is_reported_and_loses_nothing)
{
    const struct outcome outcome = run_command("$LUATOP -b -o - s.lua >/dev/full");
    ck_assert_int_eq(outcome.status, 125);
    assert_contains(outcome.err, "No space left on device\n");
    assert_contains(outcome.err, "1,234");
}
END_TEST

START_TEST(folder_that_vanishes_loses_nothing)
{
    write_file("gone.lua", "dofile 's.lua' assert(os.remove 'out')");
    const struct outcome outcome = run_command("mkdir out; $LUATOP -b -o out/p.svg gone.lua");
    ck_assert_int_eq(outcome.status, 125);
    assert_contains(outcome.err, "luatop: cannot write out/p.svg: ");
    assert_contains(outcome.err, "1,234");
}
END_TEST

START_TEST(syntax_error_keeps_the_earlier_profile)
{
    output_of(PROFILED " s.lua");
    write_file("bad.lua", "local function (");
    ck_assert_int_eq(run_like_plain_lua("", "bad.lua").status, 1);
    ck_assert_uint_eq(row(saved_profile(), "often")->metrics[METRIC_CALLS], 1234);
}
END_TEST

static const struct {
    const char *options;
    unsigned contents;
} runs_without_lua[] = {
    { "--exec true", 0 },
    { "--mode lines --memory --exec true", CONTENT_LINES },
    { "--mode opcodes --exec true", CONTENT_OPCODES },
    { "--mode sample --exec sleep 0.6", 0 },
};

START_TEST(run_without_lua_says_so_once_and_writes_every_format)
{
    const char *outputs = "";
    for (const struct format *format = formats; format->name; format++)
        if (!format->needs || (format->needs & runs_without_lua[_i].contents))
            outputs = text_of("%s -o run%s", outputs, format->patterns[0] + 1);
    write_file("run.txt", "earlier");
    assert_refused(run_command("$LUATOP %s %s", outputs, runs_without_lua[_i].options), 125, "Lua");
    ck_assert_uint_eq(saved_profile()->notices, NOTICE_NO_LUA);
    assert_contains(read_file("run.txt"), snapshot_notice_text(NOTICE_NO_LUA));
    output_of("ls %s", outputs);
}
END_TEST

START_TEST(failed_command_writes_only_the_outputs_that_are_new)
{
    write_file("p.txt", "earlier");
    assert_refused(run_command(PROFILED " -o p.txt --exec sh -c 'exit 3'"), 3, "no Lua");
    ck_assert_uint_eq(saved_profile()->notices, NOTICE_NO_LUA);
    write_file("bad.lua", "local function (");
    ck_assert_int_eq(run_command("$LUATOP -o p.txt --exec $LUA bad.lua").status, 1);
    ck_assert_str_eq(read_file("p.txt"), "earlier");
}
END_TEST

START_TEST(empty_script_has_one_row)
{
    write_file("empty.lua", "");
    run_like_plain_lua("", "empty.lua");
    ck_assert_uint_eq(snapshot_row_count(saved_profile()), 1);
    ck_assert_uint_eq(row(saved_profile(), "empty.lua:0")->metrics[METRIC_CALLS], 1);
}
END_TEST

static const struct {
    const char *before, *after, *position;
} ways_to_start[] = {
    { "exec <s.lua;", "- --help", "stdin:1" },
    { "cat s.lua |", "/dev/stdin", "/dev/stdin:1" },
    { "cp s.lua ./-s.lua;", "-- -s.lua", "-s.lua:1" },
    { "exec <&-;", "s.lua", "s.lua:1" },
    { "exec <&- >&- 2>&-;", "s.lua", "s.lua:1" },
    { "trap '' INT HUP;", "s.lua", "s.lua:1" },
    { "export LUATOP_CLOCK=monotonic;", "s.lua", "s.lua:1" },
};

START_TEST(script_starts_as_under_lua)
{
    /* The timed wait is the last, so that it cannot take on the scheduler's delay of another. */
    write_file("s.lua", text_of("os.execute 'ls /proc/$PPID/fd' %s\n"
                                "print(...) print(arg[0], arg[-1], arg[-2])\n"
                                "for line in io.lines '/proc/self/status' do\n"
                                "  if line:find '^Sig[BI]' or line:find '^Threads' then\n"
                                "    print(line)\n"
                                "  end\n"
                                "end\n",
                                script));
    run_like_plain_lua(ways_to_start[_i].before, ways_to_start[_i].after);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, ways_to_start[_i].position)->metrics[METRIC_CALLS], 1234);
    ck_assert_uint_ge(row(profile, "slow")->metrics[METRIC_INCL], 9000000);
}
END_TEST

static const char *const start_up_code[] = {
    "LUA_INIT='print(\"init\", ...)'",
    "LUA_INIT_5_4='print \"\\\\ \\0651\"\nprint [[\"\r]]'",
    "LUA_INIT='print(1)' LUA_INIT_5_4='print(2)'",
    "LUA_INIT='print(1)' LUA_INIT_5_4=",
    "LUA_INIT=@init.lua",
    "LUA_INIT='debug.sethook(function() N = (N or 0) + 1 end, \"l\")'",
    "LUA_INIT='require \"probe\".hook(1)'",
    "LUA_INIT='coroutine, debug.sethook = nil'",
};

START_TEST(start_up_code_runs_once_and_keeps_its_hook)
{
    write_file("init.lua", "print 'from a file'\n"
                           "EARLY = coroutine.wrap(function()\n"
                           "  while true do string.rep('x', coroutine.yield() or 1) end\n"
                           "end)\n"
                           "EARLY()\n");
    write_file("s.lua", text_of("%s print(os.getenv 'LUA_INIT', os.getenv 'LUA_INIT_5_4')\n"
                                "print(N, require 'probe'.events(), select(2, debug.gethook()))\n"
                                "for _ = 1, 3 do (EARLY or string.rep)(1, 1) end\n",
                                script));
    const char *before = text_of("export %s;", start_up_code[_i]);
    ck_assert_int_eq(run_like_plain_lua(before, "s.lua").status, 0);
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(row(profile, "often")->metrics[METRIC_CALLS], 1234);
    ck_assert_uint_eq(row(profile, "string.rep")->metrics[METRIC_CALLS], 3);
    ck_assert_uint_eq(profile->notices, 0);
}
END_TEST

static const char *const failing_start_up_code[] = {
    "os.exit(5)",
    "@missing.lua",
    "not lua",
    "error \"early\"",
};

START_TEST(failing_start_up_code_gives_luas_message_and_status)
{
    const char *before = text_of("export LUA_INIT='%s';", failing_start_up_code[_i]);
    const struct outcome plain = run_command("%s $LUA s.lua", before);
    const struct outcome profiled = run_command("%s " PROFILED " s.lua", before);
    ck_assert_int_ne(plain.status, 0);
    ck_assert_int_eq(profiled.status, plain.status);
    ck_assert_str_eq(profiled.out, "");
    ck_assert_str_eq(profiled.err, plain.err);
    ck_assert_int_ne(access("run.luatop", F_OK), 0);
}
END_TEST

START_TEST(interpreter_is_found_among_its_usual_names)
{
    assert_refused(run_command("PATH=$PWD $LUATOP s.lua"), 127,
                   "no Lua 5.1 to 5.5 or LuaJIT 2.1 on PATH");
    output_of("ln -s \"$(command -v $LUA)\" lua && PATH=$PWD " PROFILED " s.lua");
    ck_assert_uint_eq(row(saved_profile(), "often")->metrics[METRIC_CALLS], 1234);
}
END_TEST

START_TEST(wrapper_script_can_be_the_interpreter)
{
    write_file("wrapper", "#!/bin/sh\n$LUA \"$@\"\n");
    write_file("deaf", "#!/bin/sh\nexec $LUA -E \"$@\"\n");
    ck_assert_str_eq(output_of("chmod +x wrapper deaf; " PROFILED " --lua ./wrapper s.lua"),
                     "ran\n");
    ck_assert_uint_eq(row(saved_profile(), "often")->metrics[METRIC_CALLS], 1234);
    write_file("quiet.lua", "");
    assert_refused(run_command(PROFILED " --lua ./deaf quiet.lua"), 125, "nothing was profiled");
}
END_TEST

START_TEST(saved_profile_is_not_taken_for_a_script)
{
    output_of("$LUATOP -b -o old.luatop s.lua");
    assert_refused(run_command("$LUATOP old.luatop"), 125, "open it with --read");
}
END_TEST

START_TEST(paused_run_collects_nothing)
{
    ck_assert_str_eq(output_of(PROFILED " --paused s.lua"), "ran\n");
    ck_assert_uint_eq(snapshot_row_count(saved_profile()), 0);
    ck_assert_uint_eq(saved_profile()->notices, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, write_script, NULL);
    tcase_add_loop_test(tests, bad_command_is_refused_before_the_script_starts, 0,
                        ARRAY_LENGTH(refusals));
    tcase_add_test(tests, help_lists_every_option);
    tcase_add_test(tests, table_goes_to_stderr_without_a_terminal);
    tcase_add_test(tests, batch_table_has_30_rows_and_a_file_has_all);
    tcase_add_loop_test(tests, sort_picks_the_first_row, 0, ARRAY_LENGTH(orders));
    tcase_add_test(tests, format_applies_to_the_outputs_after_it);
    tcase_add_test(tests, full_disk_is_reported_and_loses_nothing);
    tcase_add_test(tests, full_stdout_is_reported_and_loses_nothing);
    tcase_add_test(tests, folder_that_vanishes_loses_nothing);
    tcase_add_test(tests, syntax_error_keeps_the_earlier_profile);
    tcase_add_loop_test(tests, run_without_lua_says_so_once_and_writes_every_format, 0,
                        ARRAY_LENGTH(runs_without_lua));
    tcase_add_test(tests, failed_command_writes_only_the_outputs_that_are_new);
    tcase_add_test(tests, empty_script_has_one_row);
    tcase_add_loop_test(tests, script_starts_as_under_lua, 0, ARRAY_LENGTH(ways_to_start));
    tcase_add_loop_test(tests, start_up_code_runs_once_and_keeps_its_hook, 0,
                        ARRAY_LENGTH(start_up_code));
    tcase_add_loop_test(tests, failing_start_up_code_gives_luas_message_and_status, 0,
                        ARRAY_LENGTH(failing_start_up_code));
    tcase_add_test(tests, interpreter_is_found_among_its_usual_names);
    tcase_add_test(tests, wrapper_script_can_be_the_interpreter);
    tcase_add_test(tests, saved_profile_is_not_taken_for_a_script);
    tcase_add_test(tests, paused_run_collects_nothing);
}
