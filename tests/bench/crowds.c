/*
 * crowds [PART]... - what many processes and states cost, traced and sampled.
 *
 * The parts are busy, alive, short and blocked; all of them by default.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "support.h"

#define WORKERS "'" BUILD_DIR "/tests/sample/workers'"
#define CROWD "'" BENCH_DIR "/crowd.lua'"
#define BATCH BENCH_LUATOP " -b -o /dev/null"

enum {
    BUSY_WORKERS = 64,
    ROUNDS = 3,
};

static const char plain[] = "env";

static const struct {
    const char *name, *command;
} modes[] = {
    { "traced", BATCH " -x" },
    { "sampled", BATCH " -m sample -x" },
};

/* What crowd.lua reports, and how long it ran. */
struct usage {
    double seconds, peak_kib, own_peak_kib, wall_seconds;
};

static struct usage run_crowd(const char *command, const char *job, const char *way, int count)
{
    const uint64_t began_ns = clock_monotonic_ns();
    char *output = bench_output("JOB=%s COUNT=%d %s " WORKERS " %s " CROWD " %d", job, count,
                                command, way, count);
    struct usage usage = { .wall_seconds = (double)(clock_monotonic_ns() - began_ns) / 1e9 };
    char *rest;
    usage.seconds = strtod(output, &rest);
    usage.peak_kib = strtod(rest, &rest);
    usage.own_peak_kib = strtod(rest, NULL);
    free(output);
    return usage;
}

/* All workers start at once, and run the workloads in equal numbers. */
static double time_busy_workers(const char *command)
{
    return bench_time(0,
                      "%s sh -c 'for round in $(seq %d); do for workload in \"$0\"/*.lua; do "
                      "%s \"$workload\" & done; done; wait' '" BENCH_DIR "/workloads'",
                      command, BUSY_WORKERS / BENCH_WORKLOADS, LUA_PROGRAM);
}

static void measure_busy(void)
{
    double best_plain = INFINITY, best[ARRAY_LENGTH(modes)] = { INFINITY, INFINITY };
    for (int round = 0; round < ROUNDS; round++) {
        best_plain = fmin(best_plain, time_busy_workers(plain));
        for (size_t i = 0; i < ARRAY_LENGTH(modes); i++)
            best[i] = fmin(best[i], time_busy_workers(modes[i].command));
    }
    printf("%d busy workers, over %.1f s of plain Lua, best of %d\n", BUSY_WORKERS, best_plain,
           ROUNDS);
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++)
        printf("  %-8s %.2f\n", modes[i].name, best[i] / best_plain);
}

static void measure_alive(void)
{
    puts("1,000 states alive: KiB for each, in luatop and in the program");
    const double plain_kib = run_crowd(plain, "states", "states", 1000).own_peak_kib -
                             run_crowd(plain, "states", "states", 1).own_peak_kib;
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++) {
        const struct usage one = run_crowd(modes[i].command, "states", "states", 1);
        const struct usage many = run_crowd(modes[i].command, "states", "states", 1000);
        printf("  %-8s %.1f, %.1f\n", modes[i].name, (many.peak_kib - one.peak_kib) / 999,
               (many.own_peak_kib - one.own_peak_kib - plain_kib) / 999);
    }
}

static void measure_series(const char *what, const char *job, const char *way, int count)
{
    const double plain_seconds = run_crowd(plain, job, way, count).wall_seconds;
    printf("%d %s of %.2f ms: time added to each; luatop's peak, and after a tenth of them\n",
           count, what, plain_seconds * 1000 / count);
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++) {
        const struct usage few = run_crowd(modes[i].command, job, way, count / 10);
        const struct usage many = run_crowd(modes[i].command, job, way, count);
        printf("  %-8s %.2f ms; %.1f MiB, %.1f MiB\n", modes[i].name,
               (many.wall_seconds - plain_seconds) * 1000 / count, many.peak_kib / 1024,
               few.peak_kib / 1024);
    }
}

static void measure_short(void)
{
    measure_series("states", "requests", "serial", 100000);
    measure_series("forks", "forks", "script", 10000);
    setenv("LUA", LUA_PROGRAM, true);
    measure_series("interpreters", "interpreters", "script", 10000);
}

static void measure_blocked(void)
{
    puts("Blocked processes: luatop's share of a core for 1 and for 100, and its KiB for each");
    for (size_t i = 0; i < ARRAY_LENGTH(modes); i++) {
        const struct usage one = run_crowd(modes[i].command, "blocked", "script", 1);
        const struct usage hundred = run_crowd(modes[i].command, "blocked", "script", 100);
        printf("  %-8s %.1f%%, %.1f%%, %.0f\n", modes[i].name, 100 * one.seconds,
               100 * hundred.seconds, (hundred.peak_kib - one.peak_kib) / 99);
    }
}

int main(int argc, char **argv)
{
    static const struct bench_part parts[] = {
        { "busy", measure_busy },
        { "alive", measure_alive },
        { "short", measure_short },
        { "blocked", measure_blocked },
    };
    (void)argc;
    bench_run_parts(parts, ARRAY_LENGTH(parts), argv + 1);
    putchar('\n');
    return EXIT_SUCCESS;
}
