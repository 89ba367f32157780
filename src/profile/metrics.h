/*
 * metrics.h - the figures that a profile keeps for each function and call path.
 *
 * Copying, subtracting, checking, saving and the formats all loop over one table, so a new figure
 * is a row there and the code that produces it.
 */
#ifndef LUATOP_PROFILE_METRICS_H
#define LUATOP_PROFILE_METRICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/units.h"

/* What a snapshot holds besides calls and times. */
enum content {
    CONTENT_LINES = 1 << 0,
    CONTENT_OPCODES = 1 << 1,
    CONTENT_MEMORY = 1 << 2,
    CONTENT_SAMPLES = 1 << 3, /* costs are estimates; calls and longest calls are unknown, and 0 */
    CONTENT_WAITING = 1 << 4, /* running, waiting and preempted time are told apart */
    CONTENT_CALL_SITES = 1 << 5, /* lines have inclusive times, also without CONTENT_LINES */
    CONTENT_GC = 1 << 6, /* the gc has a row though calls are traced, and cycles are counted */
    /*
     * Only with CONTENT_SAMPLES: some tracks are traced. Calls and longest calls are those of the
     * traced tracks, so they are known for the functions that have no sampled time.
     */
    CONTENT_MIXED = 1 << 7,
    CONTENT_JIT = 1 << 8, /* LuaJIT was sampled: its compiled and interpreted time are told apart */
    CONTENT_ELAPSED = 1 << 9, /* single calls were timed by the wall clock; see single_calls.h */
    /* Only with CONTENT_MEMORY: live bytes leave out garbage, and lines have memory figures. */
    CONTENT_GROWTH = 1 << 10,
};

/* Whether all tracks are sampled, so that nothing is known of single calls. */
static inline bool contents_are_only_sampled(unsigned contents)
{
    return (contents & (CONTENT_SAMPLES | CONTENT_MIXED)) == CONTENT_SAMPLES;
}

/* Whether the gc's time is in a row of its own, and not in the functions that allocate. */
static inline bool contents_have_gc_row(unsigned contents)
{
    return (contents & CONTENT_GC) || contents_are_only_sampled(contents);
}

/* Whether the gc's cycles and pauses are known for all tracks. Samples see neither. */
static inline bool contents_have_gc_cycles(unsigned contents)
{
    return (contents & (CONTENT_GC | CONTENT_MIXED)) == CONTENT_GC;
}

/* Whether lines have time of their own. With CONTENT_JIT alone, only those that LuaJIT ran do. */
static inline bool contents_have_line_times(unsigned contents)
{
    return contents & (CONTENT_LINES | CONTENT_JIT);
}

/* Saved profiles and callgrind's events have this order, so a new metric goes last. */
enum metric {
    METRIC_CALLS, /* may be 0 despite a cost: the call began before a reset or a resume */
    METRIC_EXCL,
    METRIC_INCL,
    METRIC_MAX,     /* the longest single call, open ones included */
    METRIC_LAP_MAX, /* the same, among calls that were open since the last lap began */
    METRIC_ALLOC,   /* a block that grows counts by its growth */
    METRIC_ALLOCS,
    METRIC_LIVE,      /* see heap.h; the root path has the bytes that no function allocated */
    METRIC_SAMPLES,   /* with the function on top */
    METRIC_WAIT,      /* the part of METRIC_EXCL in which the thread was blocked */
    METRIC_INCL_WAIT, /* likewise of METRIC_INCL */
    METRIC_CPU_MAX,   /* METRIC_MAX and METRIC_LAP_MAX without the time blocked */
    METRIC_CPU_LAP_MAX,
    /* No call that went unmeasured ran for longer than this; 0 if every call was measured. */
    METRIC_MAX_BOUND,
    /* Two parts of METRIC_EXCL that leave out its wait, and so are the same on both clocks. */
    METRIC_COMPILED,
    METRIC_INTERPRETED,
    METRIC_WITH_INLINED, /* the part of METRIC_COMPILED that may be that of inlined calls */
    /* Of the calls that have ended; see single_calls.h. They are the same on both clocks. */
    METRIC_ELAPSED, /* their sum */
    METRIC_AVG_ELAPSED,
    METRIC_P50, /* these two are 0 where they fall among calls that are too short to know */
    METRIC_P99,
    METRIC_PEAK,   /* METRIC_LIVE when that of the whole heap was highest */
    METRIC_GROWTH, /* of METRIC_LIVE; see growth.h */
    METRIC_COUNT,
};

/* Of a function with a METRIC_MAX_BOUND, a longest call shorter than this is not known. */
enum {
    SHORTEST_KNOWN_MAX_NS = 100000
};

/*
 * A line of one function. The `excl_ns` of a function's lines add up to at most its exclusive cost,
 * and no line's `incl_ns` exceeds its inclusive cost.
 */
struct line {
    uint32_t function, line;

    /* These are 0 without CONTENT_LINES; see contents_have_line_times for `excl_ns`. */
    uint64_t hits; /* Lua's line events */
    uint64_t excl_ns;
    uint64_t fallbacks; /* instructions that called a metamethod */
    uint64_t c_calls;

    /* These are 0 without CONTENT_CALL_SITES. Each `wait` is the blocked part of the one before. */
    uint64_t incl_ns, incl_wait_ns; /* `excl_ns` and the calls made here; recursion counts once */
    uint64_t c_ns, c_wait_ns;       /* the exclusive time of the C functions that it called */

    /* These are 0 without CONTENT_JIT. They are parts of `excl_ns`, as the metrics are. */
    uint64_t compiled_ns, interpreted_ns, with_inlined_ns;

    /* These are 0 without CONTENT_GROWTH. They include the blocks of the C functions called. */
    uint64_t alloc_bytes, allocs;
    uint64_t live_bytes, peak_bytes, growth_bytes;
};

/* The counters of a line from this offset on describe one moment, as COMBINE_LEVEL says. */
#define LINE_FIRST_LEVEL offsetof(struct line, live_bytes)

enum combination {
    COMBINE_SUM,       /* adds up over call paths and over time */
    COMBINE_LEVEL,     /* adds up over call paths, but describes one moment */
    COMBINE_MAXIMUM,   /* does not add up */
    COMBINE_INCLUSIVE, /* the metric `of`, summed over a function's outermost paths and below */
    COMBINE_DERIVED,   /* worked out from the buckets, by histogram_derive_metrics */
};

struct metric_info {
    enum unit unit;
    enum combination combination;
    enum metric of;
    unsigned needs;    /* the bit of enum content that says that it was collected; 0 for always */
    bool counts_calls; /* it needs single calls, which sampling does not see */
    bool by_path;      /* call paths have it too; only for a sum or a level */
    unsigned pprof_place; /* its place among pprof's sample types; below METRIC_COUNT */
    size_t in_line;       /* its offset in struct line; 0 if lines do not have it */

    /*
     * The tag of its section in a saved profile. A released section never changes, so a new metric
     * takes a new tag and a new bit in `needs`; metrics that share a tag share the bit.
     */
    const char *section;

    /* Names in the formats, for a metric that paths have. A format skips it without one. */
    const char *callgrind_name, *callgrind_title;
    const char *pprof_name;
    const char *caption; /* follows the total in a flame graph, which can then be weighed by it */
};

extern const struct metric_info metrics[METRIC_COUNT];

/* Whether the parts of a figure add up to it, and it shows that its function has been active. */
static inline bool metric_adds_up(enum metric metric)
{
    return metrics[metric].combination != COMBINE_MAXIMUM &&
           metrics[metric].combination != COMBINE_DERIVED;
}

/* Whether a snapshot with these contents stores the metric. */
static inline bool metric_is_held(enum metric metric, unsigned contents)
{
    return !(metrics[metric].needs & ~contents);
}

/* Whether the metric is both stored and measured: a sampled profile stores its calls as 0. */
static inline bool metric_is_known(enum metric metric, unsigned contents)
{
    return metric_is_held(metric, contents) &&
           !(metrics[metric].counts_calls && contents_are_only_sampled(contents));
}

/* Whether lines have the metric, and those of a function add up to at most its own figure. */
static inline bool metric_is_divided_among_lines(enum metric metric)
{
    return metrics[metric].in_line && metrics[metric].in_line < offsetof(struct line, alloc_bytes);
}

/* A line's figure of a metric that has `in_line`. */
static inline uint64_t *line_metric(struct line *line, enum metric metric)
{
    return (uint64_t *)((char *)line + metrics[metric].in_line);
}

/* The option that collects a kind of content, such as "--memory". */
const char *snapshot_content_option(enum content content);

#endif
