/*
 * code_times.h - the time in which LuaJIT ran compiled code and interpreted code.
 *
 * Functions, call paths and lines each keep these in an array beside their other figures. It stays
 * empty for every other Lua, so the structures that a tracer touches at each call stay small.
 */
#ifndef LUATOP_PROFILE_CODE_TIMES_H
#define LUATOP_PROFILE_CODE_TIMES_H

#include "profile/metrics.h"

enum {
    CODE_TIME_COUNTERS = 3
};

/* The counters are the metrics from METRIC_COMPILED on, in their order. */
struct code_time {
    uint64_t ns[CODE_TIME_COUNTERS];
};

static inline enum metric code_time_metric(size_t counter)
{
    return (enum metric)(METRIC_COMPILED + counter);
}

/* Zeroed, it is empty. The items from `count` on have no such time. */
struct code_times {
    struct code_time *items;
    size_t count, capacity;
};

void code_times_free(struct code_times *times);

/* Makes the array reach this index. False when memory runs out. */
bool code_times_reach(struct code_times *times, size_t index);

static inline void code_time_add(struct code_time *sum, struct code_time time)
{
    for (size_t i = 0; i < CODE_TIME_COUNTERS; i++)
        sum->ns[i] += time.ns[i];
}

#endif
