/* SIGINT in each kind of chunk that the stock interpreter runs. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/suite.h"

/* Run n catches interrupt n, waits to be let go, and calls `after` 22 times. */
static const char script[] =
    "RUN = (RUN or 0) + 1\n"
    "local function say(name) io.open(name .. RUN, 'w'):close() end\n"
    "local function after() end\n"
    "print(pcall(function() say 'ready' while true do end end))\n"
    "say 'caught'\n"
    "repeat require 'probe'.sleep(0.001) until os.rename('go' .. RUN, 'gone')\n"
    "if RESTART then require 'luatop'.start() end\n"
    "for _ = 1, 22 do after() end\n";

#define EXEC PROFILED " --exec $LUA "
#define STOP "'RESTART = true require \"luatop\".stop()'"

static const struct {
    const char *command;
    int runs, calls;
} launches[] = {
    { EXEC "-e x=1 s.lua", 1, 22 },
    { EXEC "-l string -l s ./s.lua", 2, 44 },
    { EXEC "-i <lines", 2, 44 },
    { "env LUA_INIT=@s.lua " EXEC "s.lua", 2, 22 },
    { EXEC "-e " STOP " s.lua", 1, 22 },
    { PROFILED " --paused --exec $LUA -e RESTART=true -l s ./s.lua", 2, 44 },
    { PROFILED " --paused --exec $LUA -i <lines", 2, 0 },
};

static pid_t launch(const char *command)
{
    write_file("s.lua", script);
    write_file("lines", "dofile 's.lua'\ndofile 's.lua'\n");
    return start_command("exec %s", command);
}

static void interrupt(pid_t addressee, int run)
{
    WAIT_UNTIL(exists(text_of("ready%d", run)));
    kill(addressee, SIGINT);
    WAIT_UNTIL(exists(text_of("caught%d", run)));
}

/* luatop takes signals in order, so once it has answered this one it has sent no other. */
static void await_luatop(pid_t luatop)
{
    remove("run.luatop");
    kill(luatop, SIGUSR1);
    WAIT_UNTIL(exists("run.luatop"));
}

START_TEST(each_chunk_is_interrupted_once_and_keeps_the_hook)
{
    const bool to_group = _i % 2;
    const pid_t luatop = launch(launches[_i / 2].command);
    for (int run = 1; run <= launches[_i / 2].runs; run++) {
        interrupt(to_group ? -luatop : luatop, run);
        await_luatop(luatop);
        write_file(text_of("go%d", run), "");
    }
    assert_contains(quiet_output(finish_command(luatop)), "interrupted!\n");
    const struct function *after = find_row(saved_profile(), "after");
    ck_assert_uint_eq(after ? after->metrics[METRIC_CALLS] : 0, launches[_i / 2].calls);
    ck_assert_uint_eq(saved_profile()->notices, 0);
}
END_TEST

START_TEST(second_interrupt_of_a_chunk_kills)
{
    const pid_t luatop = launch(EXEC "-e x=1 s.lua");
    interrupt(-luatop, 1);
    await_luatop(luatop);
    kill(_i ? -luatop : luatop, SIGINT);
    ck_assert_int_eq(finish_command(luatop).status, 128 + SIGINT);
}
END_TEST

/* After --duration, SIGUSR1 gets no answer. A second SIGINT would come before the SIGTERM. */
START_TEST(chunk_after_the_duration_is_interrupted_once)
{
    write_file("wait.lua", "repeat until os.rename('run.luatop', 'early')");
    const pid_t luatop = launch(PROFILED " --duration 0.05 --exec $LUA -l wait s.lua");
    interrupt(_i ? -luatop : luatop, 1);
    kill(luatop, SIGTERM);
    ck_assert_int_eq(finish_command(luatop).status, 128 + SIGTERM);
}
END_TEST

#define START "require \"luatop\".start() "
#define WRITE "assert(require \"luatop\".write \"run.luatop\")"

static const char *const module_launches[] = {
    "-e '" START "dofile \"s.lua\" " WRITE "'",
    "-e '" START "' -l s -e '" WRITE "'",
    "-l starter -e 'dofile \"s.lua\"' -e '" WRITE "'",
};

START_TEST(module_on_its_own_keeps_the_hook)
{
    write_file("starter.lua", START);
    const pid_t lua = launch(text_of("env LUA_CPATH_5_4='%s/?.so;'\"$LUA_CPATH_5_4\" $LUA %s",
                                     BUILD_DIR, module_launches[_i]));
    interrupt(lua, 1);
    write_file("go1", "");
    assert_contains(quiet_output(finish_command(lua)), "interrupted!\n");
    ck_assert_uint_eq(row(saved_profile(), "after")->metrics[METRIC_CALLS], 22);
    ck_assert_uint_eq(saved_profile()->notices, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, chunk_after_the_duration_is_interrupted_once, 0, 2);
    tcase_add_loop_test(tests, each_chunk_is_interrupted_once_and_keeps_the_hook, 0,
                        2 * ARRAY_LENGTH(launches));
    tcase_add_loop_test(tests, second_interrupt_of_a_chunk_kills, 0, 2);
    tcase_add_loop_test(tests, module_on_its_own_keeps_the_hook, 0, ARRAY_LENGTH(module_launches));
}
