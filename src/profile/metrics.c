#include "profile/metrics.h"

/* pprof's names are those that tools for Go's profiles know. */
/* clang-format off */
const struct metric_info metrics[METRIC_COUNT] = {
    [METRIC_CALLS] = { UNIT_COUNT, COMBINE_SUM, .section = "FUNC", .by_path = true,
        .counts_calls = true, .pprof_name = "calls", .pprof_place = 1 },
    [METRIC_EXCL] = { UNIT_TIME, COMBINE_SUM, .section = "FUNC", .by_path = true,
        .in_line = offsetof(struct line, excl_ns), .pprof_name = "wall", .pprof_place = 2,
        .callgrind_name = "ns", .callgrind_title = "Wall time (ns)", .caption = "in functions" },
    [METRIC_INCL] = { UNIT_TIME, COMBINE_INCLUSIVE, .section = "FUNC", .of = METRIC_EXCL },
    [METRIC_MAX] = { UNIT_TIME, COMBINE_MAXIMUM, .section = "FUNC", .counts_calls = true },
    [METRIC_LAP_MAX] = { UNIT_TIME, COMBINE_MAXIMUM, .section = "FUNC", .counts_calls = true },
    [METRIC_ALLOC] = { UNIT_BYTES, COMBINE_SUM, .section = "heap", .by_path = true,
        .in_line = offsetof(struct line, alloc_bytes),
        .needs = CONTENT_MEMORY, .pprof_name = "alloc_space", .pprof_place = 4,
        .callgrind_name = "Bytes", .callgrind_title = "Bytes allocated", .caption = "allocated" },
    [METRIC_ALLOCS] = { UNIT_COUNT, COMBINE_SUM, .section = "heap", .by_path = true,
        .in_line = offsetof(struct line, allocs),
        .needs = CONTENT_MEMORY, .pprof_name = "alloc_objects", .pprof_place = 3,
        .callgrind_name = "Allocs", .callgrind_title = "Allocations", .caption = "allocations" },
    [METRIC_LIVE] = { UNIT_BYTES, COMBINE_LEVEL, .section = "heap", .by_path = true,
        .in_line = offsetof(struct line, live_bytes),
        .needs = CONTENT_MEMORY, .pprof_name = "inuse_space", .pprof_place = 5,
        .callgrind_name = "Live", .callgrind_title = "Bytes still live", .caption = "still live" },
    [METRIC_SAMPLES] = { UNIT_COUNT, COMBINE_SUM, .section = "SMPL", .by_path = true,
        .needs = CONTENT_SAMPLES, .pprof_name = "samples", .pprof_place = 0,
        .callgrind_name = "Samples", .callgrind_title = "Samples" },
    [METRIC_WAIT] = { UNIT_TIME, COMBINE_SUM, .section = "wait", .by_path = true,
        .needs = CONTENT_WAITING, .pprof_name = "wait", .pprof_place = 6,
        .callgrind_name = "Wait", .callgrind_title = "Time blocked (ns)" },
    [METRIC_INCL_WAIT] = { UNIT_TIME, COMBINE_INCLUSIVE, .section = "wait", .of = METRIC_WAIT,
        .needs = CONTENT_WAITING },
    [METRIC_CPU_MAX] = { UNIT_TIME, COMBINE_MAXIMUM, .section = "wait", .counts_calls = true,
        .needs = CONTENT_WAITING },
    [METRIC_CPU_LAP_MAX] = { UNIT_TIME, COMBINE_MAXIMUM, .section = "wait", .counts_calls = true,
        .needs = CONTENT_WAITING },
    [METRIC_MAX_BOUND] = { UNIT_TIME, COMBINE_MAXIMUM, .section = "wait", .counts_calls = true,
        .needs = CONTENT_WAITING },
    [METRIC_COMPILED] = { UNIT_TIME, COMBINE_SUM, .section = "jitc", .by_path = true,
        .needs = CONTENT_JIT, .in_line = offsetof(struct line, compiled_ns),
        .pprof_name = "compiled", .pprof_place = 7, .callgrind_name = "Compiled",
        .callgrind_title = "Time in compiled code (ns)", .caption = "in compiled code" },
    [METRIC_INTERPRETED] = { UNIT_TIME, COMBINE_SUM, .section = "jitc", .by_path = true,
        .needs = CONTENT_JIT, .in_line = offsetof(struct line, interpreted_ns),
        .pprof_name = "interpreted", .pprof_place = 8, .callgrind_name = "Interpreted",
        .callgrind_title = "Time in interpreted code (ns)", .caption = "in interpreted code" },
    [METRIC_WITH_INLINED] = { UNIT_TIME, COMBINE_SUM, .section = "jitc", .by_path = true,
        .needs = CONTENT_JIT, .in_line = offsetof(struct line, with_inlined_ns),
        .pprof_name = "with_inlined", .pprof_place = 9, .callgrind_name = "WithInlined",
        .callgrind_title = "Compiled time that includes inlined calls (ns)" },
    [METRIC_ELAPSED] = { UNIT_TIME, COMBINE_DERIVED, .section = "elap", .counts_calls = true,
        .needs = CONTENT_ELAPSED },
    [METRIC_AVG_ELAPSED] = { UNIT_TIME, COMBINE_DERIVED, .section = "elap", .counts_calls = true,
        .needs = CONTENT_ELAPSED },
    [METRIC_P50] = { UNIT_TIME, COMBINE_DERIVED, .section = "elap", .counts_calls = true,
        .needs = CONTENT_ELAPSED },
    [METRIC_P99] = { UNIT_TIME, COMBINE_DERIVED, .section = "elap", .counts_calls = true,
        .needs = CONTENT_ELAPSED },
    [METRIC_PEAK] = { UNIT_BYTES, COMBINE_LEVEL, .section = "grow", .by_path = true,
        .in_line = offsetof(struct line, peak_bytes),
        .needs = CONTENT_GROWTH, .pprof_name = "peak_space", .pprof_place = 10,
        .callgrind_name = "Peak", .callgrind_title = "Bytes live at the peak",
        .caption = "live at the peak" },
    [METRIC_GROWTH] = { UNIT_BYTES, COMBINE_LEVEL, .section = "grow", .by_path = true,
        .in_line = offsetof(struct line, growth_bytes),
        .needs = CONTENT_GROWTH, .pprof_name = "growth_space", .pprof_place = 11,
        .callgrind_name = "Growth", .callgrind_title = "Recent growth of live bytes",
        .caption = "of recent growth" },
};
/* clang-format on */

const char *snapshot_content_option(enum content content)
{
    switch (content) {
    case CONTENT_LINES:
        return "--mode lines";
    case CONTENT_OPCODES:
        return "--mode opcodes";
    case CONTENT_MEMORY:
    case CONTENT_GROWTH:
        return "--memory";
    case CONTENT_SAMPLES:
        return "--mode sample";
    case CONTENT_JIT:
        return "LuaJIT and its JIT on";
    case CONTENT_WAITING:
    case CONTENT_CALL_SITES:
    case CONTENT_GC:
    case CONTENT_MIXED:
    case CONTENT_ELAPSED:
        return "a newer luatop";
    }
    return "";
}
