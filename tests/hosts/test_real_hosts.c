/*
 * Finds a planted hot function in haproxy, nmap, Redis and Valkey, through --exec and through
 * --pid. The servers listen only on a Unix socket in the test's directory, and nmap is given no
 * target.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"

/* `hot` has three times the work of `cold`, and neither makes a call. work(1000) is 12,001. */
#define WORK                                                                                 \
    "local function hot(n) local x = 0 for i = 1, 3 * n do x = x + i % 7 end return x end\n" \
    "local function cold(n) local x = 0 for i = 1, n do x = x + i % 7 end return x end\n"    \
    "local function work(n) return hot(n) + cold(n) end\n"

#define HAPROXY READERS "/server/haproxy"
#define NMAP "nmap -n --script ./work.nse"

static uint64_t calls(const struct snapshot *profile, const char *name)
{
    return row(profile, name)->metrics[METRIC_CALLS];
}

/* Waits for enough samples from a luatop that writes p.luatop. */
static void assert_hot_is_found(pid_t luatop)
{
    await_stack(luatop, "*;work;hot");
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 &&
               count_samples(read_profile("p.luatop"), "*;work;*") >= 400);
    const struct snapshot *profile = read_profile("p.luatop");
    const double hot = (double)count_samples(profile, "*;work;hot");
    ck_assert_double_eq_tol(hot / (hot + (double)count_samples(profile, "*;work;cold")), 0.75,
                            0.13);
}

static pid_t attach_to(pid_t host)
{
    return start_command("exec $LUATOP -b -o p.luatop -p %d", host);
}

/* `client.lua COUNT REQUEST...` sends the requests in turn, and prints each reply's last line. */
static void write_client(void)
{
    test_needs("lua-socket", "$LUA -l socket.unix -e ''");
    write_file("client.lua", "for _ = 1, tonumber(arg[1]) do for i = 2, #arg do\n"
                             "  local server = require 'socket.unix'()\n"
                             "  assert(server:connect 'socket')\n"
                             "  server:send(arg[i] .. '\\r\\n\\r\\n')\n"
                             "  local line = server:receive()\n"
                             "  if line and line:find '^HTTP' then\n"
                             "    line = server:receive '*a':match '[^\\n]*$'\n"
                             "  end\n"
                             "  print(line) server:close()\n"
                             "end end");
}

static void await_server(void)
{
    WAIT_UNTIL(run_command("$LUA -e \"assert(require 'socket.unix'():connect 'socket')\"").status ==
               0);
}

#define GET(path) " 'GET " path " HTTP/1.0'"

/*
 * Only the action has a short time limit, so that a busy machine cannot trip the services'. `hog`
 * runs under pcall, because haproxy may abort when a service ends for lack of memory.
 */
static void configure_haproxy(const char *load)
{
    write_client();
    write_file("work.lua",
               WORK "core.register_service('work', 'http', function(applet)\n"
                    "  local body = tostring(work(tonumber(applet.path:match '%d+' or 0)))\n"
                    "  core.yield()\n"
                    "  applet:set_status(200) applet:start_response() applet:send(body)\n"
                    "end)\n"
                    "local function spin() while true do end end\n"
                    "core.register_action('spin', { 'http-req' }, function() spin() end)\n"
                    "local function hog(t) for i = 1, 1e5 do t[i] = ('x'):rep(1000) end end\n"
                    "core.register_service('hog', 'http', function(applet)\n"
                    "  local _, message = pcall(hog, {})\n"
                    "  collectgarbage()\n"
                    "  applet:start_response() applet:send(message)\n"
                    "end)\n");
    write_file("haproxy.cfg", text_of("global\n"
                                      "  nbthread 3\n"
                                      "  maxconn 20\n"
                                      "  tune.lua.session-timeout 100ms\n"
                                      "  tune.lua.service-timeout 100s\n"
                                      "  tune.lua.forced-yield 1000\n"
                                      "  tune.lua.maxmem 8\n"
                                      "  %s ./work.lua\n"
                                      "frontend lua\n"
                                      "  mode http\n"
                                      "  timeout client 100s\n"
                                      "  bind unix@socket\n"
                                      "  http-request lua.spin if { path /spin }\n"
                                      "  http-request use-service lua.hog if { path /hog }\n"
                                      "  http-request use-service lua.work\n",
                                      load));
    test_needs("haproxy (.ci/readers)", HAPROXY " -c -f haproxy.cfg");
}

static const struct {
    const char *load, *haproxy, *luatop;
} haproxy_runs[] = {
    { "lua-load", "", "" },
    { "lua-load-per-thread", "-W", "" },
    { "lua-load", "-W", "--mode lines" },
    { "lua-load-per-thread", "", "--mode opcodes" },
    { "lua-load", "", "--memory" },
};

/* haproxy's count hook yields from within `hot` and ends `spin`; its allocator ends `hog`. */
START_TEST(haproxy_is_counted_and_keeps_its_limits)
{
    skip_unless(!THREAD_SANITIZED, "its host cannot load ThreadSanitizer");
    configure_haproxy(haproxy_runs[_i].load);
    const pid_t luatop =
        start_command("exec " PROFILED " %s --exec sh -c 'echo $$ >pid; exec \"$@\"' - " HAPROXY
                      " %s -db -f haproxy.cfg",
                      haproxy_runs[_i].luatop, haproxy_runs[_i].haproxy);
    await_server();
    ck_assert_str_eq(
        output_of("for _ in 1 2 3; do $LUA client.lua 10" GET("/1000") " & done |"
                                                                       " uniq -c | tr -s ' '"),
        " 30 12001\n");
    ck_assert_str_eq(output_of("$LUA client.lua 1" GET("/spin")), "0\n");
    ck_assert_str_eq(output_of("$LUA client.lua 1" GET("/hog")), "not enough memory\n");
    kill((pid_t)strtol(read_file("pid"), NULL, 10), SIGUSR1);

    const struct outcome outcome = finish_command(luatop);
    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.err, "execution timeout");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_eq(calls(profile, "hot"), 31);
    ck_assert_uint_eq(calls(profile, "core.yield"), 31);
    ck_assert_uint_eq(calls(profile, "AppletHTTP:set_status"), 31);
    ck_assert_uint_eq(calls(profile, "spin"), 1);
    ck_assert_uint_eq(calls(profile, "hog"), 1);
    ck_assert_uint_lt(calls(profile, "string.rep"), 8 * 1024 * 1024 / 1000);
    if (strcmp(haproxy_runs[_i].luatop, "--memory") == 0)
        ck_assert_uint_gt(row(profile, "string.rep")->metrics[METRIC_ALLOC], 6000000);
}
END_TEST

START_TEST(haproxy_is_sampled_through_its_master)
{
    configure_haproxy(_i ? "lua-load-per-thread" : "lua-load");
    const pid_t master = start_command("exec " HAPROXY " -W -db -f haproxy.cfg");
    await_server();
    start_command("exec $LUA client.lua 1e9" GET("/100000") " >/dev/null");
    assert_hot_is_found(attach_to(master));
}
END_TEST

/* A script with a prerule runs once, before there are any targets. */
static void write_nmap_script(const char *rounds)
{
    test_needs("nmap (.ci/readers)", "command -v nmap");
    write_file("work.nse", text_of("%slocal nmap, stdnse = require 'nmap', require 'stdnse'\n"
                                   "categories = {}\n"
                                   "function prerule() return true end\n"
                                   "function action()\n"
                                   "  io.open('started', 'w'):close()\n"
                                   "  for _ = 1, %s do\n"
                                   "    work(100000) nmap.new_socket() stdnse.sleep(0)\n"
                                   "  end\n"
                                   "  return work(1000)\n"
                                   "end",
                                   WORK, rounds));
}

START_TEST(nmap_is_counted)
{
    skip_unless(!THREAD_SANITIZED, "its host cannot load ThreadSanitizer");
    write_nmap_script("20");
    const struct outcome outcome = run_command(PROFILED " --exec " NMAP);
    ck_assert_int_eq(outcome.status, 0);
    assert_contains(outcome.out, "work: 12001\n");
    const struct snapshot *profile = saved_profile();
    ck_assert_uint_eq(profile->notices, 0);
    ck_assert_uint_eq(calls(profile, "hot"), 21);
    ck_assert_uint_eq(calls(profile, "nmap.new_socket"), 20);
}
END_TEST

START_TEST(nmap_is_sampled)
{
    write_nmap_script("1e9");
    const pid_t nmap = start_command("exec " NMAP);
    WAIT_UNTIL(exists("started"));
    assert_hot_is_found(attach_to(nmap));
}
END_TEST

/* Both have Lua 5.1 built in, with a field added to its tables. */
static void assert_store_is_sampled(const char *server, bool by_pid)
{
    write_client();
    const pid_t started = start_command("exec %s %s --port 0 --unixsocket socket --save ''",
                                        by_pid ? "" : "$LUATOP -b -o p.luatop --exec", server);
    await_server();
    write_file("script",
               WORK "for _ = 1, 1000 do redis.call('incr', 'n') end return (work(50000))");
    const char *request = "\"EVAL \\\"$(tr '\\n' ' ' <script)\\\" 0\"";
    ck_assert_str_eq(output_of("$LUA client.lua 1 %s", request), ":600001\n");
    const pid_t client = start_command("exec $LUA client.lua 1e9 %s >/dev/null", request);
    const pid_t luatop = by_pid ? attach_to(started) : started;
    assert_hot_is_found(luatop);
    await_stack(luatop, "<main>;redis.call");
    kill(client, SIGKILL);
    output_of("$LUA client.lua 1 SHUTDOWN");
    ck_assert_int_eq(finish_command(luatop).status, 0);
}

START_TEST(redis_is_sampled)
{
    test_needs("redis (.ci/readers)", READERS "/server/redis-server --version");
    assert_store_is_sampled(READERS "/server/redis-server", _i);
}
END_TEST

START_TEST(valkey_is_sampled)
{
    skip_unless(run_command(READERS "/valkey/bin/valkey-server --version").status == 0,
                "needs Valkey, which .ci/readers installs with micromamba");
    assert_store_is_sampled(READERS "/valkey/bin/valkey-server", _i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, haproxy_is_counted_and_keeps_its_limits, 0,
                        ARRAY_LENGTH(haproxy_runs));
    tcase_add_loop_test(tests, haproxy_is_sampled_through_its_master, 0, 2);
    tcase_add_test(tests, nmap_is_counted);
    tcase_add_test(tests, nmap_is_sampled);
    tcase_add_loop_test(tests, redis_is_sampled, 0, 2);
    tcase_add_loop_test(tests, valkey_is_sampled, 0, 2);
}
