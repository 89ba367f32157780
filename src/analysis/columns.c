#include "analysis/columns.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"

uint64_t column_average(uint64_t total, uint64_t count)
{
    return count ? (total + count / 2) / count : COLUMN_ABSENT;
}

uint64_t column_calls(const struct function *function, uint64_t calls)
{
    return function->is_sampled || (calls == 0 && function->is_uncounted) ? COLUMN_ABSENT : calls;
}

uint64_t column_per_call(const struct function *function, uint64_t total, uint64_t calls)
{
    return function->is_sampled || function->is_uncounted ? COLUMN_ABSENT
                                                          : column_average(total, calls);
}

/* The gc, which is a marker, has no calls either, but its pauses may have been measured. */
static bool has_longest_call(const struct function *function)
{
    const uint64_t *figures = function->metrics;
    if (function->is_sampled)
        return false;
    return !function->is_uncounted || (function->kind == FUNCTION_MARKER &&
                                       (figures[METRIC_MAX] || figures[METRIC_MAX_BOUND]));
}

static uint64_t longest_call_bound(const struct function *function)
{
    const uint64_t *figures = function->metrics;
    return has_longest_call(function) && figures[METRIC_MAX_BOUND] &&
                   figures[METRIC_MAX] < SHORTEST_KNOWN_MAX_NS
               ? MAX(figures[METRIC_MAX_BOUND], figures[METRIC_MAX])
               : COLUMN_ABSENT;
}

uint64_t column_value(const struct column *column, const struct function *function)
{
    const uint64_t figure = function->metrics[column->metric];
    if (column->per_call)
        return column_per_call(function, figure, function->metrics[METRIC_CALLS]);
    switch (column->metric) {
    case METRIC_CALLS:
        return column_calls(function, figure);
    case METRIC_MAX:
        return has_longest_call(function) ? figure : COLUMN_ABSENT;
    case METRIC_MAX_BOUND:
        return longest_call_bound(function);
    case METRIC_AVG_ELAPSED:
    case METRIC_P50:
    case METRIC_P99:
        return function->is_sampled || figure < SHORTEST_BUCKETED_NS ? COLUMN_ABSENT : figure;
    default:
        return figure;
    }
}

uint64_t column_bound(const struct column *column, const struct function *function)
{
    return column->metric == METRIC_MAX ? longest_call_bound(function) : COLUMN_ABSENT;
}

struct figure column_format_bound(uint64_t bound_ns)
{
    static const char *const suffixes[] = { "ns", "us", "ms", "s" };
    const uint64_t step = 1000;
    size_t unit = 0;
    for (; bound_ns >= step && unit + 1 < ARRAY_LENGTH(suffixes); unit++)
        bound_ns = (bound_ns + step - 1) / step;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "<%" PRIu64 " %s", bound_ns, suffixes[unit]);
    return figure;
}

const char *column_marked_name(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE])
{
    if (!function_has_inlined_calls(function))
        return function->name;
    snprintf(buffer, SNAPSHOT_POSITION_SIZE, "%s " INLINED_MARK, function->name);
    return buffer;
}

/* clang-format off */
const struct column columns[COLUMN_COUNT] = {
    [COLUMN_POSITION] = { .name = "position", .title = "POSITION",
        .text = function_position,
        .help = "file and line of the definition" },
    [COLUMN_NAME] = { .name = "name", .title = "FUNCTION",
        .text = column_marked_name,
        .help = "the name at the definition" },
    [COLUMN_CALLS] = { .name = "calls", .title = "CALLS", .csv_title = "calls",
        .metric = METRIC_CALLS, .csv_place = 0, .always_compared = true,
        .help = "exact number of calls" },
    [COLUMN_AVG_EXCL] = { .name = "avg-excl", .title = "AVG-EXCL", .csv_title = "avg_excl_ns",
        .metric = METRIC_EXCL, .csv_place = 3, .per_call = true,
        .help = "exclusive time per call" },
    [COLUMN_EXCL] = { .name = "excl", .title = "EXCL", .csv_title = "excl_ns",
        .metric = METRIC_EXCL, .csv_place = 1, .always_compared = true,
        .help = "time in the function's own code" },
    [COLUMN_AVG_INCL] = { .name = "avg-incl", .title = "AVG-INCL", .csv_title = "avg_incl_ns",
        .metric = METRIC_INCL, .csv_place = 4, .per_call = true,
        .help = "inclusive time per call" },
    [COLUMN_INCL] = { .name = "incl", .title = "INCL", .csv_title = "incl_ns",
        .metric = METRIC_INCL, .csv_place = 2, .always_compared = true,
        .help = "time in the function and its callees" },
    [COLUMN_MAX] = { .name = "max", .title = "MAX", .csv_title = "max_ns",
        .metric = METRIC_MAX, .csv_place = 5,
        .help = "the longest single call" },
    [COLUMN_ELAPSED] = { .name = "elapsed", .title = "ELAPSED", .csv_title = "elapsed_ns",
        .metric = METRIC_AVG_ELAPSED, .csv_place = 12,
        .help = "average from a call's start to its end, across yields" },
    [COLUMN_P50] = { .name = "p50", .title = "P50", .csv_title = "p50_ns",
        .metric = METRIC_P50, .csv_place = 13,
        .help = "the median of those elapsed times" },
    [COLUMN_P99] = { .name = "p99", .title = "P99", .csv_title = "p99_ns",
        .metric = METRIC_P99, .csv_place = 14,
        .help = "the elapsed time that 1 call in 100 exceeds" },
    [COLUMN_WAIT] = { .name = "wait", .title = "WAIT", .csv_title = "wait_ns",
        .metric = METRIC_WAIT, .csv_place = 10, .is_part = true, .always_compared = true,
        .help = "time blocked in its own code; not in EXCL on the CPU clock" },
    [COLUMN_COMPILED] = { .name = "compiled", .title = "COMPILED", .csv_title = "compiled_ns",
        .metric = METRIC_COMPILED, .csv_place = 15, .is_part = true, .always_compared = true,
        .help = "the part of EXCL in compiled code (LuaJIT)" },
    [COLUMN_INTERPRETED] = { .name = "interpreted", .title = "INTERP", .csv_title = "interpreted_ns",
        .metric = METRIC_INTERPRETED, .csv_place = 16, .is_part = true, .always_compared = true,
        .help = "the part of EXCL in the interpreter (LuaJIT)" },
    [COLUMN_SAMPLES] = { .name = "samples", .title = "SAMPLES", .csv_title = "samples",
        .metric = METRIC_SAMPLES, .csv_place = 9,
        .help = "samples with the function on top (--mode sample)" },
    [COLUMN_ALLOC] = { .name = "alloc", .title = "ALLOC", .csv_title = "alloc_bytes",
        .metric = METRIC_ALLOC, .csv_place = 6,
        .help = "bytes that its own code allocated (--memory)" },
    [COLUMN_ALLOCS] = { .name = "allocs", .title = "ALLOCS", .csv_title = "allocs",
        .metric = METRIC_ALLOCS, .csv_place = 7,
        .help = "number of those allocations (--memory)" },
    [COLUMN_LIVE] = { .name = "live", .title = "LIVE", .csv_title = "live_bytes",
        .metric = METRIC_LIVE, .csv_place = 8,
        .help = "those bytes that survived the latest collection (--memory)" },
    [COLUMN_PEAK] = { .name = "peak", .title = "PEAK", .csv_title = "peak_bytes",
        .metric = METRIC_PEAK, .csv_place = 18,
        .help = "its live bytes when the heap's were highest (--memory)" },
    [COLUMN_GROWTH] = { .name = "growth", .title = "GROWTH", .csv_title = "growth_bytes",
        .metric = METRIC_GROWTH, .csv_place = 19,
        .help = "rise in live bytes over recent collections (--memory)" },
};
/* clang-format on */

struct column_fields column_select_fields(unsigned contents)
{
    static const struct column others[COLUMN_MOST_FIELDS - COLUMN_COUNT] = {
        { .csv_title = "max_bound_ns", .metric = METRIC_MAX_BOUND, .csv_place = 11 },
        { .csv_title = "with_inlined_ns", .metric = METRIC_WITH_INLINED, .csv_place = 17 },
    };
    struct column_fields fields = { .count = 0 };
    for (unsigned place = 0; place < COLUMN_MOST_FIELDS; place++) {
        for (size_t i = 0; i < COLUMN_MOST_FIELDS; i++) {
            const struct column *column =
                i < COLUMN_COUNT ? &columns[i] : &others[i - COLUMN_COUNT];
            if (column->csv_title && column->csv_place == place &&
                metric_is_held(column->metric, contents))
                fields.columns[fields.count++] = column;
        }
    }
    return fields;
}

const struct column *column_named(const char *name)
{
    for (const struct column *column = columns; column < columns + COLUMN_COUNT; column++)
        if (strcmp(column->name, name) == 0)
            return column;
    return NULL;
}

bool column_is_shown(const struct column *column, unsigned contents)
{
    return !column->csv_title || (metric_is_known(column->metric, contents) &&
                                  (!column->per_call || metric_is_known(METRIC_CALLS, contents)));
}

bool column_check(const struct column *column, unsigned contents, struct error *error)
{
    if (column_needs(column) == CONTENT_GROWTH && (contents & CONTENT_MEMORY) &&
        !(contents & CONTENT_GROWTH))
        return error_set(error, "--sort %s needs a profile made with a newer luatop", column->name);
    if (column_needs(column) & ~contents)
        return error_set(error, "--sort %s needs a profile made with %s", column->name,
                         snapshot_content_option(column_needs(column)));
    return column_is_shown(column, contents) ||
           error_set(error, "--sort %s: sampling does not see single calls", column->name);
}

const struct column *column_weight(const struct column *sort, unsigned contents)
{
    return metrics[sort->metric].caption && !sort->per_call &&
                   metric_is_held(sort->metric, contents)
               ? sort
               : &columns[COLUMN_EXCL];
}

uint64_t column_total(const struct column *weight, const struct snapshot *snapshot)
{
    if (weight == &columns[COLUMN_EXCL])
        return snapshot->total_ns;
    uint64_t total = 0;
    for (size_t i = 0; i < snapshot->function_count; i++)
        total += snapshot->functions[i].metrics[weight->metric];
    return total;
}

const char *column_figure(enum unit unit, uint64_t value, char buffer[SNAPSHOT_POSITION_SIZE])
{
    if (value == COLUMN_ABSENT)
        return "-";
    const struct figure figure = units_format(unit, value);
    return memcpy(buffer, figure.text, sizeof figure.text);
}

const char *column_cell(const struct column *column, const struct function *function,
                        char buffer[SNAPSHOT_POSITION_SIZE])
{
    if (column->text)
        return column->text(function, buffer);
    const uint64_t bound_ns = column_bound(column, function);
    if (bound_ns == COLUMN_ABSENT)
        return column_figure(column_unit(column), column_value(column, function), buffer);
    const struct figure bound = column_format_bound(bound_ns);
    return memcpy(buffer, bound.text, sizeof bound.text);
}
