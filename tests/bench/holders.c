/* holders - the time and memory that it takes to find the holders of heaps of several shapes. */
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "support.h"

int main(void)
{
    static const char *const shapes[] = { "records", "keys", "chain", "closures", "graph" };
    static const long sizes[] = { 1000000, 10000000 };
    bench_choose_lua();
    puts("Holders     objects  seconds  heap MiB  + script  + luatop");
    for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++) {
        for (size_t k = 0; k < ARRAY_LENGTH(sizes); k++) {
            char *row =
                bench_output(BENCH_LUATOP_ON_LUA " -b --memory -o /dev/null '%s/heaps.lua' %s %ld",
                             BENCH_DIR, shapes[i], sizes[k]);
            fputs(row, stdout);
            free(row);
        }
    }
    putchar('\n');
    return EXIT_SUCCESS;
}
