/*
 * sampling [PART]... - what --mode sample and --pid cost, and how right they are.
 *
 * The parts are overhead, accuracy, attaching and workers; all of them by default. ROUNDS (default
 * 21) sets the rounds of the first, and DURATION (default 10) the seconds of each run of bursts.
 * BENCH_LUA (default 5.4) is the version of Lua for the first two.
 */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "support.h"

#define HOST "'" BUILD_DIR "/tests/sample/host'"
#define UNPROMPT "'" BUILD_DIR "/tests/sample/unprompt'"
#define WORKERS "'" BUILD_DIR "/tests/sample/workers'"
#define CROWD "'" BENCH_DIR "/crowd.lua'"
#define BURSTS "'" SOURCE_DIR "/tests/sample/bursts.lua'"

enum {
    DEFAULT_ROUNDS = 21,
    PHASES_SCALE = 10, /* about five seconds */
    BURST_SECONDS = 10,
    BLOCKED_SECONDS = 10,
    BUSY_WORKERS = 64,
};

static const char *version;

/* A command is `before`, the script and its arguments, and `after`. */
static const struct use {
    const char *name, *before, *after;
    unsigned flags;
} uses[] = {
    { "sample", "exec " BENCH_LUATOP_ON_LUA " -b -f csv -o - -m sample", "", 0 },
    { "pid", BENCH_LUA, "& sleep 0.01; exec " BENCH_LUATOP " -b -f csv -o - -p $!", 0 },
    { "one core", "exec " BENCH_LUATOP_ON_LUA " -b -f csv -o - -m sample", "", BENCH_ONE_CORE },
};

enum {
    USES = ARRAY_LENGTH(uses)
};

/* The sum of a CSV profile's column over the rows that start with `name`; "" is for all rows. */
static double sum_of(const char *csv, const char *column, const char *name)
{
    const char *header = strstr(csv, "function,"), *title = header ? strstr(header, column) : NULL;
    if (!title)
        bench_fail("finding a column in the profile");
    size_t commas = 0;
    for (const char *at = header; at < title; at++)
        commas += *at == ',';
    double sum = 0;
    for (const char *row = strchr(header, '\n'); row; row = strchr(row + 1, '\n')) {
        const char *at = strncmp(row + 1, name, strlen(name)) == 0 ? row : NULL;
        for (size_t skipped = 0; at && skipped < commas; skipped++)
            at = strchr(at + 1, ',');
        sum += at ? strtod(at + 1, NULL) : 0;
    }
    return sum;
}

/* Samples a second, by the profile's own account of the time. */
static double measure_rate(const char *workload)
{
    char *csv = bench_output("%s '%s/workloads/%s.lua'", uses[0].before, BENCH_DIR, workload);
    const double hz = sum_of(csv, "samples", "") * 1e9 / sum_of(csv, "excl_ns", "");
    free(csv);
    return hz;
}

/* The machine's speed drifts by more than sampling costs, so many runs take turns. */
static void measure_overhead(void)
{
    const char *asked = getenv("ROUNDS");
    const size_t rounds = asked ? strtoul(asked, NULL, 10) : DEFAULT_ROUNDS;
    if (rounds < 1)
        bench_fail("ROUNDS is out of range");
    printf("Sampled run time over plain Lua %s's, best of %zu\n%-14s", version, rounds, "");
    for (size_t i = 0; i < USES; i++)
        printf(" %9s", uses[i].name);
    printf(" %9s", "Hz");
    double log_sums[USES] = { 0 };
    unsigned measured = 0;
    for (size_t workload = 0; workload < BENCH_WORKLOADS; workload++) {
        const char *name = bench_workloads[workload];
        if (!bench_can_run(name)) {
            printf("\n%-14s does not run on this Lua", name);
            continue;
        }
        measured++;
        double plain = INFINITY, best[USES] = { 0 };
        for (size_t round = 0; round < rounds; round++) {
            plain = fmin(
                plain, bench_time(0, "exec %s '%s/workloads/%s.lua'", BENCH_LUA, BENCH_DIR, name));
            for (size_t i = 0; i < USES; i++)
                best[i] = fmin(round ? best[i] : INFINITY,
                               bench_time(uses[i].flags, "%s '%s/workloads/%s.lua' %s",
                                          uses[i].before, BENCH_DIR, name, uses[i].after));
        }
        printf("\n%-14s", name);
        for (size_t i = 0; i < USES; i++) {
            const double ratio = best[i] / plain;
            printf(" %9.3f", ratio);
            log_sums[i] += log(ratio);
        }
        printf(" %9.0f", measure_rate(name));
    }
    printf("\n%-14s", "geometric mean");
    for (size_t i = 0; i < USES; i++)
        printf(" %9.3f", exp(log_sums[i] / measured));
    puts("\n");
}

static const struct {
    const char *way;
    unsigned steps; /* 100,000 take about 0.7 ms */
} bursts[] = { { "timer", 100000 }, { "pipe", 100000 }, { "socket", 100000 }, { "pipe", 15000 } };

/* The larger error of the two kinds of work, as a share of all the time in functions. */
static double error_of_bursts(const char *output)
{
    char *rest;
    const double first = strtod(output, &rest) * 1e9, second = strtod(rest, NULL) * 1e9;
    return 100 *
           fmax(fabs(sum_of(output, "incl_ns", "first,") - first),
                fabs(sum_of(output, "incl_ns", "second,") - second)) /
           sum_of(output, "excl_ns", "");
}

/* The truth is what the scripts measure themselves in the same run. */
static void measure_errors(const char *title, const char *before, const char *after)
{
    const char *seconds = getenv("DURATION");
    char *output = bench_output("%s '%s/phases.lua' %d %s", before, BENCH_DIR, PHASES_SCALE, after);
    printf("%-26s %8.1f", title,
           bench_share_error(bench_true_shares(output), bench_profiled_shares(output)));
    free(output);
    for (size_t i = 0; i < ARRAY_LENGTH(bursts) && bench_can_run("bursts"); i++) {
        output = bench_output("%s " BURSTS " %s %ld %u %s", before, bursts[i].way,
                              seconds ? strtol(seconds, NULL, 10) : BURST_SECONDS, bursts[i].steps,
                              after);
        printf(" %8.1f", error_of_bursts(output));
        free(output);
    }
    putchar('\n');
}

#define SAMPLING " -b -f csv -o - -m sample"
#define SAMPLE " " BENCH_LUATOP_ON_LUA SAMPLING

static void measure_accuracy(void)
{
    printf("Lua %s: largest error of a sampled share, in points\n%-26s %8s %8s %8s %8s %8s\n",
           version, "", "phases", "timer", "pipe", "socket", "short");
    measure_errors("quiet", SAMPLE, "");
    measure_errors("quiet, --pid", uses[1].before, uses[1].after);
    measure_errors("quiet, no sched_setattr", UNPROMPT SAMPLE, "");
    measure_errors("one core", "taskset -c 0" SAMPLE, "");
    measure_errors("one core, no sched_setattr", "taskset -c 0 " UNPROMPT SAMPLE, "");
    bench_start_load();
    measure_errors("loaded", SAMPLE, "");
    measure_errors("loaded, no sched_setattr", UNPROMPT SAMPLE, "");
    bench_stop_load();
    putchar('\n');
}

static double seconds_used_by_children(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void measure_attaching(void)
{
    static const struct {
        const char *name, *arguments;
    } targets[] = {
        { "Lua is running", "'pcall:" BENCH_DIR "/job.lua'" },
        { "an idle state lies last", "idle:" },
        { "there is no Lua", "" },
    };
    puts("Attaching to a process of 1 GiB");
    for (size_t i = 0; i < ARRAY_LENGTH(targets); i++) {
        char *output =
            bench_output("sh -c 'echo $$; exec \"$@\"' sh " HOST
                         " ballast:1024 %s | { read -r pid; read -r ready; "
                         "start=$(date +%%s%%N); %s -b -t 0.001 -p $pid >/dev/null 2>&1; "
                         "echo $((($(date +%%s%%N) - start) / 1000000)); kill -PIPE $pid; }",
                         targets[i].arguments, BENCH_LUATOP);
        printf("  %-24s %5ld ms\n", targets[i].name, strtol(output, NULL, 10));
        free(output);
    }
    const double before = seconds_used_by_children();
    const double seconds =
        bench_time(0, "echo 'os.execute(\"sleep %d\")' | %s -", BLOCKED_SECONDS, uses[0].before);
    printf("Sampling a blocked script takes %.1f%% of a core\n\n",
           100 * (seconds_used_by_children() - before) / seconds);
}

/* Run times drift by more than sampling costs, so the cost is luatop's own processor time. */
static void measure_busy_workers(void)
{
    char *output = bench_output(
        "JOB=busy " BENCH_LUATOP SAMPLING " -x " WORKERS " script " CROWD " %d", BUSY_WORKERS);
    const double heavy = sum_of(output, "incl_ns", "heavy,");
    const double both = heavy + sum_of(output, "incl_ns", "light,");
    printf("%d busy workers: luatop uses %.1f%% of what they do; a share of 75%% reads %.1f%%\n\n",
           BUSY_WORKERS, 100 * strtod(output, NULL) * 1e9 / both, 100 * heavy / both);
    free(output);
}

int main(int argc, char **argv)
{
    static const struct bench_part parts[] = {
        { "overhead", measure_overhead },
        { "accuracy", measure_accuracy },
        { "attaching", measure_attaching },
        { "workers", measure_busy_workers },
    };
    (void)argc;
    version = bench_choose_lua();
    bench_run_parts(parts, ARRAY_LENGTH(parts), argv + 1);
    return EXIT_SUCCESS;
}
