/*
 * module - what the module and --exec cost.
 *
 * First the overhead benchmark's table: the module while it collects (target 2.0) and once it is
 * stopped (target 1), and a C program under --exec beside the same program alone. Then each call.
 */
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

#define LOAD "local luatop = package.loadlib([[" BUILD_DIR "/luatop.so]], [[luaopen_luatop]])() "
#define WITH_MODULE(code) LUA_PROGRAM " -e '" LOAD code "'"
#define HOST "'" BUILD_DIR "/tests/hosts/host'"
#define HOST_WITH_SCRIPT "sh -c 'exec \"$0\" open \"arg = {} dofile [[$1]]\" close' " HOST
#define EXEC BENCH_LUATOP " -b -o /dev/null --exec "

enum {
    ROUNDS = 3,
    STATES = 1000
};

static void time_call(const char *what, const char *setup, const char *call, long count)
{
    double seconds[ROUNDS];
    for (size_t i = 0; i < ROUNDS; i++)
        seconds[i] = bench_time(0, WITH_MODULE("%s for _ = 1, %ld do %s end"), setup, count, call) -
                     bench_time(0, WITH_MODULE("%s"), setup);
    printf("%-44s %10.3f us\n", what, bench_median(seconds, ROUNDS) / (double)count * 1e6);
}

static double time_states(const char *launcher)
{
    return bench_time(0, "%s" HOST " $(yes open x=1 close | head -n %d)", launcher, STATES);
}

int main(void)
{
    /* clang-format off */
    setenv("PEERS",
           "module=" WITH_MODULE("luatop.start()")
           ";stopped=" WITH_MODULE("luatop.start() luatop.stop()")
           ";host=" HOST_WITH_SCRIPT
           ";exec-host=" EXEC HOST_WITH_SCRIPT, true);
    /* clang-format on */
    char *table = bench_output("'%s/tests/bench/overhead' peers", BUILD_DIR);
    fputs(table, stdout);
    free(table);

    const char *zone = "local _ <close> = luatop.zone [[z]]";
    const char *crowd = "luatop.start() for i = 1, 10000 do load(\"return \" .. i)() end";
    const char *heap = "local t = {} for i = 1, 1000000 do t[i] = {} end";
    time_call("A zone", "luatop.start()", zone, 2000000);
    time_call("A zone, stopped", "", zone, 2000000);
    time_call("start and stop", "luatop.start()", "luatop.stop() luatop.start()", 20000);
    time_call("start and stop, with 1,000,000 objects", heap, "luatop.start() luatop.stop()", 50);
    time_call("rows, with 10,000 functions", crowd, "luatop.rows()", 20);
    printf("%-44s %10.3f us\n\n", "A new state under --exec",
           (time_states(EXEC) - time_states("")) / STATES * 1e6);
    return EXIT_SUCCESS;
}
