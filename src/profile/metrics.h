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
};

/* Saved profiles and callgrind's events have this order, so a new metric goes last. */
enum metric {
    METRIC_CALLS, /* may be 0 despite a cost: the call began before a reset or a resume */
    METRIC_EXCL,
    METRIC_INCL,
    METRIC_MAX,     /* the longest single call, open ones included */
    METRIC_LAP_MAX, /* the same, among calls that were open since the last lap began */
    METRIC_ALLOC,   /* a block that grows counts by its growth */
    METRIC_ALLOCS,
    METRIC_LIVE,    /* the root path has the bytes that no function allocated */
    METRIC_SAMPLES, /* with the function on top */
    METRIC_COUNT,
};

/* A line of one function. A function's lines add up to at most its exclusive cost. */
struct line {
    uint32_t function, line;
    uint64_t hits; /* Lua's line events */
    uint64_t excl_ns;
    uint64_t fallbacks; /* instructions that called a metamethod */
    uint64_t c_calls;
};

enum combination {
    COMBINE_SUM,       /* adds up over call paths and over time */
    COMBINE_LEVEL,     /* adds up over call paths, but describes one moment */
    COMBINE_MAXIMUM,   /* does not add up */
    COMBINE_INCLUSIVE, /* the metric `of`, summed over a function's outermost paths and below */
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

/* Whether a snapshot with these contents stores the metric. */
static inline bool metric_is_held(enum metric metric, unsigned contents)
{
    return !(metrics[metric].needs & ~contents);
}

/* Whether the metric is both stored and measured: a sampled profile stores its calls as 0. */
static inline bool metric_is_known(enum metric metric, unsigned contents)
{
    return metric_is_held(metric, contents) &&
           !(metrics[metric].counts_calls && (contents & CONTENT_SAMPLES));
}

/* The option that collects a kind of content, such as "--memory". */
const char *snapshot_content_option(enum content content);

#endif
