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

static bool lies_within(const struct slow_call *inner, const struct slow_call *outer)
{
    return inner != outer && inner->track == outer->track && inner->start_ns >= outer->start_ns &&
           inner->start_ns + inner->elapsed_ns <= outer->start_ns + outer->elapsed_ns;
}

/* A chunk's or a main loop's only call, which lasted for nearly the whole run. */
static bool is_the_program(const struct snapshot *snapshot, const struct slow_call *call)
{
    const struct function *function = &snapshot->functions[call->function];
    const uint64_t run_ns = snapshot->window_start_ns + snapshot->elapsed_ns;
    if (function->metrics[METRIC_CALLS] > 1)
        return false;
    if (function->kind == FUNCTION_LUA && function->line == 0)
        return call->elapsed_ns > run_ns / 2;
    for (size_t i = 0; call->elapsed_ns > run_ns - run_ns / 10 && i < snapshot->slow_call_count;
         i++)
        if (!snapshot->slow_calls[i].is_duplicate && lies_within(&snapshot->slow_calls[i], call))
            return true;
    return false;
}

static bool ran_throughout(const struct slow_call *call)
{
    return call->parts_ns[PART_SUSPENDED] == 0;
}

/* Of two calls on one track that were never suspended, one lies within the other only as a callee.
 */
bool slow_list_is_repeat(const struct snapshot *snapshot, const struct slow_call *call)
{
    for (const struct slow_call *outer = call; !call->is_duplicate && ran_throughout(call) &&
                                               outer > snapshot->slow_calls &&
                                               outer[-1].elapsed_ns / 2 < call->elapsed_ns;) {
        outer--;
        if (lies_within(call, outer) && !outer->is_duplicate && ran_throughout(outer) &&
            snapshot->functions[outer->function].line > 0 && !is_the_program(snapshot, outer))
            return true;
    }
    return call->is_duplicate;
}

/* Calls that take about as long as their function's median are all alike, so one is enough. */
static unsigned most_rows(const struct snapshot *snapshot, const struct slow_call *call)
{
    const uint64_t median_ns = snapshot->functions[call->function].metrics[METRIC_P50];
    return call->elapsed_ns < median_ns + median_ns / 2 ? 1 : SLOW_LIST_MOST_OF_ONE;
}

/* A duplicate that has most of the program's time stands for its chain in the program's place. */
static bool stands_in(const struct table *list, const struct snapshot *snapshot,
                      const struct slow_call *call, const struct slow_call *program)
{
    if (!call->is_duplicate || !program || !lies_within(call, program) ||
        call->elapsed_ns < program->elapsed_ns / 2)
        return false;
    for (size_t row = 0; row < list->count; row++)
        if (lies_within(call, &snapshot->slow_calls[list->rows[row]]))
            return false;
    return true;
}

/* The gc and the compiler interrupt the program. Other markers, such as the host, are no calls. */
static bool is_call_or_pause(const struct snapshot *snapshot, uint32_t function)
{
    return snapshot->functions[function].kind != FUNCTION_MARKER ||
           function == snapshot->gc_function || function == snapshot->jit_function;
}

static bool list_all(struct table *list, const struct snapshot *snapshot)
{
    uint8_t *listed = calloc(snapshot->function_count, sizeof *listed);
    if (!listed)
        return false;
    const struct slow_call *program = NULL;
    for (uint32_t i = 0; i < snapshot->slow_call_count; i++) {
        const struct slow_call *call = &snapshot->slow_calls[i];
        if (!is_call_or_pause(snapshot, call->function))
            continue;
        if (is_the_program(snapshot, call)) {
            program = call->is_duplicate ? program : call;
        } else if (listed[call->function] < most_rows(snapshot, call) &&
                   (!slow_list_is_repeat(snapshot, call) ||
                    stands_in(list, snapshot, call, program))) {
            listed[call->function]++;
            list->rows[list->count++] = i;
        }
    }
    free(listed);
    return true;
}

bool slow_list_build(struct table *list, const struct snapshot *snapshot, uint32_t function)
{
    *list = (struct table){ .rows = calloc(snapshot->slow_call_count + 1, sizeof *list->rows) };
    if (!list->rows || (function == SLOW_LIST_ALL && !list_all(list, snapshot))) {
        table_free(list);
        return false;
    }
    for (uint32_t i = 0; function != SLOW_LIST_ALL && i < snapshot->slow_call_count; i++)
        if (snapshot->slow_calls[i].function == function)
            list->rows[list->count++] = i;
    return true;
}

bool slow_list_part_matters(const struct table *list, const struct snapshot *snapshot,
                            enum call_part part)
{
    for (size_t row = 0; row < list->count; row++) {
        const struct slow_call *call = &snapshot->slow_calls[list->rows[row]];
        if (call->parts_ns[part] > call->elapsed_ns / 50)
            return true;
    }
    return false;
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
