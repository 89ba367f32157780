/*
 * luajit [PART]... - what sampling LuaJIT costs and how right it is, beside LuaJIT's own jit.p.
 *
 * The parts are overhead, steady and accuracy; all of them by default. ROUNDS (default 11) sets the
 * rounds of the first two. $LUATOP_TEST_LUAJIT chooses the LuaJIT, as for the tests.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support.h"

#define OPTIONS " -b -f csv -o -"
#define SPLIT "'" BENCH_DIR "/split.lua'"

enum {
    DEFAULT_ROUNDS = 11,
    ACCURACY_RUNS = 5,
};

/* A command is `before`, the script and its arguments, and `after`. jit.p samples at 250 Hz at
 * most. */
static const struct use {
    const char *name, *before, *after;
    unsigned flags;
} uses[] = {
    { "luatop", "exec " BENCH_LUATOP_ON_LUA OPTIONS, "", 0 },
    { "pid", BENCH_LUA, "& sleep 0.01; exec " BENCH_LUATOP OPTIONS " -p $!", 0 },
    { "jit.p", "exec " BENCH_LUA " -jp=fi2m0", "", 0 },
    { "one core", "exec " BENCH_LUATOP_ON_LUA OPTIONS, "", BENCH_ONE_CORE },
};

enum {
    USES = ARRAY_LENGTH(uses),
    USE_JIT_P = 2,
};

/* Each workload is run again and again in one process, until that takes `least_seconds`. */
static void measure_times(const char *title, double least_seconds)
{
    const char *asked = getenv("ROUNDS");
    const size_t rounds = asked ? strtoul(asked, NULL, 10) : DEFAULT_ROUNDS;
    if (rounds < 1)
        bench_fail("ROUNDS is out of range");
    printf("Run time over plain LuaJIT's, %s, best of %zu\n%-14s %9s", title, rounds, "",
           "seconds");
    for (size_t i = 0; i < USES; i++)
        printf(" %9s", uses[i].name);
    double log_sums[USES] = { 0 };
    for (size_t workload = 0; workload < BENCH_WORKLOADS; workload++) {
        const char *name = bench_workloads[workload];
        const double once =
            bench_time(0, "exec " BENCH_LUA " '%s/workloads/%s.lua'", BENCH_DIR, name);
        const unsigned repeats = 1 + (unsigned)(least_seconds / once);
        char script[BUFSIZ];
        snprintf(script, sizeof script, "'%s/repeat.lua' %u '%s/workloads/%s.lua'", BENCH_DIR,
                 repeats, BENCH_DIR, name);
        double plain = INFINITY, best[USES] = { 0 };
        for (size_t round = 0; round < rounds; round++) {
            plain = fmin(plain, bench_time(0, "exec " BENCH_LUA " %s", script));
            for (size_t i = 0; i < USES; i++)
                best[i] = fmin(
                    round ? best[i] : INFINITY,
                    bench_time(uses[i].flags, "%s %s %s", uses[i].before, script, uses[i].after));
        }
        printf("\n%-14s %9.3f", name, plain);
        for (size_t i = 0; i < USES; i++) {
            printf(" %9.3f", best[i] / plain);
            log_sums[i] += log(best[i] / plain);
        }
    }
    printf("\n%-14s %9s", "geometric mean", "");
    for (size_t i = 0; i < USES; i++)
        printf(" %9.3f", exp(log_sums[i] / BENCH_WORKLOADS));
    puts("\n");
}

static void measure_overhead(void)
{
    measure_times("each workload once", 0);
}

static void measure_steady(void)
{
    measure_times("each repeated for half a second", 0.5);
}

/* From a line of jit.p's such as "75%  first". */
static double percent_by_jit_p(const char *output, const char *name)
{
    char ending[32];
    snprintf(ending, sizeof ending, "%%  %s\n", name);
    const char *start = strstr(output, ending);
    while (start && start > output && start[-1] != '\n')
        start--;
    return start ? strtod(start, NULL) : 0;
}

/* Of the share that `first` has of both functions, against what the script prints. */
static double measure_error(size_t use, const char *kind)
{
    char *output = bench_output("%s " SPLIT " %s %s", uses[use].before, kind, uses[use].after);
    double (*const figure)(const char *, const char *) =
        use == USE_JIT_P ? percent_by_jit_p : bench_profiled_seconds;
    const double first = figure(output, "first"),
                 share = first / (first + figure(output, "second"));
    const double truth = strtod(output, NULL);
    free(output);
    return 100 * fabs(share - truth);
}

/* With --pid, inlined functions have no rows. */
static void measure_errors(const char *title, size_t use)
{
    static const char *const kinds[] = { "interpreted", "calls", "compiled", "inlined" };
    printf("%-16s", title);
    for (size_t kind = 0; kind < ARRAY_LENGTH(kinds) - (*uses[use].after != '\0'); kind++) {
        double errors[ACCURACY_RUNS];
        for (size_t run = 0; run < ACCURACY_RUNS; run++)
            errors[run] = measure_error(use, kinds[kind]);
        const double median = bench_median(errors, ACCURACY_RUNS);
        printf("    %4.1f %4.1f", median, errors[ACCURACY_RUNS - 1]);
    }
    putchar('\n');
}

static void measure_accuracy(void)
{
    printf("Error of a share on LuaJIT, in points: median and worst of %d\n%-16s %12s %12s %12s "
           "%12s\n",
           ACCURACY_RUNS, "", "interpreted", "its calls", "compiled", "inlined");
    for (size_t use = 0; use <= USE_JIT_P; use++)
        measure_errors(uses[use].name, use);
    bench_start_load();
    measure_errors("luatop, loaded", 0);
    bench_stop_load();
    putchar('\n');
}

int main(int argc, char **argv)
{
    static const struct bench_part parts[] = {
        { "overhead", measure_overhead },
        { "steady", measure_steady },
        { "accuracy", measure_accuracy },
    };
    (void)argc;
    setenv("BENCH_LUA", "jit", true);
    bench_choose_lua();
    bench_run_parts(parts, ARRAY_LENGTH(parts), argv + 1);
    return EXIT_SUCCESS;
}
