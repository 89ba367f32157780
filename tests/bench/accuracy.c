/*
 * accuracy [OPTION]... - how far the profile's shares are from the truth, with those luatop
 * options.
 *
 * The truth is each phase's median share in plain runs of phases.lua, interleaved with the profiled
 * ones. A run's error is its largest gap from that, in percentage points.
 */
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

enum {
    RUNS = 10
};

static struct bench_shares median_shares(const struct bench_shares runs[RUNS])
{
    struct bench_shares medians;
    for (size_t phase = 0; phase < BENCH_PHASES; phase++) {
        double values[RUNS];
        for (size_t run = 0; run < RUNS; run++)
            values[run] = runs[run].percent[phase];
        medians.percent[phase] = bench_median(values, RUNS);
    }
    return medians;
}

static void print_row(const char *name, const struct bench_shares runs[RUNS],
                      struct bench_shares truth)
{
    const struct bench_shares medians = median_shares(runs);
    printf("%-8s", name);
    for (size_t phase = 0; phase < BENCH_PHASES; phase++)
        printf(" %12.1f", medians.percent[phase]);
    double errors[RUNS];
    for (size_t run = 0; run < RUNS; run++)
        errors[run] = bench_share_error(runs[run], truth);
    const double median = bench_median(errors, RUNS);
    printf(" %12.1f %12.1f\n", median, errors[RUNS - 1]);
}

int main(int argc, char **argv)
{
    struct bench_shares plain[RUNS], profiled[RUNS];
    for (size_t run = 0; run < RUNS; run++) {
        char *output = bench_output(LUA_PROGRAM " '%s/phases.lua'", BENCH_DIR);
        plain[run] = bench_true_shares(output);
        free(output);
        output = bench_output("%s -b -f csv -o - %s '%s/phases.lua'", BENCH_LUATOP,
                              argc > 1 ? argv[1] : "", BENCH_DIR);
        profiled[run] = bench_profiled_shares(output);
        free(output);
    }
    printf("Shares in percent, medians of %d runs\n%-8s", RUNS, "");
    for (size_t phase = 0; phase < BENCH_PHASES; phase++)
        printf(" %12s", bench_phases[phase]);
    printf(" %12s %12s\n", "median error", "worst error");
    print_row("plain", plain, median_shares(plain));
    print_row("luatop", profiled, median_shares(plain));
    putchar('\n');
    return EXIT_SUCCESS;
}
