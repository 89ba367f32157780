#include "analysis/slow_list.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

const struct slow_column slow_columns[SLOW_COLUMN_COUNT] = {
    [SLOW_COLUMN_CALL] = { "CALL", "which call of its function it was" },
    [SLOW_COLUMN_BEGAN] = { "BEGAN", "since the start or the last reset" },
    [SLOW_COLUMN_ELAPSED] = { "ELAPSED", "from start to end; the next six add up to it" },
    [SLOW_COLUMN_FIRST_PART + PART_RUNNING] = { "RUNNING", "on a processor, outside the gc" },
    [SLOW_COLUMN_FIRST_PART + PART_GC] = { "GC", "in the garbage collector and finalizers" },
    [SLOW_COLUMN_FIRST_PART + PART_WAITING] = { "WAITING", "its thread was blocked" },
    [SLOW_COLUMN_FIRST_PART + PART_SUSPENDED] = { "SUSPENDED", "its coroutine had yielded" },
    [SLOW_COLUMN_FIRST_PART + PART_PREEMPTED] = { "PREEMPTED", "the system ran something else" },
    [SLOW_COLUMN_FIRST_PART + PART_OVERHEAD] = { "OVERHEAD", "luatop's own cost" },
};

/* The only call of its function, and it lasted for most of the run. */
static bool is_the_program(const struct snapshot *snapshot, const struct slow_call *call)
{
    return snapshot->functions[call->function].metrics[METRIC_CALLS] <= 1 &&
           call->elapsed_ns > snapshot->elapsed_ns / 2;
}

bool slow_list_build(struct table *list, const struct snapshot *snapshot, uint32_t function)
{
    *list = (struct table){ .rows = calloc(snapshot->slow_call_count + 1, sizeof *list->rows) };
    uint8_t *listed = calloc(snapshot->function_count, sizeof *listed);
    if (!listed)
        table_free(list);
    for (uint32_t i = 0; list->rows && i < snapshot->slow_call_count; i++) {
        const struct slow_call *call = &snapshot->slow_calls[i];
        if (function != SLOW_LIST_ALL) {
            if (call->function == function)
                list->rows[list->count++] = i;
        } else if (!call->is_duplicate && !is_the_program(snapshot, call) &&
                   listed[call->function] < SLOW_LIST_MOST_OF_ONE) {
            listed[call->function]++;
            list->rows[list->count++] = i;
        }
    }
    free(listed);
    return list->rows != NULL;
}

struct figure slow_list_time(uint64_t ns, bool is_estimate)
{
    struct figure figure = { "-" };
    if (ns != COLUMN_ABSENT)
        snprintf(figure.text, sizeof figure.text, "%s%.30s", is_estimate ? ESTIMATE_MARK : "",
                 units_format(UNIT_TIME, ns).text);
    return figure;
}

struct figure slow_list_moment(uint64_t ns)
{
    const uint64_t seconds = ns / NS_PER_SECOND;
    const unsigned ms = (unsigned)(ns / NS_PER_MS % 1000);
    struct figure figure;
    if (seconds < 100)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ".%03u s", seconds, ms);
    else
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ":%02u:%02u.%03u", seconds / 3600,
                 (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60), ms);
    return figure;
}

struct figure slow_list_cell(const struct slow_call *call, enum slow_column_id column)
{
    if (column == SLOW_COLUMN_CALL)
        return call->number ? units_format(UNIT_COUNT, call->number) : (struct figure){ "-" };
    if (column == SLOW_COLUMN_BEGAN)
        return slow_list_moment(call->start_ns);
    const uint64_t ns = column == SLOW_COLUMN_ELAPSED
                            ? call->elapsed_ns
                            : call->parts_ns[column - SLOW_COLUMN_FIRST_PART];
    return ns ? slow_list_time(ns, call->is_estimate) : (struct figure){ "" };
}
