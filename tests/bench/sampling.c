/*
 * sampling [PART]... - what --mode sample and --pid cost, and how right they are.
 *
 * The parts are overhead, accuracy and attaching; all of them by default. ROUNDS (default 21) sets
 * the rounds of the first.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/array.h"
#include "support.h"

#define HOST "'" BUILD_DIR "/tests/sample/host'"

enum {
    DEFAULT_ROUNDS = 21,
    PHASES_SCALE = 20, /* about ten seconds */
    NAP_SECONDS = 10,
    BLOCKED_SECONDS = 10,
};

/* A command is `before`, the script and its arguments, and `after`. */
static const struct use {
    const char *name, *before, *after;
    unsigned flags;
} uses[] = {
    { "sample", "exec " BENCH_LUATOP " -b -f csv -o - -m sample", "", 0 },
    { "pid", LUA_PROGRAM, "& sleep 0.01; exec " BENCH_LUATOP " -b -f csv -o - -p $!", 0 },
    { "one core", "exec " BENCH_LUATOP " -b -f csv -o - -m sample", "", BENCH_ONE_CORE },
};

enum {
    USES = ARRAY_LENGTH(uses)
};

/* Samples a second, by the profile's own account of the time. */
static double measure_rate(const char *workload)
{
    char *rate = bench_output("%s -b -m sample -f csv -o - '%s/workloads/%s.lua' | "
                              "awk -F, 'NR > 1 { samples += $NF; ns += $(NF - 5) } END { print "
                              "int(samples * 1e9 / ns) }'",
                              BENCH_LUATOP, BENCH_DIR, workload);
    const double hz = strtod(rate, NULL);
    free(rate);
    return hz;
}

/* The machine's speed drifts by more than sampling costs, so many runs take turns. */
static void measure_overhead(void)
{
    const char *asked = getenv("ROUNDS");
    const size_t rounds = asked ? strtoul(asked, NULL, 10) : DEFAULT_ROUNDS;
    if (rounds < 1)
        bench_fail("ROUNDS is out of range");
    printf("Sampled run time over plain Lua's, best of %zu\n%-14s", rounds, "");
    for (size_t i = 0; i < USES; i++)
        printf(" %9s", uses[i].name);
    printf(" %9s", "Hz");
    double log_sums[USES] = { 0 };
    for (size_t workload = 0; workload < BENCH_WORKLOADS; workload++) {
        const char *name = bench_workloads[workload];
        double plain = INFINITY, best[USES] = { 0 };
        for (size_t round = 0; round < rounds; round++) {
            plain = fmin(plain, bench_time(0, "exec %s '%s/workloads/%s.lua'", LUA_PROGRAM,
                                           BENCH_DIR, name));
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
        printf(" %9.3f", exp(log_sums[i] / BENCH_WORKLOADS));
    puts("\n");
}

/* The inclusive cost of a function in a CSV profile, where its calls are empty. */
static double inclusive_cost(const char *csv, const char *row_start)
{
    const char *row = strstr(csv, row_start);
    const char *calls = row ? strstr(row, ",,") : NULL;
    const char *comma = calls ? strchr(calls + 2, ',') : NULL;
    if (!comma)
        bench_fail("finding a function in the profile");
    return strtod(comma + 1, NULL);
}

/* The truth is what the scripts measure themselves in the same run. */
static void measure_accuracy(void)
{
    printf("Largest error of a sampled share, in points\n%-14s %9s %9s\n", "", "phases", "naps");
    for (const struct use *use = uses; use < uses + USES && !use->flags; use++) {
        char *output = bench_output("%s '%s/phases.lua' %d %s", use->before, BENCH_DIR,
                                    PHASES_SCALE, use->after);
        const double phases =
            bench_share_error(bench_true_shares(output), bench_profiled_shares(output));
        free(output);
        output =
            bench_output("%s '%s/naps.lua' %d %s", use->before, BENCH_DIR, NAP_SECONDS, use->after);
        const double worked =
            100 * inclusive_cost(output, "\nwork,") / inclusive_cost(output, "\n<main>,");
        printf("%-14s %9.1f %9.1f\n", use->name, phases, fabs(worked - strtod(output, NULL)));
        free(output);
    }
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

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*measure)(void);
    } parts[] = {
        { "overhead", measure_overhead },
        { "accuracy", measure_accuracy },
        { "attaching", measure_attaching },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        bool is_wanted = argc == 1;
        for (int word = 1; word < argc; word++)
            is_wanted |= strcmp(argv[word], parts[i].name) == 0;
        if (is_wanted)
            parts[i].measure();
    }
    return EXIT_SUCCESS;
}
