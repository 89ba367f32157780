#include "analysis/jit_split.h"

const char *const jit_part_titles[JIT_PART_COUNT] = {
    [JIT_PART_COMPILED] = "Compiled",     [JIT_PART_INTERPRETED] = "Interpreted",
    [JIT_PART_COMPILER] = "JIT compiler", [JIT_PART_GC] = "GC",
    [JIT_PART_OTHER] = "Other",
};

struct jit_split jit_split_find(const struct snapshot *snapshot)
{
    struct jit_split split = { { 0 } };
    for (size_t i = FUNCTION_ROOT + 1; i < snapshot->function_count; i++) {
        const uint64_t *figures = snapshot->functions[i].metrics;
        const enum jit_part rest = i == snapshot->jit_function  ? JIT_PART_COMPILER
                                   : i == snapshot->gc_function ? JIT_PART_GC
                                                                : JIT_PART_OTHER;
        split.ns[JIT_PART_COMPILED] += figures[METRIC_COMPILED];
        split.ns[JIT_PART_INTERPRETED] += figures[METRIC_INTERPRETED];
        split.ns[rest] +=
            figures[METRIC_EXCL] - figures[METRIC_COMPILED] - figures[METRIC_INTERPRETED];
    }
    return split;
}
