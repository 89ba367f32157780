/*
 * A snapshot can take tens of megabytes, so only one every two seconds is kept, as a mark. In
 * a mark, and in the latest snapshot, the lap maxima cover the time since the previous mark.
 */
#include "analysis/history.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/difference.h"
#include "profile/duration.h"

static const uint64_t mark_spacing_ns = 2 * NS_PER_SECOND, window_ns = 4 * NS_PER_SECOND;

static void drop_first_mark(struct history *history)
{
    snapshot_free(history->marks[0]);
    history->mark_count--;
    for (size_t i = 0; i < history->mark_count; i++)
        history->marks[i] = history->marks[i + 1];
}

static void forget(struct history *history)
{
    while (history->mark_count > 0)
        drop_first_mark(history);
    snapshot_free(history->latest);
    history->latest = NULL;
}

static uint8_t trend_level(uint64_t part, uint64_t whole)
{
    uint8_t level = 0;
    while (level < TREND_LEVELS && part * TREND_LEVELS * TREND_LEVELS > whole * level * level)
        level++;
    return level;
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

/* A function's exclusive time between two snapshots. */
static struct duration time_between(const struct snapshot *before, const struct snapshot *after,
                                    size_t function)
{
    static const uint64_t none[METRIC_COUNT];
    const uint64_t *now = after->functions[function].metrics;
    const uint64_t *earlier =
        function < before->function_count ? before->functions[function].metrics : none;
    const uint64_t ns = growth(earlier[METRIC_EXCL], now[METRIC_EXCL]);
    return (struct duration){ ns, MIN(ns, growth(earlier[METRIC_WAIT], now[METRIC_WAIT])) };
}

static void add_level(uint8_t levels[TREND_LENGTH], uint64_t part, uint64_t whole)
{
    memmove(levels, levels + 1, TREND_LENGTH - 1);
    levels[TREND_LENGTH - 1] = trend_level(part, whole);
}

static void record_interval(struct history *history, const struct snapshot *before,
                            const struct snapshot *after)
{
    const uint64_t cost_ns = growth(before->total_ns, after->total_ns);
    uint64_t wait_ns = 0;
    for (size_t i = 0; i < after->function_count; i++)
        wait_ns += time_between(before, after, i).wait_ns;
    for (size_t i = 0; i < after->function_count; i++) {
        struct trend *trend = &history->trends[i];
        const struct duration time = time_between(before, after, i);
        if (i >= before->function_count)
            *trend = (struct trend){ 0 };
        add_level(trend->levels, time.ns, cost_ns);
        add_level(trend->cpu_levels, time.ns - time.wait_ns, growth(wait_ns, cost_ns));
    }
    const uint64_t interval_ns = growth(before->elapsed_ns, after->elapsed_ns);
    const double calls = (double)growth(before->calls, after->calls);
    history->calls_per_second =
        interval_ns ? (uint64_t)(calls * (double)NS_PER_SECOND / (double)interval_ns + 0.5) : 0;
}

/* Between collections, the latest place follows what is freed or found to be unreachable. */
static void record_live(struct history *history, const struct snapshot *before,
                        const struct snapshot *after)
{
    const bool is_new = after->gc_cycles != before->gc_cycles;
    for (size_t i = 0; i < after->function_count; i++) {
        float *bytes = history->live_trends[i].bytes;
        if (i >= MIN(before->function_count, history->live_trend_count))
            history->live_trends[i] = (struct live_trend){ 0 };
        if (is_new)
            memmove(bytes, bytes + 1, (TREND_LENGTH - 1) * sizeof *bytes);
        bytes[TREND_LENGTH - 1] = (float)after->functions[i].metrics[METRIC_LIVE];
    }
    history->live_trend_count = after->function_count;
}

const uint8_t *history_live_levels(const struct history *history, uint32_t function,
                                   uint8_t levels[TREND_LENGTH])
{
    memset(levels, 0, TREND_LENGTH);
    if (function >= history->live_trend_count)
        return levels;
    const float *bytes = history->live_trends[function].bytes;
    float least = FLT_MAX, most = 0;
    for (size_t i = 0; i < TREND_LENGTH; i++) {
        least = bytes[i] > 0 ? MIN(least, bytes[i]) : least;
        most = MAX(most, bytes[i]);
    }
    const float range = MAX(most - least, most / TREND_LEVELS);
    for (size_t i = 0; i < TREND_LENGTH; i++)
        if (bytes[i] > 0)
            levels[i] = (uint8_t)(1.5F + (bytes[i] - least) / range * (TREND_LEVELS - 1));
    return levels;
}

static void extend_lap(struct snapshot *snapshot, const struct snapshot *earlier, size_t function)
{
    if (function >= earlier->function_count)
        return;
    uint64_t *now = snapshot->functions[function].metrics;
    const uint64_t *before = earlier->functions[function].metrics;
    now[METRIC_LAP_MAX] = MAX(now[METRIC_LAP_MAX], before[METRIC_LAP_MAX]);
    now[METRIC_CPU_LAP_MAX] = MAX(now[METRIC_CPU_LAP_MAX], before[METRIC_CPU_LAP_MAX]);
}

static void retire_latest(struct history *history, struct snapshot *next)
{
    struct snapshot *latest = history->latest;
    const size_t count = history->mark_count;
    const uint64_t marked_ns = count ? history->marks[count - 1]->elapsed_ns : 0;
    if (growth(marked_ns, latest->elapsed_ns) >= mark_spacing_ns) {
        if (count == HISTORY_MARKS)
            drop_first_mark(history);
        history->marks[history->mark_count++] = latest;
    } else {
        for (size_t i = 0; i < latest->function_count; i++)
            extend_lap(next, latest, i);
        snapshot_free(latest);
    }
    while (history->mark_count > 1 && history->marks[1]->elapsed_ns + window_ns <= next->elapsed_ns)
        drop_first_mark(history);
}

bool history_add(struct history *history, struct snapshot *snapshot)
{
    const size_t live_count = snapshot->contents & CONTENT_MEMORY ? snapshot->function_count : 0;
    if (!array_reserve(history->trends, history->trend_capacity, snapshot->function_count) ||
        !array_reserve(history->live_trends, history->live_trend_capacity, live_count)) {
        snapshot_free(snapshot);
        return false;
    }
    if (history->latest && history->latest->resets != snapshot->resets)
        forget(history);
    static const struct snapshot start;
    record_interval(history, history->latest ? history->latest : &start, snapshot);
    if (live_count > 0)
        record_live(history, history->latest ? history->latest : &start, snapshot);
    memmove(history->heap_bytes, history->heap_bytes + 1,
            sizeof history->heap_bytes - sizeof *history->heap_bytes);
    history->heap_bytes[TREND_LENGTH - 1] = snapshot->heap_bytes;
    if (history->latest)
        retire_latest(history, snapshot);
    history->latest = snapshot;
    return true;
}

struct snapshot *history_recent(const struct history *history)
{
    struct snapshot *recent = snapshot_copy(history->latest);
    if (!recent || history->mark_count == 0 ||
        history->marks[0]->elapsed_ns + window_ns > recent->elapsed_ns)
        return recent;
    if (!snapshot_subtract(recent, history->marks[0])) {
        snapshot_free(recent);
        return NULL;
    }
    for (size_t i = 0; i < recent->function_count; i++) {
        for (size_t mark = 1; mark < history->mark_count; mark++)
            extend_lap(recent, history->marks[mark], i);
        uint64_t *figures = recent->functions[i].metrics;
        figures[METRIC_MAX] = figures[METRIC_LAP_MAX];
        figures[METRIC_CPU_MAX] = figures[METRIC_CPU_LAP_MAX];
    }
    return recent;
}

void history_free(struct history *history)
{
    forget(history);
    free(history->trends);
    free(history->live_trends);
    *history = (struct history){ 0 };
}
