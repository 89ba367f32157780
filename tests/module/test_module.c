/*
 * The module, in the interpreter, in C programs and under the command. Each function that a file
 * in tests/module puts in `cases` is a test, and runs in a new state.
 */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

#define CASE_START "function cases."
#define MODULE "'luatop, expect = require \"luatop\", require \"expect\"'"

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define MEMORY_CHECKER ""
#else
#define MEMORY_CHECKER                                                          \
    "valgrind -q --error-exitcode=9 --leak-check=full --show-possibly-lost=no " \
    "--errors-for-leak-kinds=definite,indirect"
#endif

static glob_t files;
static struct {
    size_t file;
    char name[128];
} cases[256];
static size_t case_count;

static const char *case_code(size_t i)
{
    return text_of("\"dofile[[%s]].%s()\"", files.gl_pathv[cases[i].file], cases[i].name);
}

START_TEST(case_passes_and_prints_nothing)
{
    const struct outcome outcome = run_command(WITH_MODULE "$LUA -e %s", case_code((size_t)_i));
    ck_assert_msg(outcome.status == 0 && !*outcome.err && !*outcome.out, "%s: status %d: %.1500s%s",
                  cases[_i].name, outcome.status, outcome.err, outcome.out);
}
END_TEST

START_TEST(cases_leak_nothing_and_touch_no_freed_memory)
{
    test_needs("valgrind", "command -v valgrind");
    const char *steps = "";
    for (size_t i = 0; i < case_count; i++)
        if (cases[i].file == (size_t)_i)
            steps = text_of("%s open-own VALGRIND=true %s close", steps, case_code(i));
    output_of(WITH_MODULE MEMORY_CHECKER " " HOST "%s", steps);
}
END_TEST

START_TEST(closing_gives_back_threads_descriptors_and_mappings)
{
    const char *round = "open " MODULE " 'luatop.start { memory = true }' " CALL_F " close";
    const char *count = "open 'local p = \"/proc/\" .. require \"probe\".pid() "
                        "os.execute((\"ls P/task P/fd | wc -l; grep -c rw-s P/maps\")"
                        ":gsub(\"P\", p) .. \"\")' close";
    const char *rounds = "";
    for (int i = 0; i < 20; i++)
        rounds = text_of("%s %s", rounds, round);
    const char *before = output_of(WITH_MODULE HOST " %s", count);
    const char *after = output_of(WITH_MODULE HOST " %s %s", rounds, count);
    /* A thread that has been joined may linger in /proc for a moment. */
    ck_assert_uint_le(number_in(after, 0), number_in(before, 0) + 1);
    ck_assert_str_eq(strchr(after, '\n'), strchr(before, '\n'));
}
END_TEST

START_TEST(states_on_one_thread_have_their_own_profiles)
{
    output_of(WITH_MODULE HOST " open " MODULE " 'luatop.start()' open " MODULE
                               " 'luatop.start { mode = \"lines\", memory = true }' " CALL_G
                               " swap " CALL_F " swap " CALL_G " swap " CALL_F
                               " 'expect.calls(\"f\", 200) expect.calls(\"g\", 0)' close " CALL_G
                               " 'expect.calls(\"f\", 0) expect.calls(\"g\", 21)' close");
}
END_TEST

START_TEST(states_on_threads_profile_independently)
{
    output_of(WITH_MODULE HOST
              " threads 6 open " MODULE " 'local function f() return {} end "
              "for round = 1, 5 do meet() "
              "  luatop.start { mode = ({ \"calls\", \"lines\", \"opcodes\" })[id %% 3 + 1], "
              "                 memory = id > 3 } "
              "  for _ = 1, id * 20000 do f() end coroutine.wrap(f)() "
              "  expect.calls(\"f\", id * 20000 + 1) "
              "  if (id + round) %% 2 == 0 then luatop.stop() end luatop.reset() "
              "end' close");
}
END_TEST

START_TEST(a_host_with_its_own_lua_can_require_it)
{
    skip_unless(HAS_STATIC_LUA, "needs a static Lua");
    output_of(WITH_MODULE STATIC_HOST " open " MODULE " 'luatop.start()' " CALL_F
                                      " 'expect.calls(\"f\", 100)' close");
}
END_TEST

START_TEST(a_forked_child_starts_a_new_profile)
{
    write_file("fork.lua",
               "local luatop, expect, probe = require 'luatop', require 'expect', require 'probe'\n"
               "local function f() return {} end\n"
               "local function calls(n) for _ = 1, n do f() end end\n"
               "luatop.start { memory = true } calls(3)\n"
               "for _, restarts in ipairs { false, true } do\n"
               "  local child = probe.fork()\n"
               "  if child == 0 then\n"
               "    calls(3000000)\n"
               "    luatop.report()\n"
               "    if restarts then luatop.start() calls(5) expect.calls('f', 5) end\n"
               "    os.exit(true, true)\n"
               "  end\n"
               "  expect.equal(probe.wait(child), 0)\n"
               "end\n"
               "calls(4) expect.calls('f', 7)\n");
    output_of(WITH_MODULE "$LUA fork.lua");
}
END_TEST

START_TEST(sethook_saved_before_require_is_reported_and_a_restart_mends_it)
{
    write_file("s.lua", "local sethook = debug.sethook\n"
                        "local luatop = require 'luatop' local function f() end\n"
                        "luatop.start() f() sethook() f() f()\n"
                        "luatop.stop() luatop.start() f() assert(luatop.write 'run.luatop')\n"
                        "io.write(luatop.report())\n");
    const char *report = output_of(WITH_MODULE "$LUA s.lua");
    assert_contains(report, snapshot_notice_text(NOTICE_HOOK_LOST));
    ck_assert_msg(!strstr(report, "C code"), "%s", report);
    ck_assert_uint_eq(row(saved_profile(), "f")->metrics[METRIC_CALLS], 2);
}
END_TEST

static const char *const endings[] = {
    "os.exit(3)",
    "os.exit(3, true)",
    "coroutine.wrap(function() local _ <close> = luatop.zone \"z\" os.exit(3, true) end)()",
};

START_TEST(the_program_may_exit_while_it_collects)
{
    const struct outcome outcome = run_command(
        WITH_MODULE "$LUA -e " MODULE " -e 'luatop.start { memory = true } %s'", endings[_i]);
    ck_assert_str_eq(outcome.err, "");
    ck_assert_int_eq(outcome.status, 3);
}
END_TEST

START_TEST(it_needs_no_terminal_library)
{
    const char *libraries = output_of("readelf -d '%s/luatop.so'", BUILD_DIR);
    assert_contains(libraries, "libc.");
    ck_assert(!strstr(libraries, "curses") && !strstr(libraries, "tinfo"));
    ck_assert(!strstr(libraries, "[liblua5"));
}
END_TEST

static const char *const programs[] = {
    "coroutines_nested", "errors", "identity", "names", "recursion", "script_hooks", "tail_calls",
};

START_TEST(it_counts_as_the_command_does)
{
    const char *path = text_of("%s/tests/cases/%s.lua", SOURCE_DIR, programs[_i]);
    output_of("$LUATOP -b -o command.csv '%s'", path);
    write_file("driver.lua", "local luatop, program = require 'luatop', loadfile(arg[1])\n"
                             "luatop.start() program() luatop.stop()\n"
                             "assert(luatop.write 'module.csv')\n");
    output_of(WITH_MODULE "$LUA driver.lua '%s'", path);
    static const char counts[] = "sed -E 's/(,[0-9]*){10}.$//' %s.csv | "
                                 "grep -v -e ',0$' -e ',$' -e ^os.clock, | sort";
    const char *expected = output_of(counts, "command");
    assert_contains(expected, "<main>");
    assert_same_text(path, output_of(counts, "module"), expected);
}
END_TEST

static const char *const launches[] = { "", "--exec $LUA", "--exec " HOST " open" };

/* The module is on no path here. */
START_TEST(under_the_command_it_steers_the_live_profile)
{
    write_file("s.lua", "local luatop = require 'luatop'\n"
                        "local function early() end local function dropped() end\n"
                        "local function kept() end local function late() end\n"
                        "early() luatop.start { mode = 'opcodes' }\n"
                        "dropped() luatop.reset()\n"
                        "for _ = 1, 3 do local _ <close> = luatop.zone 'phase' kept() end\n"
                        "luatop.stop() late()\n"
                        "for _, row in ipairs(luatop.rows()) do\n"
                        "  if (row.calls or 0) > 0 then print(row['function'], row.calls) end\n"
                        "end\n"
                        "assert(luatop.report():find 'phase')\n"
                        "assert(luatop.write 'own.lines.csv')\n");
    const char *printed = output_of(PROFILED " --paused --mode lines %s %s", launches[_i],
                                    strstr(launches[_i], "open") ? "'dofile \"s.lua\"'" : "s.lua");
    ck_assert_uint_eq(strlen(printed), strlen("kept\t3\nphase\t3\n"));
    assert_contains(printed, "kept\t3\n");
    assert_contains(read_file("own.lines.csv"), ",kept,3,");

    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->contents & (CONTENT_LINES | CONTENT_OPCODES), CONTENT_LINES);
    ck_assert_uint_eq(row(profile, "phase")->metrics[METRIC_CALLS], 3);
    ck_assert_uint_eq(row(profile, "kept")->metrics[METRIC_CALLS], 3);
    ck_assert_uint_eq(profile->calls, 6);
    ck_assert(!find_row(profile, "early") && !find_row(profile, "late"));
}
END_TEST

static const char *const options[] = { "", "--memory", "--mode opcodes" };

START_TEST(a_script_that_starts_it_runs_under_every_mode_of_the_command)
{
    write_file("s.lua", "local luatop = require 'luatop' local function f() end\n"
                        "luatop.start() f() do local _ <close> = luatop.zone 'z' end\n"
                        "luatop.stop() print(type(luatop.report()))\n");
    ck_assert_str_eq(output_of(PROFILED " %s s.lua", options[_i]), "string\n");
    ck_assert_str_eq(output_of(WITH_MODULE PROFILED " %s s.lua", options[_i]), "string\n");
    ck_assert(!find_row(saved_profile(), "luaopen_luatop"));
}
END_TEST

START_TEST(under_sampling_an_installed_module_keeps_its_own_profile)
{
    write_file("s.lua", "local luatop, expect = require 'luatop', require 'expect'\n"
                        "local function f() repeat until os.clock() > 0.3 end\n"
                        "luatop.start() f() expect.calls('f', 1)\n");
    output_of(WITH_MODULE PROFILED " --mode sample s.lua");
    ck_assert_uint_gt(saved_profile()->samples, 0);
}
END_TEST

START_TEST(the_embedding_example_profiles_its_frames)
{
    const char *table = output_of("'%s/examples/embed' frames.csv", BUILD_DIR);
    assert_contains(table, "physics");
    ck_assert_str_eq(output_of("grep game frames.csv | cut -d, -f1,3,4 | sort"),
                     "fall,4,30000\nframe,8,60\nphysics,9,60\n");

    const struct outcome failed = run_command("'%s/examples/embed' no/such.svg", BUILD_DIR);
    assert_contains(failed.err, "no/such.svg");
    ck_assert_int_eq(failed.status, 1);
}
END_TEST

static void find_cases(size_t file)
{
    FILE *in = fopen(files.gl_pathv[file], "r");
    if (!in)
        abort();
    for (char line[256]; case_count < ARRAY_LENGTH(cases) && fgets(line, sizeof line, in);)
        if (sscanf(line, CASE_START "%127[a-z_]", cases[case_count].name) == 1)
            cases[case_count++].file = file;
    fclose(in);
}

void add_tests(TCase *tests)
{
    if (glob(SOURCE_DIR "/tests/module/*.lua", 0, NULL, &files) != 0)
        abort();
    for (size_t i = 0; i < files.gl_pathc; i++)
        find_cases(i);
    tcase_add_loop_test(tests, case_passes_and_prints_nothing, 0, (int)case_count);
    tcase_add_loop_test(tests, cases_leak_nothing_and_touch_no_freed_memory, 0,
                        (int)files.gl_pathc);
    tcase_add_test(tests, closing_gives_back_threads_descriptors_and_mappings);
    tcase_add_test(tests, states_on_one_thread_have_their_own_profiles);
    tcase_add_test(tests, states_on_threads_profile_independently);
    tcase_add_test(tests, a_host_with_its_own_lua_can_require_it);
    tcase_add_test(tests, sethook_saved_before_require_is_reported_and_a_restart_mends_it);
    tcase_add_test(tests, a_forked_child_starts_a_new_profile);
    tcase_add_loop_test(tests, the_program_may_exit_while_it_collects, 0, ARRAY_LENGTH(endings));
    tcase_add_test(tests, it_needs_no_terminal_library);
    tcase_add_loop_test(tests, it_counts_as_the_command_does, 0, ARRAY_LENGTH(programs));
    tcase_add_loop_test(tests, under_the_command_it_steers_the_live_profile, 0,
                        ARRAY_LENGTH(launches));
    tcase_add_loop_test(tests, a_script_that_starts_it_runs_under_every_mode_of_the_command, 0,
                        ARRAY_LENGTH(options));
    tcase_add_test(tests, under_sampling_an_installed_module_keeps_its_own_profile);
    tcase_add_test(tests, the_embedding_example_profiles_its_frames);
}
