/* The view of states and narrowing, from real runs on a real terminal. */
#include <string.h>

#include "base/array.h"
#include "support/hosts.h"
#include "support/suite.h"
#include "support/watched.h"

#define POOL "'" BUILD_DIR "/tests/hosts/pool'"

static const char *const modes[] = { "sample", "calls" };

/* It runs until there is a file "go". */
static const char two_jobs[] = "local function first() spin() end\n"
                               "local function second() spin() end\n"
                               "local worker = ...;\n"
                               "(worker == 1 and first or second)()\n"
                               "return (io.open('go') or os.clock() > 120) and 'stop'";

static void watch_pool(const char *mode, const char *script, const char *numbers)
{
    write_file("job.lua", text_of("local function spin() for _ = 1, 2e5 do end end\n%s", script));
    watch("", text_of("$LUATOP -d 0.05 -m %s --exec " POOL " %s job.lua", mode, numbers));
}

static void finish(void)
{
    write_file("go", "");
    tmux_expect("exited with status 0");
}

START_TEST(workers_are_listed_narrowed_and_saved)
{
    watch_pool(modes[_i], two_jobs, "2 1");
    tmux_expect(" 2 processes, 2 states ");
    tmux_expect(" first ");
    tmux_expect(" second ");
    tmux_press("7 n");
    tmux_expect("PID▲COMMAND.*\n( *[0-9]+ .*job.lua +5\\.4\\.[0-9] .*%.*\n){2}");
    tmux_press("/ s e c o n d Enter");
    tmux_expect("COMMAND.*\n.*job.lua.*%.*\n *\n");
    tmux_press("p Home Enter");
    tmux_expect("Only process [0-9]+ ");
    tmux_press("Escape");
    tmux_expect("Esc Widen");
    tmux_press("W part.csv Enter");
    tmux_expect("wrote part.csv");
    tmux_press("W all.luatop Enter");
    tmux_expect("wrote all.luatop");
    assert_contains(read_file("part.csv"), "second");
    ck_assert(!strstr(read_file("part.csv"), "first"));
    tmux_press("Escape p");
    tmux_expect_no("Only process");
    finish();
    tmux_press("q");
    expect_status(0);

    tmux_enter("$LUATOP -r all.luatop");
    tmux_expect("2 processes, 2 states .*saved");
    tmux_press("7 Enter");
    const char *text = tmux_expect("Only process(.*\n)*.*Esc Widen");
    ck_assert(!strstr(text, " first ") != !strstr(text, " second "));
}
END_TEST

START_TEST(state_per_request_does_not_flood_the_view)
{
    watch_pool("calls", "spin() return (io.open('go') or os.clock() > 120) and 'stop' or 'renew'",
               "1 2");
    tmux_press("7");
    tmux_expect("▸ [0-9,]{3,} finished ");
    finish();
    tmux_expect("▾ .*\n.* [0-9,]+ others .*finished.*\n.* state [0-9]+ .*finished");
}
END_TEST

static const char *const threaded[] = {
    "-m sample s.lua",
    "-m calls --exec " HOST " open x=1 threads 2 open 'dofile \"worker.lua\"'",
};

START_TEST(threads_are_beneath_their_process)
{
    test_needs("lua-luv", "$LUA -e 'require \"luv\"'");
    write_file("worker.lua", "local function worker() for _ = 1, 2e5 do end end\n"
                             "while not io.open('go') and os.clock() < 120 do worker() end");
    watch("local threads, uv = {}, require 'luv'\n"
          "for i = 1, 2 do threads[i] = uv.new_thread(function() dofile('worker.lua') end) end\n"
          "for _, thread in ipairs(threads) do thread:join() end",
          text_of("$LUATOP -d 0.05 %s", threaded[_i]));
    tmux_expect("^ Now thread [0-9]+ state [23] .*worker");
    tmux_press("7 C");
    tmux_expect("▾ .*\n(.* thread [0-9]+ .*running.*\n){2}.* thread [0-9]+ .*(waiting|idle)");
    tmux_press("Down Enter");
    tmux_expect("Only thread [0-9]+ of process (.*\n)*.*FUNCTION.*\n.* worker ");
    finish();
    tmux_expect("Only thread [0-9]+ of process (.*\n)*.*FUNCTION.*\n.* worker ");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, workers_are_listed_narrowed_and_saved, 0, ARRAY_LENGTH(modes));
    tcase_add_test(tests, state_per_request_does_not_flood_the_view);
    tcase_add_loop_test(tests, threads_are_beneath_their_process, 0, ARRAY_LENGTH(threaded));
}
