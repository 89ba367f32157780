/* Sampling real programs that run Lua in workers and threads. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/lighttpd.h"
#include "support/sampled.h"
#include "support/suite.h"

#define BUSY                                                                              \
    "local function busy(s) local t = os.clock() + s repeat for _ = 1, 1e4 do end until " \
    "os.clock() > t end\n"

static size_t count_processes(const struct snapshot *snapshot)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->track_count; i++) {
        size_t first = 0;
        while (snapshot->tracks[first].pid != snapshot->tracks[i].pid)
            first++;
        count += first == i;
    }
    return count;
}

/* The master makes the states before it forks, and a sample may find it opening their libraries. */
static size_t count_workers_states(const struct snapshot *snapshot)
{
    const pid_t master = (pid_t)number_in(read_file("pid"), 0);
    size_t count = 0;
    for (size_t i = 0; i < snapshot->track_count; i++)
        count += snapshot->tracks[i].state && snapshot->tracks[i].pid != master;
    return count;
}

static void write_scripts(int port)
{
    write_file("cheap.lua", BUSY "local function cheap() busy(0.002) end\ncheap() return 200");
    write_file("dear.lua", BUSY "local function dear() busy(0.006) end\ndear() return 200");
    write_file("client.lua",
               text_of("local socket = require 'socket'\n"
                       "repeat for _, path in ipairs { 'cheap', 'dear' } do\n"
                       "  local server = socket.connect('127.0.0.1', %d)\n"
                       "  if not server then socket.sleep(0.01) break end\n"
                       "  server:send('GET /' .. path .. ' HTTP/1.0\\r\\n\\r\\n')\n"
                       "  if server:receive('*a') then io.open('served', 'w'):close() end\n"
                       "  server:close()\n"
                       "end until false",
                       port));
}

static pid_t start_lighttpd(const char *launcher)
{
    write_scripts(configure_lighttpd());
    output_of("echo 'server.pid-file = var.CWD + \"/pid\"' >>lighttpd.conf");
    return start_command("exec %s " LIGHTTPD " -D -f lighttpd.conf", launcher);
}

/* First started by luatop, then attached to by the master's id. */
START_TEST(lighttpd_shows_both_scripts_in_both_workers)
{
    const pid_t server = start_lighttpd(_i ? "" : "$LUATOP -b -m sample -o p.luatop -x");
    for (int client = 0; client < 3; client++)
        start_command("exec $LUA client.lua");
    WAIT_UNTIL(exists("served"));
    const pid_t luatop = _i ? start_command("exec $LUATOP -b -o p.luatop -p %d", server) : server;
    await_stack(luatop, "<main>;cheap;busy*");
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && count_workers_states(read_profile("p.luatop")) >= 4 &&
               count_samples(read_profile("p.luatop"), "*busy*") >= 600);
    const struct snapshot *snapshot = read_profile("p.luatop");
    ck_assert_msg(count_workers_states(snapshot) == 4, "%s", describe_tracks(snapshot));
    ck_assert_uint_eq(rows_named(snapshot, "dear"), 1);
    const double dear = seconds_in(snapshot, "dear", METRIC_INCL);
    ck_assert_double_eq_tol(dear / (dear + seconds_in(snapshot, "cheap", METRIC_INCL)), 0.75, 0.13);
}
END_TEST

START_TEST(idle_lighttpd_lists_its_workers)
{
    const pid_t server = start_lighttpd("");
    const pid_t client = start_command("exec $LUA client.lua");
    WAIT_UNTIL(exists("served"));
    kill(client, SIGKILL);
    struct sampler *sampler = start_sampling(server);
    const struct snapshot *snapshot;
    WAIT_UNTIL((snapshot = await_samples(sampler, "*", 0))->track_count > 0 &&
               snapshot->tracks[0].activity == TRACK_IDLE);
    ck_assert_int_ne(snapshot->tracks[0].pid, server);
    assert_contains(snapshot->tracks[0].command, "lighttpd -m");
}
END_TEST

START_TEST(busted_under_make_shows_every_job)
{
    test_needs("lua-busted", "command -v busted");
    write_file("Makefile",
               "all: short long\nshort long:\n\t@$$LUA `command -v busted` $@_spec.lua\n");
    write_file("short_spec.lua", BUSY "local function short() busy(0.3) end\nit('a', short)");
    write_file("long_spec.lua", BUSY "local function long() busy(0.9) end\nit('b', long)");
    const struct outcome outcome =
        run_command("MAKEFLAGS= $LUATOP -b -m sample -o p.luatop -x make -j2");
    ck_assert_msg(outcome.status == 0, "%s%s", outcome.out, outcome.err);
    const struct snapshot *snapshot = read_profile("p.luatop");
    ck_assert_uint_eq(count_states(snapshot), 2);
    ck_assert_uint_ge(count_processes(snapshot), 2);
    ck_assert_double_eq_tol(seconds_in(snapshot, "short", METRIC_INCL), 0.3, 0.1);
    ck_assert_double_eq_tol(seconds_in(snapshot, "long", METRIC_INCL), 0.9, 0.1);
    ck_assert_double_le(seconds_in(snapshot, "(host)", METRIC_EXCL), 0.2);
}
END_TEST

/* luv strips the code of a thread, so only a global function has a name there. */
START_TEST(luv_threads_are_states_of_their_own)
{
    test_needs("lua-luv", "$LUA -l luv -e ''");
    write_file("s.lua", "local uv, threads = require 'luv', {}\n"
                        "for i = 1, 3 do threads[i] = uv.new_thread(function()\n"
                        "  function worker() for _ = 1, 5e7 do end end\n"
                        "  worker()\n"
                        "end) end\n"
                        "for _, thread in ipairs(threads) do thread:join() end");
    ck_assert_int_eq(run_command("$LUATOP -b -m sample -o p.luatop s.lua").status, 0);
    const struct snapshot *snapshot = read_profile("p.luatop");
    ck_assert_msg(count_states(snapshot) == 4, "%s", describe_tracks(snapshot));
    ck_assert_uint_eq(count_processes(snapshot), 1);
    ck_assert_uint_eq(rows_named(snapshot, "worker"), 1);
    ck_assert_double_ge(seconds_in(snapshot, "worker", METRIC_EXCL),
                        0.7 * (double)snapshot->cpu_ns / 1e9);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lighttpd_shows_both_scripts_in_both_workers, 0, 2);
    tcase_add_test(tests, idle_lighttpd_lists_its_workers);
    tcase_add_test(tests, busted_under_make_shows_every_job);
    tcase_add_test(tests, luv_threads_are_states_of_their_own);
}
