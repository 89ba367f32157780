/* Threads, workers and daemons: their exact counts, and when their run ends. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/hosts.h"
#include "support/lighttpd.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"
#include "support/tmux.h"

#define DAEMON "'" BUILD_DIR "/tests/hosts/daemon'"
#define WAITING "the command has ended; waiting for its workers"

/* Lua that waits up to a minute for the file "go". */
#define AWAIT_GO \
    "for _ = 1, 6000 do if io.open 'go' then break end require 'probe'.sleep(0.01) end\n"

static uint64_t calls(const char *name)
{
    return row(saved_profile(), name)->metrics[METRIC_CALLS];
}

static pid_t pid_in(const char *path)
{
    WAIT_UNTIL(exists(path) && *read_file(path));
    return (pid_t)strtol(read_file(path), NULL, 10);
}

/* Its command must have stderr in the file "err". */
static void await_waiting(void)
{
    WAIT_UNTIL(exists("err") && strstr(read_file("err"), WAITING));
}

/* luv strips the code of a thread, so only a global function has a name there. */
START_TEST(luv_threads_are_counted_and_have_the_module)
{
    static const char *const ways[] = { "", "--mode lines --memory", "--exec $LUA" };
    test_needs("lua-luv", "$LUA -l luv -e ''");
    write_file("s.lua", "local uv, threads = require 'luv', {}\n"
                        "for i = 1, 3 do threads[i] = uv.new_thread(function()\n"
                        "  local luatop = require 'luatop'\n"
                        "  function work() end\n"
                        "  do local _ <close> = luatop.zone 'batch'\n"
                        "    for _ = 1, 1000 do work() end\n"
                        "  end\n"
                        "  luatop.stop() for _ = 1, 50 do work() end luatop.start()\n"
                        "  work()\n"
                        "  local top = luatop.rows { sort = 'calls' }[1]\n"
                        "  assert(top.calls >= 1001 and not os.getenv 'LUA_INIT_5_4')\n"
                        "end) end\n"
                        "for _, thread in ipairs(threads) do thread:join() end");
    const struct outcome outcome = run_command(PROFILED " %s s.lua", ways[_i]);
    ck_assert_str_eq(outcome.err, "");
    ck_assert_uint_eq(calls("work"), 3003);
    ck_assert_uint_eq(calls("batch"), 3);
}
END_TEST

START_TEST(a_forked_worker_has_the_module)
{
    write_file("s.lua", "local probe, luatop = require 'probe', require 'luatop'\n"
                        "local function work() end\n"
                        "for _ = 1, 2 do if probe.fork() == 0 then\n"
                        "  do local _ <close> = luatop.zone 'batch'\n"
                        "    for _ = 1, 1000 do work() end\n"
                        "  end\n"
                        "  luatop.stop() for _ = 1, 50 do work() end luatop.start()\n"
                        "  work()\n"
                        "  print(luatop.rows { sort = 'calls' }[1].calls >= 1001)\n"
                        "  os.exit()\n"
                        "end end\n");
    ck_assert_str_eq(run_command(PROFILED " s.lua").out, "true\ntrue\n");
    ck_assert_uint_eq(calls("work"), 2002);
    ck_assert_uint_eq(calls("batch"), 2);
}
END_TEST

START_TEST(busted_under_make_counts_every_job)
{
    test_needs("lua-busted", "command -v busted");
    write_file("Makefile", "all: 3 5 7\n3 5 7:\n\t@N=$@ $$LUA `command -v busted` a_spec.lua\n");
    write_file("a_spec.lua", "local function double(x) return 2 * x end\n"
                             "for i = 1, tonumber(os.getenv 'N') do\n"
                             "  it('doubles', function() assert.equal(i + i, double(i)) end)\n"
                             "end\n");
    output_of("MAKEFLAGS= " PROFILED " --exec make -j3");
    ck_assert_uint_eq(calls("double"), 15);
    ck_assert_uint_eq(saved_profile()->notices, 0);
}
END_TEST

/* In the foreground, and as a daemon. It ends by itself once it has been idle for a minute. */
START_TEST(lighttpd_counts_both_scripts_in_both_workers)
{
    skip_unless(!THREAD_SANITIZED, "its host cannot load ThreadSanitizer");
    write_file("cheap.lua", "local function cheap() end cheap() return 200");
    write_file("dear.lua", "local function dear() end dear() dear() dear() return 200");
    const int port = configure_lighttpd();
    output_of("echo 'server.pid-file = var.CWD + \"/pid\"' >>lighttpd.conf");
    write_file("client.lua",
               text_of("local socket = require 'socket'\n"
                       "for _ = 1, 20 do for _, path in ipairs { 'cheap', 'dear' } do\n"
                       "  local server = assert(socket.connect('127.0.0.1', %d))\n"
                       "  server:send('GET /' .. path .. ' HTTP/1.0\\r\\n\\r\\n')\n"
                       "  assert(server:receive('*a'):find ' 200 ') server:close()\n"
                       "end end",
                       port));
    const pid_t luatop = start_command(
        "exec " PROFILED " --exec " LIGHTTPD " -i 60 %s -f lighttpd.conf 2>err", _i ? "" : "-D");
    const pid_t server = pid_in("pid");
    if (_i)
        await_waiting();
    WAIT_UNTIL(
        run_command("$LUA -e \"assert(require 'socket'.connect('127.0.0.1', %d))\"", port).status ==
        0);
    output_of("$LUA client.lua & $LUA client.lua && wait $!");
    kill(server, SIGTERM);
    ck_assert_int_eq(finish_command(luatop).status, 0);
    ck_assert_uint_eq(calls("cheap"), 40);
    ck_assert_uint_eq(calls("dear"), 120);
    ck_assert_uint_eq(saved_profile()->notices, 0);
}
END_TEST

/* Each of these commands exits with 3, and leaves a process that runs late.lua. */
static const char *const leavers[] = {
    "fork.lua",
    "--exec $LUA fork.lua",
    "--exec sh -c '$LUA late.lua & exit 3'",
    "--exec sh -c '(sh -c true; $LUA -e x=1; $LUA late.lua; true) & exit 3'",
    "--exec " DAEMON " $LUA late.lua",
    "--exec " DAEMON " " HOST " open 'dofile \"late.lua\"' close",
};

static void write_leavers(void)
{
    write_file("fork.lua", "if require 'probe'.fork() > 0 then os.exit(3) end dofile 'late.lua'");
    write_file("late.lua", "local function early() end early()\n" AWAIT_GO
                           "local function late() for _ = 1, 1e6 do end end\n"
                           "for _ = 1, 100 do late() end io.open('done', 'w'):close()");
}

START_TEST(the_run_lasts_until_the_last_worker_ends)
{
    const bool is_sampled = _i % 2;
    write_leavers();
    const pid_t luatop = start_command("exec " PROFILED " %s %s 2>err",
                                       is_sampled ? "--mode sample" : "", leavers[_i / 2]);
    await_waiting();
    write_file("go", "");
    ck_assert_int_eq(finish_command(luatop).status, 3);
    ck_assert(exists("done"));
    ck_assert_str_eq(read_file("err"),
                     text_of("luatop: " WAITING " (Ctrl-C or `kill %d` ends the run)\n", luatop));
    if (is_sampled)
        ck_assert_uint_gt(row(saved_profile(), "late")->metrics[METRIC_EXCL], 0);
    else
        ck_assert_uint_eq(calls("late"), 100);
}
END_TEST

START_TEST(a_signal_or_the_duration_ends_the_wait_and_workers_run_on)
{
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGKILL, 0 };
    write_leavers();
    const pid_t luatop =
        start_command("exec " PROFILED " %s fork.lua 2>err", signals[_i] ? "" : "--duration 2");
    if (signals[_i]) {
        await_waiting();
        kill(luatop, signals[_i]);
    }
    WAIT_UNTIL(process_state(luatop) == 'Z');
    write_file("go", "");
    WAIT_UNTIL(exists("done"));
    ck_assert_int_eq(finish_command(luatop).status, signals[_i] == SIGKILL ? 128 + SIGKILL : 3);
    if (signals[_i] != SIGKILL) {
        ck_assert_uint_eq(calls("early"), 1);
        ck_assert_ptr_null(find_row(saved_profile(), "late"));
    }
}
END_TEST

START_TEST(keys_end_the_wait_and_a_daemon_runs_on)
{
    static const char *const keys[] = { "q q", "C-c", "q d" };
    write_leavers();
    write_file("run.sh", "$LUATOP -o run.luatop --exec " DAEMON " $LUA late.lua; echo status $?\n");
    tmux_open(120, 30);
    tmux_enter("sh run.sh");
    tmux_expect(WAITING);
    tmux_expect("workers running");
    tmux_press("q");
    tmux_expect("Only workers are left");
    tmux_press("Escape");
    tmux_expect_no("Only workers are left");
    tmux_press(keys[_i]);
    if (_i == 2) {
        tmux_expect_no("Functions");
        tmux_press("C-c");
    }
    tmux_expect(_i == 1 ? "exited with status 3" : "status 3");
    write_file("go", "");
    WAIT_UNTIL(exists("done"));
}
END_TEST

static const char *const skipping[] = { LUA_PROGRAM " -E", "lua5.3 -E", "luajit -E" };

START_TEST(interpreter_that_skips_the_start_up_code_is_counted_and_named)
{
    if (_i > 0)
        test_needs(_i == 1 ? "lua5.3" : "luajit", text_of("%s -v", skipping[_i]));
    const struct outcome outcome = run_command(
        PROFILED " --exec sh -c '%s -e \"print(1)\"; $LUA -e \"print(2)\"; true'", skipping[_i]);
    ck_assert_int_eq(outcome.status, 0);
    ck_assert_str_eq(outcome.out, "1\n2\n");
    ck_assert_uint_eq(calls("print"), 1);
    ck_assert_uint_eq(saved_profile()->missed.count, 1);
    if (_i > 0 || !SANITIZED) /* a sanitized build runs Lua 5.4 through a wrapper */
        ck_assert_str_eq(saved_profile()->missed.names, text_of("%s -e print(1)", skipping[_i]));
}
END_TEST

/* What is left behind here is not Lua that the run covers. */
START_TEST(other_processes_do_not_hold_the_run_up)
{
    static const struct {
        const char *options, *left;
    } cases[] = {
        { "", "sleep 100" },
        { "", "$LUA late.lua" },
        { "--mode sample", "sleep 100" },
        { "--exec $LUA", "sleep 100" },
        { "--exec $LUA", "(sleep 100; true)" },
        { "--exec $LUA", "while :; do :; done" },
        { "--exec $LUA", DAEMON " true" },
        { "--mode sample --exec $LUA", "sleep 100" },
    };
    write_leavers();
    write_file("s.lua", text_of("local t = os.clock() + 0.05 repeat until os.clock() > t\n"
                                "os.execute [[%s & ]]",
                                cases[_i].left));
    const struct outcome outcome = run_command(PROFILED " %s s.lua; touch go", cases[_i].options);
    ck_assert_str_eq(outcome.err, "");
    ck_assert(exists("run.luatop"));
    if (strstr(cases[_i].left, DAEMON))
        WAIT_UNTIL(process_state(pid_in("pid")) == 'Z');
}
END_TEST

/* While the command runs, and while only a worker does. */
START_TEST(orphans_are_reaped)
{
    write_file("s.lua", "if ... == 'leave' and require 'probe'.fork() > 0 then os.exit() end\n"
                        "os.execute 'sh -c \"sleep 0.05; echo \\\\$$ >pid\" &'\n" AWAIT_GO);
    const pid_t luatop = start_command("exec " PROFILED " s.lua %s", _i ? "leave" : "stay");
    const char *folder = text_of("/proc/%d", (int)pid_in("pid"));
    WAIT_UNTIL(!exists(folder));
    write_file("go", "");
    ck_assert_int_eq(finish_command(luatop).status, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, luv_threads_are_counted_and_have_the_module, 0, 3);
    tcase_add_test(tests, a_forked_worker_has_the_module);
    tcase_add_test(tests, busted_under_make_counts_every_job);
    tcase_add_loop_test(tests, lighttpd_counts_both_scripts_in_both_workers, 0, 2);
    tcase_add_loop_test(tests, the_run_lasts_until_the_last_worker_ends, 0,
                        2 * ARRAY_LENGTH(leavers));
    tcase_add_loop_test(tests, a_signal_or_the_duration_ends_the_wait_and_workers_run_on, 0, 5);
    tcase_add_loop_test(tests, keys_end_the_wait_and_a_daemon_runs_on, 0, 3);
    tcase_add_loop_test(tests, interpreter_that_skips_the_start_up_code_is_counted_and_named, 0,
                        ARRAY_LENGTH(skipping));
    tcase_add_loop_test(tests, other_processes_do_not_hold_the_run_up, 0, 8);
    tcase_add_loop_test(tests, orphans_are_reaped, 0, 2);
}
