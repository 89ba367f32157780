/* footprint - what luatop adds to an empty script, and its memory over a short run and a long one.
 */
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

enum {
    STARTS = 51,
    LONG_RUN_SCALE = 12
};

static void time_start_up(void)
{
    double plain[STARTS], profiled[STARTS];
    for (size_t run = 0; run < STARTS; run++) {
        plain[run] = bench_time(0, "exec " LUA_PROGRAM " /dev/null");
        profiled[run] = bench_time(0, "exec %s -b -o /dev/null /dev/null", BENCH_LUATOP);
    }
    printf("An empty script takes %.1f ms longer (median of %d)\n",
           (bench_median(profiled, STARTS) - bench_median(plain, STARTS)) * 1000, STARTS);
}

static void measure_memory(int scale)
{
    char *output =
        bench_output("%s -b -o /dev/null '%s/peak_memory.lua' '%s/phases.lua' %d | tail -n 1",
                     BENCH_LUATOP, BENCH_DIR, BENCH_DIR, scale);
    printf("Peak memory on phases.lua %2d: %s", scale, output);
    free(output);
}

int main(void)
{
    time_start_up();
    measure_memory(1);
    measure_memory(LONG_RUN_SCALE);
    putchar('\n');
    return EXIT_SUCCESS;
}
