/*
 * A snapshot can take tens of megabytes, so only one every two seconds is kept, as a mark. In
 * a mark, and in the latest snapshot, METRIC_LAP_MAX covers the time since the previous mark.
 */
#include "analysis/history.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "profile/difference.h"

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

static void record_interval(struct history *history, const struct snapshot *before,
                            const struct snapshot *after)
{
    const uint64_t cost_ns = growth(before->total_ns, after->total_ns);
    for (size_t i = 0; i < after->function_count; i++) {
        uint8_t *levels = history->trends[i].levels;
        const bool is_new = i >= before->function_count;
        if (is_new)
            history->trends[i] = (struct trend){ 0 };
        memmove(levels, levels + 1, TREND_LENGTH - 1);
        const uint64_t earlier_ns = is_new ? 0 : before->functions[i].metrics[METRIC_EXCL];
        levels[TREND_LENGTH - 1] =
            trend_level(growth(earlier_ns, after->functions[i].metrics[METRIC_EXCL]), cost_ns);
    }
    const uint64_t interval_ns = growth(before->elapsed_ns, after->elapsed_ns);
    const double calls = (double)growth(before->calls, after->calls);
    history->calls_per_second =
        interval_ns ? (uint64_t)(calls * (double)NS_PER_SECOND / (double)interval_ns + 0.5) : 0;
}

static void extend_lap(struct snapshot *snapshot, const struct snapshot *earlier)
{
    for (size_t i = 0; i < earlier->function_count; i++)
        if (snapshot->functions[i].metrics[METRIC_LAP_MAX] <
            earlier->functions[i].metrics[METRIC_LAP_MAX])
            snapshot->functions[i].metrics[METRIC_LAP_MAX] =
                earlier->functions[i].metrics[METRIC_LAP_MAX];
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
        extend_lap(next, latest);
        snapshot_free(latest);
    }
    while (history->mark_count > 1 && history->marks[1]->elapsed_ns + window_ns <= next->elapsed_ns)
        drop_first_mark(history);
}

bool history_add(struct history *history, struct snapshot *snapshot)
{
    if (!array_reserve(history->trends, history->trend_capacity, snapshot->function_count)) {
        snapshot_free(snapshot);
        return false;
    }
    if (history->latest && history->latest->resets != snapshot->resets)
        forget(history);
    static const struct snapshot start;
    record_interval(history, history->latest ? history->latest : &start, snapshot);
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
    for (size_t i = 1; i < history->mark_count; i++)
        extend_lap(recent, history->marks[i]);
    for (size_t i = 0; i < recent->function_count; i++)
        recent->functions[i].metrics[METRIC_MAX] = recent->functions[i].metrics[METRIC_LAP_MAX];
    return recent;
}

void history_free(struct history *history)
{
    forget(history);
    free(history->trends);
    *history = (struct history){ 0 };
}
