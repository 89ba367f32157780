#include "analysis/columns.h"

#include <string.h>

uint64_t column_average(uint64_t total, uint64_t count)
{
    return count ? (total + count / 2) / count : COLUMN_ABSENT;
}

uint64_t column_value(const struct column *column, const struct function *function)
{
    const uint64_t figure = function->metrics[column->metric];
    return column->per_call ? column_average(figure, function->metrics[METRIC_CALLS]) : figure;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is that of column.text */
static const char *name_text(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE])
{
    (void)buffer;
    return function->name;
}

/* clang-format off */
const struct column columns[COLUMN_COUNT] = {
    [COLUMN_POSITION] = { .name = "position", .title = "POSITION",
        .text = function_position,
        .help = "file and line of the definition" },
    [COLUMN_NAME] = { .name = "name", .title = "FUNCTION",
        .text = name_text,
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
        .help = "those bytes not yet freed (--memory)" },
};
/* clang-format on */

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
    return column->text
               ? column->text(function, buffer)
               : column_figure(column_unit(column), column_value(column, function), buffer);
}
