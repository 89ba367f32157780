/* The holders format, and the walk at the end of a run, through the real program on every Lua. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/luas.h"
#include "support/profiled.h"
#include "support/suite.h"

#define HOLDERS "$LUATOP -b -o x.holders.csv "

enum {
    KEPT_BYTES = 1000000
};

/* `kept` is a local of the main chunk, and no function has it as an upvalue. */
static const char prelude[] = "local function fill()\n"
                              "  local t = {}\n"
                              "  for i = 1, 1000 do t[i] = ('x'):rep(1000) .. i end\n"
                              "  return t\n"
                              "end\n"
                              "local kept = fill()\n"
                              "fill()\n"
                              "local function ready() io.open('ready', 'w'):close() end\n";

static void write_script(const char *rest)
{
    write_file("s.lua", text_of("%s%s\n", prelude, rest));
}

/* 0 if the file has no such row. */
static uint64_t bytes_at(const char *path)
{
    const char *csv = read_file("x.holders.csv");
    ck_assert_ptr_eq(strstr(csv, "path,objects,bytes\r\n"), csv);
    const char *line = strstr(csv, text_of("\n%s,", path));
    return line ? strtoull(strchr(line + strlen(path) + 2, ',') + 1, NULL, 10) : 0;
}

static void assert_holds(const char *path, unsigned times)
{
    const uint64_t bytes = bytes_at(path), least = (uint64_t)times * KEPT_BYTES;
    ck_assert_msg(bytes > least && bytes < least + least / 5, "%s holds %" PRIu64 " in:\n%.500s",
                  path, bytes, read_file("x.holders.csv"));
}

static const struct {
    const char *code;
    int status;
} endings[] = {
    { "", 0 },
    { "return 1, 2", 0 },
    { "pcall(error) xpcall(error, type) error 'boom'", 1 },
    { "coroutine.wrap(function() error 'boom' end)()", 1 },
    { "os.exit(3)", 3 },
    { "coroutine.wrap(function() os.exit(0, true) end)()", 0 },
};

/* One call of `fill` has left garbage, and only the other's result is live. */
static void assert_half_is_live(void)
{
    const uint64_t live = row(saved_profile(), "fill")->metrics[METRIC_LIVE];
    ck_assert_msg(live > KEPT_BYTES && live < KEPT_BYTES + KEPT_BYTES / 5, "%" PRIu64 " are live",
                  live);
}

START_TEST(end_has_the_locals_of_the_main_chunk)
{
    luas_use((enum lua_version)(_i % LUA_VERSIONS));
    write_script(endings[_i / LUA_VERSIONS].code);
    ck_assert_int_eq(run_command(HOLDERS "-o run.luatop --lua \"$LUA\" s.lua").status,
                     endings[_i / LUA_VERSIONS].status);
    assert_holds("kept", 1);
    assert_half_is_live();
}
END_TEST

START_TEST(census_runs_no_finalizer_and_saves_no_path)
{
    luas_use((enum lua_version)_i);
    write_script("collectgarbage 'stop'\n"
                 "local function note() print 'finalized' end\n"
                 "if newproxy then getmetatable(newproxy(true)).__gc = note\n"
                 "else setmetatable({}, { __gc = note }) end\n"
                 "io.stdout:setvbuf 'no' print 'end' os.exit(0)");
    ck_assert_str_eq(run_command(PROFILED " --memory --lua \"$LUA\" s.lua").out, "end\n");
    assert_half_is_live();
    ck_assert_uint_eq(saved_profile()->walk_count, 0);
    assert_refused(run_command("$LUATOP -r run.luatop -o x.holders.csv"), 125,
                   "no heap was walked");
}
END_TEST

static const char *const invocations[] = {
    "-e 'x = 1' -l string s.lua",
    "- <s.lua",
    "-i s.lua </dev/null",
};

START_TEST(last_chunk_counts)
{
    write_script("");
    ck_assert_int_eq(run_command(HOLDERS "--exec \"$LUA\" %s", invocations[_i]).status, 0);
    assert_holds("kept", 1);
}
END_TEST

START_TEST(long_dialogue_is_walked_when_it_ends)
{
    write_script("last = kept");
    const struct outcome outcome = run_command(
        "{ yes 'x = 1' | head -n 40; echo 'dofile \"s.lua\"'; } | " HOLDERS "--exec \"$LUA\" -i");
    ck_assert_int_eq(outcome.status, 0);
    assert_holds("last", 1);
}
END_TEST

START_TEST(paused_script_is_walked_at_its_end)
{
    luas_use((enum lua_version)_i);
    write_script("local luatop = require 'luatop' luatop.start() fill() luatop.stop() fill()");
    ck_assert_int_eq(run_command(HOLDERS "--paused --lua \"$LUA\" s.lua").status, 0);
    assert_holds("kept", 1);
}
END_TEST

static const int ending_signals[] = { SIGINT, SIGTERM };

/* Each Lua gets both signals, in a loop that neither calls nor allocates. */
START_TEST(signal_that_ends_the_script_leaves_its_holders)
{
    luas_use((enum lua_version)(_i % LUA_VERSIONS));
    write_script("ready() while true do end");
    const pid_t pid = start_command("exec " HOLDERS "--lua \"$LUA\" s.lua");
    WAIT_UNTIL(exists("ready"));
    kill(pid, ending_signals[_i / LUA_VERSIONS]);
    ck_assert_int_ne(finish_command(pid).status, 0);
    assert_holds("kept", 1);
}
END_TEST

static const char *const busy_loops[][2] = {
    { "", "ready() while true do end" },
    { "--paused", "ready() while true do end" },
    { "--paused", "coroutine.wrap(function() ready() while true do local _ = {} end end)()" },
    { "-m lines", "ready() while true do end" },
    { "", "coroutine.wrap(function() ready() while true do end end)()" },
    { "", "debug.sethook(type, 'c') ready() while true do end" },
    { "", "debug.sethook(function() end, 'l') ready() while true do end" },
};

static void stop(pid_t pid)
{
    kill(pid, SIGTERM);
    finish_command(pid);
}

START_TEST(request_reaches_a_loop_without_calls)
{
    luas_use((enum lua_version)(_i % LUA_VERSIONS));
    const char *const *loop = busy_loops[_i / LUA_VERSIONS];
    write_script(loop[1]);
    const pid_t pid = start_command("exec " HOLDERS "%s --lua \"$LUA\" s.lua", loop[0]);
    WAIT_UNTIL(exists("ready"));
    kill(pid, SIGUSR1);
    WAIT_UNTIL(exists("x.holders.csv"));
    assert_holds("kept", 1);
    stop(pid);
}
END_TEST

/* The deadline may come before the script is ready, so only the walk itself is looked for. */
START_TEST(deadline_walks_before_it_pauses)
{
    write_script("while true do end");
    const pid_t pid = start_command("exec " HOLDERS "--duration 0.3 s.lua");
    WAIT_UNTIL(exists("x.holders.csv"));
    ck_assert_uint_gt(bytes_at("string"), 0);
    stop(pid);
}
END_TEST

#define FILL(name) "\"" name " = ('x'):rep(1e6 + 10)\" "
#define SPIN "\"io.open('ready' .. id, 'w'):close() while true do end\""

START_TEST(closed_states_of_a_host_count_until_another_begins)
{
    luas_build_host((enum lua_version)_i);
    const struct outcome outcome = run_command(HOLDERS "--exec ./host open " FILL(
        "early") "close open " FILL("one") "open " FILL("two") "close close");
    ck_assert_int_eq(outcome.status, 0);
    assert_holds("one", 1);
    assert_holds("two", 1);
    ck_assert_uint_eq(bytes_at("early"), 0);
}
END_TEST

#define HOST "'" BUILD_DIR "/tests/hosts/host' "

START_TEST(states_that_are_never_closed_are_walked_at_exit)
{
    ck_assert_int_eq(
        run_command(HOLDERS "--exec " HOST "open " FILL("big") "open " FILL("big")).status, 0);
    assert_holds("big", 2);
}
END_TEST

static const struct {
    const char *steps, *last_sign;
} hosts[] = {
    { "open " FILL("big") "open " FILL("big") SPIN, "ready0" }, /* the first state is idle */
    { "threads 2 open " FILL("big") "'meet()' " SPIN, "ready2" },
    { "open " FILL("big") "\"require('probe').fork()\" " SPIN, "ready0" },
};

START_TEST(request_reaches_every_state)
{
    const pid_t pid = start_command("exec " HOLDERS "--exec " HOST "%s", hosts[_i].steps);
    WAIT_UNTIL(exists(hosts[_i].last_sign));
    /* A fork is known only from its first event. */
    WAIT_UNTIL(kill(pid, SIGUSR1) == 0 && exists("x.holders.csv") &&
               bytes_at("big") > 2 * (uint64_t)KEPT_BYTES);
    assert_holds("big", 2);
    kill(-pid, SIGKILL);
    finish_command(pid);
}
END_TEST

START_TEST(saved_holders_are_the_same_and_add_up)
{
    write_script("secrets = { ['=a\\27[2J,\"b'] = ('private'):rep(1e4) }");
    ck_assert_int_eq(run_command(HOLDERS "-o run.luatop s.lua").status, 0);
    const char *csv = read_file("x.holders.csv");
    assert_contains(csv, "\n\"secrets[\"\"=a\\");
    ck_assert(!strchr(csv, '\033') && !strstr(csv, "private"));
    ck_assert_str_eq(run_command("$LUATOP -r run.luatop -f holders -o -").out, csv);
    ck_assert_int_eq(run_command("$LUATOP -r run.luatop -r run.luatop -o x.holders.csv").status, 0);
    assert_holds("kept", 2);
    ck_assert_str_eq(run_command("$LUATOP -r run.luatop -f holders -n 1 -o - | cut -d, -f1").out,
                     "path\nkept\n");
}
END_TEST

START_TEST(sampling_and_luajit_are_refused)
{
    write_script("");
    assert_refused(run_command(HOLDERS "-m sample s.lua"), 125, "samples cannot see the heap");
    luas_use(LUA_JIT);
    assert_refused(run_command(HOLDERS "--lua \"$LUA\" s.lua"), 125, "LuaJIT");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, end_has_the_locals_of_the_main_chunk, 0,
                        ARRAY_LENGTH(endings) * LUA_VERSIONS);
    tcase_add_loop_test(tests, census_runs_no_finalizer_and_saves_no_path, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, last_chunk_counts, 0, ARRAY_LENGTH(invocations));
    tcase_add_test(tests, long_dialogue_is_walked_when_it_ends);
    tcase_add_loop_test(tests, paused_script_is_walked_at_its_end, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, signal_that_ends_the_script_leaves_its_holders, 0,
                        ARRAY_LENGTH(ending_signals) * LUA_VERSIONS);
    tcase_add_loop_test(tests, request_reaches_a_loop_without_calls, 0,
                        ARRAY_LENGTH(busy_loops) * LUA_VERSIONS);
    tcase_add_test(tests, deadline_walks_before_it_pauses);
    tcase_add_loop_test(tests, closed_states_of_a_host_count_until_another_begins, 0, LUA_VERSIONS);
    tcase_add_test(tests, states_that_are_never_closed_are_walked_at_exit);
    tcase_add_loop_test(tests, request_reaches_every_state, 0, ARRAY_LENGTH(hosts));
    tcase_add_test(tests, saved_holders_are_the_same_and_add_up);
    tcase_add_test(tests, sampling_and_luajit_are_refused);
}
