#include "analysis/columns.h"

#include <string.h>

uint64_t column_average(uint64_t total, uint64_t count)
{
    return count ? (total + count / 2) / count : COLUMN_ABSENT;
}

static uint64_t calls(const struct function *function)
{
    return function->metrics[METRIC_CALLS];
}

static uint64_t exclusive(const struct function *function)
{
    return function->metrics[METRIC_EXCL];
}

static uint64_t inclusive(const struct function *function)
{
    return function->metrics[METRIC_INCL];
}

static uint64_t average_exclusive(const struct function *function)
{
    return column_average(function->metrics[METRIC_EXCL], function->metrics[METRIC_CALLS]);
}

static uint64_t average_inclusive(const struct function *function)
{
    return column_average(function->metrics[METRIC_INCL], function->metrics[METRIC_CALLS]);
}

static uint64_t longest_call(const struct function *function)
{
    return function->metrics[METRIC_MAX];
}

static uint64_t samples(const struct function *function)
{
    return function->metrics[METRIC_SAMPLES];
}

static uint64_t bytes_allocated(const struct function *function)
{
    return function->metrics[METRIC_ALLOC];
}

static uint64_t allocations(const struct function *function)
{
    return function->metrics[METRIC_ALLOCS];
}

static uint64_t bytes_live(const struct function *function)
{
    return function->metrics[METRIC_LIVE];
}

static uint64_t node_calls(const struct snapshot *snapshot, size_t node)
{
    return snapshot->nodes[node].calls;
}

static uint64_t node_exclusive(const struct snapshot *snapshot, size_t node)
{
    return snapshot->nodes[node].excl_ns;
}

static uint64_t node_samples(const struct snapshot *snapshot, size_t node)
{
    return snapshot->node_samples[node];
}

static uint64_t node_bytes_allocated(const struct snapshot *snapshot, size_t node)
{
    return snapshot->node_memory[node].alloc_bytes;
}

static uint64_t node_allocations(const struct snapshot *snapshot, size_t node)
{
    return snapshot->node_memory[node].allocs;
}

static uint64_t node_bytes_live(const struct snapshot *snapshot, size_t node)
{
    return snapshot->node_memory[node].live_bytes;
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
        .unit = UNIT_COUNT, .value = calls, .of_node = node_calls, .counts_calls = true,
        .help = "exact number of calls" },
    [COLUMN_AVG_EXCL] = { .name = "avg-excl", .title = "AVG-EXCL", .csv_title = "avg_excl_ns",
        .unit = UNIT_TIME, .value = average_exclusive, .counts_calls = true,
        .help = "exclusive time per call" },
    [COLUMN_EXCL] = { .name = "excl", .title = "EXCL", .csv_title = "excl_ns",
        .unit = UNIT_TIME, .value = exclusive, .of_node = node_exclusive,
        .help = "time in the function's own code" },
    [COLUMN_AVG_INCL] = { .name = "avg-incl", .title = "AVG-INCL", .csv_title = "avg_incl_ns",
        .unit = UNIT_TIME, .value = average_inclusive, .counts_calls = true,
        .help = "inclusive time per call" },
    [COLUMN_INCL] = { .name = "incl", .title = "INCL", .csv_title = "incl_ns",
        .unit = UNIT_TIME, .value = inclusive,
        .help = "time in the function and its callees" },
    [COLUMN_MAX] = { .name = "max", .title = "MAX", .csv_title = "max_ns",
        .unit = UNIT_TIME, .value = longest_call, .counts_calls = true,
        .help = "the longest single call" },
    [COLUMN_SAMPLES] = { .name = "samples", .title = "SAMPLES", .csv_title = "samples",
        .unit = UNIT_COUNT, .value = samples, .of_node = node_samples,
        .needs = CONTENT_SAMPLES,
        .help = "samples with the function on top (--mode sample)" },
    [COLUMN_ALLOC] = { .name = "alloc", .title = "ALLOC", .csv_title = "alloc_bytes",
        .unit = UNIT_BYTES, .value = bytes_allocated, .of_node = node_bytes_allocated,
        .needs = CONTENT_MEMORY,
        .help = "bytes that its own code allocated (--memory)" },
    [COLUMN_ALLOCS] = { .name = "allocs", .title = "ALLOCS", .csv_title = "allocs",
        .unit = UNIT_COUNT, .value = allocations, .of_node = node_allocations,
        .needs = CONTENT_MEMORY,
        .help = "number of those allocations (--memory)" },
    [COLUMN_LIVE] = { .name = "live", .title = "LIVE", .csv_title = "live_bytes",
        .unit = UNIT_BYTES, .value = bytes_live, .of_node = node_bytes_live,
        .needs = CONTENT_MEMORY,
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
    return !(column->needs & ~contents) && !(column->counts_calls && (contents & CONTENT_SAMPLES));
}

bool column_check(const struct column *column, unsigned contents, struct error *error)
{
    if (column->needs & ~contents)
        return error_set(error, "--sort %s needs a profile made with %s", column->name,
                         snapshot_content_option(column->needs));
    return column_is_shown(column, contents) ||
           error_set(error, "--sort %s: sampling does not see single calls", column->name);
}

const struct column *column_weight(const struct column *sort, unsigned contents)
{
    return sort->needs & contents & CONTENT_MEMORY ? sort : &columns[COLUMN_EXCL];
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
    return column->text ? column->text(function, buffer)
                        : column_figure(column->unit, column->value(function), buffer);
}
