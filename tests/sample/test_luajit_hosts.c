/*
 * Finds a planted hot function in Neovim and in nginx, through --exec and through --pid. nginx
 * listens only on a Unix socket in the test's directory.
 */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/luas.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sampled.h"
#include "support/suite.h"

#define NGINX_FILES READERS "/nginx/usr"
#define NGINX \
    "env LD_LIBRARY_PATH=\"$(echo " NGINX_FILES "/lib/*-linux-gnu)\" " NGINX_FILES "/sbin/nginx"

static void write_work(void)
{
    luas_use(LUA_JIT);
    write_file(
        "work.lua",
        "local function hot(n) local x = 0 for i = 1, 3 * n do x = x + i % 7 end return x end\n"
        "local function cold(n) local x = 0 for i = 1, n do x = x + i % 7 end return x end\n"
        "local function work(n) return hot(n) + cold(n) end\n"
        "return work");
}

/* Returns the profile of a luatop that writes p.luatop, once it has enough samples. */
static const struct snapshot *assert_hot_is_found(pid_t luatop)
{
    await_stack(luatop, "*;work;hot");
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 &&
               count_samples(read_profile("p.luatop"), "*;work;*") >= 600);
    const struct snapshot *profile = read_profile("p.luatop");
    const double hot = (double)count_samples(profile, "*;work;hot");
    ck_assert_double_eq_tol(hot / (hot + (double)count_samples(profile, "*;work;cold")), 0.75,
                            0.13);
    ck_assert_double_gt(seconds_in(profile, "hot", METRIC_COMPILED),
                        0.9 * seconds_in(profile, "hot", METRIC_EXCL));
    return profile;
}

/* Starts the command, and a luatop that either starts it or attaches to it. */
static pid_t start_profiled(const char *command, bool by_pid)
{
    skip_unless(by_pid || !THREAD_SANITIZED, "its host cannot load ThreadSanitizer");
    const pid_t started =
        start_command("exec %s %s", by_pid ? "" : "$LUATOP -b -o p.luatop --exec", command);
    WAIT_UNTIL(exists("started"));
    return by_pid ? start_command("exec $LUATOP -b -o p.luatop -p %d", started) : started;
}

START_TEST(neovim_is_sampled)
{
    write_work();
    test_needs("neovim (.ci/readers)", "nvim --version | grep -q LuaJIT");
    write_file("plugin.lua",
               "local work = dofile 'work.lua'\n"
               "local function tick() result = work(200000) vim.defer_fn(tick, 1) end\n"
               "tick() io.open('started', 'w'):close()");
    const struct snapshot *profile =
        assert_hot_is_found(start_profiled("env HOME=\"$SCRATCH\" XDG_CACHE_HOME= nvim --headless "
                                           "-n -u NONE -i NONE -c 'luafile plugin.lua'",
                                           _i));
    ck_assert_uint_gt(count_samples(profile, "*tick;work;hot"), 0);
}
END_TEST

START_TEST(nginx_workers_are_sampled_through_their_master)
{
    write_work();
    test_needs("nginx (.ci/readers)", NGINX " -v 2>/dev/null");
    test_needs("lua-socket", "lua5.4 -l socket.unix -e ''");
    const char *files = output_of("printf %%s " NGINX_FILES);
    /* Each worker also has a timer, since one of them may take every request. */
    write_file(
        "nginx.conf",
        text_of(
            "load_module '%s/lib/nginx/modules/ndk_http_module.so';\n"
            "load_module '%s/lib/nginx/modules/ngx_http_lua_module.so';\n"
            "daemon off; worker_processes 2; pid nginx.pid; %s events {}\n"
            "http {\n"
            "  access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;\n"
            "  uwsgi_temp_path t; scgi_temp_path t;\n"
            "  lua_package_path '%s/share/lua/5.1/?.lua;;';\n"
            "  init_worker_by_lua_block {\n"
            "    local work = require 'work'\n"
            "    ngx.timer.every(0.02, function() work(200000) end)\n"
            "    io.open('started', 'w'):close()\n"
            "  }\n"
            "  server { listen unix:socket; location / { content_by_lua_block {\n"
            "    ngx.sleep(0.001) ngx.say((require 'work'(200000)))\n"
            "  } } }\n"
            "}\n",
            files, files, geteuid() == 0 ? "user root;" : "", files));
    const pid_t luatop = start_profiled(NGINX " -p \"$SCRATCH\" -c nginx.conf -e stderr", _i);
    write_file("client.lua",
               "while true do\n"
               "  local server = require 'socket.unix'()\n"
               "  assert(server:connect 'socket') server:send 'GET / HTTP/1.0\\r\\n\\r\\n'\n"
               "  assert(server:receive '*a':find '\\n2399994\\n') server:close()\n"
               "end");
    const pid_t client = start_command("exec lua5.4 client.lua");
    await_stack(luatop, "<main>;work;hot");
    assert_hot_is_found(luatop);
    WAIT_UNTIL(kill(luatop, SIGUSR1) == 0 && count_states(read_profile("p.luatop")) >= 2);
    ck_assert_int_ne(process_state(client), 'Z');
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, neovim_is_sampled, 0, 2);
    tcase_add_loop_test(tests, nginx_workers_are_sampled_through_their_master, 0, 2);
}
