/*
 * accuracy [WORD]... - how far a traced profile is from the truth.
 *
 * Each word picks a program, a machine or a mode; of a kind that has none, all are measured. The
 * truth is each phase's median share of the CPU time in plain runs, interleaved with the profiled
 * ones. A run's error is its largest gap from that, in percentage points. A phase's ratio is its
 * median time over its median plain time. BENCH_LUA (default 5.4) is the version of Lua.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support.h"

enum {
    RUNS = 10,
    MOST_PHASES = 16,
    NAME_SIZE = 32,
};

enum machine {
    QUIET,
    LOADED,
    ONE_CORE
};

static const char *const programs[] = { "phases", "shapes" };
static const char *const machines[] = {
    [QUIET] = "quiet", [LOADED] = "loaded", [ONE_CORE] = "one-core"
};
static const char *const modes[] = { "calls", "lines", "opcodes" };

struct phases {
    char names[MOST_PHASES][NAME_SIZE];
    size_t count;
};

/* By phase and run. */
struct times {
    double seconds[MOST_PHASES][RUNS], percent[MOST_PHASES][RUNS];
};

static bool has_word(char *const words[], const char *name)
{
    while (*words && strcmp(*words, name) != 0)
        words++;
    return *words;
}

static bool is_picked(char *const words[], const char *const names[], size_t count, size_t index)
{
    bool has_any = false;
    for (size_t i = 0; i < count; i++)
        has_any |= has_word(words, names[i]);
    return !has_any || has_word(words, names[index]);
}

#define picked(words, names, index) is_picked(words, names, ARRAY_LENGTH(names), index)

/* Each line of a plain run's output starts with the name of a phase. */
static struct phases phases_in(const char *output)
{
    struct phases phases = { .count = 0 };
    for (const char *end; phases.count < MOST_PHASES && (end = strchr(output, '\n'));
         output = end + 1)
        snprintf(phases.names[phases.count++], NAME_SIZE, "%.*s", (int)strcspn(output, "\t"),
                 output);
    return phases;
}

static void note_run(struct times *times, size_t run, const struct phases *phases, const char *text,
                     double seconds(const char *, const char *))
{
    double total = 0;
    for (size_t i = 0; i < phases->count; i++)
        total += times->seconds[i][run] = seconds(text, phases->names[i]);
    for (size_t i = 0; i < phases->count; i++)
        times->percent[i][run] = 100 * times->seconds[i][run] / total;
}

static double median_of(const double runs[RUNS])
{
    double sorted[RUNS];
    return bench_median(memcpy(sorted, runs, sizeof sorted), RUNS);
}

static void print_row(const char *name, const struct phases *phases, const struct times *times,
                      const struct times *plain)
{
    double errors[RUNS] = { 0 };
    for (size_t i = 0; i < phases->count; i++)
        for (size_t run = 0; run < RUNS; run++)
            errors[run] =
                fmax(errors[run], fabs(times->percent[i][run] - median_of(plain->percent[i])));
    const double median = bench_median(errors, RUNS);
    printf("%-17s %6.1f %6.1f", name, median, errors[RUNS - 1]);
    for (size_t i = 0; i < phases->count; i++)
        printf(" %*.2f", (int)strlen(phases->names[i]),
               median_of(times->seconds[i]) / median_of(plain->seconds[i]));
    putchar('\n');
}

static void measure(const char *program, enum machine machine, char *const words[])
{
    const char *before = machine == ONE_CORE ? "taskset -c 0" : "";
    struct phases phases;
    struct times plain, profiled[ARRAY_LENGTH(modes)];
    if (machine == LOADED)
        bench_start_load();
    for (size_t run = 0; run < RUNS; run++) {
        char *output = bench_output("%s " BENCH_LUA " '%s/%s.lua'", before, BENCH_DIR, program);
        phases = phases_in(output);
        note_run(&plain, run, &phases, output, bench_true_seconds);
        free(output);
        for (size_t mode = 0; mode < ARRAY_LENGTH(modes); mode++) {
            if (!picked(words, modes, mode))
                continue;
            output = bench_output("%s %s -b -f csv -o - --mode %s '%s/%s.lua'", before,
                                  BENCH_LUATOP_ON_LUA, modes[mode], BENCH_DIR, program);
            note_run(&profiled[mode], run, &phases, output, bench_profiled_seconds);
            free(output);
        }
    }
    bench_stop_load();

    printf("%-7s %-9s %6s %6s", program, machines[machine], "median", "worst");
    for (size_t i = 0; i < phases.count; i++)
        printf(" %s", phases.names[i]);
    putchar('\n');
    print_row("plain", &phases, &plain, &plain);
    for (size_t mode = 0; mode < ARRAY_LENGTH(modes); mode++)
        if (picked(words, modes, mode))
            print_row(modes[mode], &phases, &profiled[mode], &plain);
    putchar('\n');
}

int main(int argc, char **argv)
{
    (void)argc;
    printf("Lua %s: largest error of a share in %d runs, in points; each phase's time over its "
           "plain time\n\n",
           bench_choose_lua(), RUNS);
    for (size_t program = 0; program < ARRAY_LENGTH(programs); program++)
        for (size_t machine = 0; machine < ARRAY_LENGTH(machines); machine++)
            if (picked(argv + 1, programs, program) && picked(argv + 1, machines, machine))
                measure(programs[program], (enum machine)machine, argv + 1);
    return EXIT_SUCCESS;
}
