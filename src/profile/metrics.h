/* metrics.h - the figures that a profile keeps for each function and call path. */
#ifndef LUATOP_PROFILE_METRICS_H
#define LUATOP_PROFILE_METRICS_H

enum metric {
    METRIC_CALLS, /* 0 with a cost: the call began before a reset, or before collection did */
    METRIC_EXCL,
    METRIC_INCL,
    METRIC_MAX,     /* the longest single call, open ones included */
    METRIC_LAP_MAX, /* the same, among calls that were open since the last lap began */
    METRIC_SAMPLES, /* with the function on top */
    METRIC_ALLOC,   /* a block that grows counts by its growth */
    METRIC_ALLOCS,
    METRIC_LIVE,
    METRIC_COUNT,
};

#endif
