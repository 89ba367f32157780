#include "profile/totals.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"

size_t totals_item_count(const struct accumulator *accumulator, enum item_kind kind)
{
    const size_t counts[ITEM_KIND_COUNT] = {
        [ITEM_PATH] = accumulator->paths.count,
        [ITEM_ROW] = accumulator->steps.row_count,
        [ITEM_PAIR] = accumulator->steps.pair_count,
        [ITEM_FUNCTION] = accumulator->function_count,
        [ITEM_PATH_CODE] = accumulator->paths.code_times.count,
        [ITEM_ROW_CODE] = accumulator->steps.code_times.count,
        [ITEM_BUCKET] = accumulator->times.bucket_count,
    };
    return counts[kind];
}

void totals_counters(const struct accumulator *accumulator, struct item item,
                     uint64_t counters[ITEM_MOST_COUNTERS])
{
    const void *first;
    if (item.kind == ITEM_PATH)
        first = (const char *)&accumulator->paths.nodes[item.index] + offsetof(struct path, calls);
    else if (item.kind == ITEM_ROW)
        first =
            (const char *)&accumulator->steps.rows[item.index] + offsetof(struct step_row, count);
    else if (item.kind == ITEM_PAIR)
        first = &accumulator->steps.pairs[item.index].count;
    else if (item.kind == ITEM_PATH_CODE)
        first = &accumulator->paths.code_times.items[item.index];
    else if (item.kind == ITEM_ROW_CODE)
        first = &accumulator->steps.code_times.items[item.index];
    else if (item.kind == ITEM_BUCKET)
        first =
            (const char *)&accumulator->times.buckets[item.index] + offsetof(struct bucket, count);
    else
        first = &accumulator->functions[item.index].track_max;
    memcpy(counters, first, item_counter_counts[item.kind] * sizeof *counters);
}

struct longest_call totals_longest_call(const struct function_totals *totals)
{
    return (struct longest_call){ MAX(totals->max.ns, totals->lap_max.ns),
                                  MAX(totals->max.cpu_ns, totals->lap_max.cpu_ns) };
}

/*
 * Short calls go unmeasured, but the longest is at least the average. And since it is measured on
 * another clock than the inclusive time, it could come out longer than that.
 */
static uint64_t longest_call(const struct function_totals *totals, uint64_t calls,
                             uint64_t measured_ns, uint64_t incl_ns)
{
    const uint64_t average =
        calls && !totals->has_uncounted_call ? (incl_ns + calls / 2) / calls : 0;
    return MIN(MAX(measured_ns, average), incl_ns);
}

/* The calls and inclusive times that the tree knows of are already in `figures`. */
static void read_totals(const struct accumulator *accumulator, struct function_totals *totals,
                        uint64_t figures[METRIC_COUNT], unsigned contents)
{
    const uint64_t calls = figures[METRIC_CALLS] += totals->overflow_calls;
    figures[METRIC_SAMPLES] = totals->samples;
    figures[METRIC_EXCL] = totals->excl.ns;
    figures[METRIC_WAIT] = totals->excl.wait_ns;
    figures[METRIC_INCL] += totals->overflow.ns;
    figures[METRIC_INCL_WAIT] += totals->overflow.wait_ns;
    if (!metric_is_known(METRIC_MAX, contents))
        return;
    const uint64_t incl_ns = figures[METRIC_INCL], cpu_ns = incl_ns - figures[METRIC_INCL_WAIT];
    totals->max = totals_longest_call(totals);
    figures[METRIC_MAX] = longest_call(totals, calls, totals->max.ns, incl_ns);
    figures[METRIC_CPU_MAX] = longest_call(totals, calls, totals->max.cpu_ns, cpu_ns);
    figures[METRIC_LAP_MAX] = MIN(totals->lap_max.ns, incl_ns);
    figures[METRIC_CPU_LAP_MAX] = MIN(totals->lap_max.cpu_ns, cpu_ns);
    if (metric_is_held(METRIC_MAX_BOUND, contents) && calls > totals->measured_calls)
        figures[METRIC_MAX_BOUND] = MAX(accumulator->max_bound_ns, SHORTEST_KNOWN_MAX_NS);
}

bool totals_read(struct accumulator *accumulator, struct snapshot *snapshot, bool begin_lap)
{
    const struct timeline *timeline = &accumulator->timeline;
    snapshot->timeline = array_copy(timeline->spans, timeline->count, sizeof *timeline->spans);
    snapshot->span_count = timeline->count;
    if (!snapshot->timeline || !paths_read(&accumulator->paths, snapshot))
        return false;
    snapshot->total_ns = accumulator->total_ns;
    if (timeline->count > 0)
        snapshot->timeline[timeline->count - 1].end_ns = snapshot->total_ns;

    for (size_t id = 0; id < snapshot->function_count; id++) {
        struct function_totals *totals = &accumulator->functions[id];
        read_totals(accumulator, totals, snapshot->functions[id].metrics, snapshot->contents);
        snapshot->functions[id].is_uncounted = totals->is_uncounted;
        snapshot->calls += snapshot->functions[id].metrics[METRIC_CALLS];
        if (begin_lap)
            totals->lap_max = (struct longest_call){ 0 };
    }
    for (size_t id = 0; id < accumulator->code_times.count; id++)
        memcpy(&snapshot->functions[id].metrics[METRIC_COMPILED],
               &accumulator->code_times.items[id], sizeof(struct code_time));
    return steps_read(&accumulator->steps, snapshot);
}
