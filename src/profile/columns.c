#include "profile/columns.h"

#include <string.h>

static uint64_t per_call(const struct function *function, uint64_t total)
{
    return function->calls ? (total + function->calls / 2) / function->calls : COLUMN_ABSENT;
}

static uint64_t calls(const struct function *function)
{
    return function->calls;
}

static uint64_t exclusive(const struct function *function)
{
    return function->excl_ns;
}

static uint64_t inclusive(const struct function *function)
{
    return function->incl_ns;
}

static uint64_t average_exclusive(const struct function *function)
{
    return per_call(function, function->excl_ns);
}

static uint64_t average_inclusive(const struct function *function)
{
    return per_call(function, function->incl_ns);
}

static uint64_t longest_call(const struct function *function)
{
    return function->max_ns;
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
        .unit = UNIT_COUNT, .value = calls,
        .help = "exact number of calls" },
    [COLUMN_AVG_EXCL] = { .name = "avg-excl", .title = "AVG-EXCL", .csv_title = "avg_excl_ns",
        .unit = UNIT_TIME, .value = average_exclusive,
        .help = "exclusive time per call" },
    [COLUMN_EXCL] = { .name = "excl", .title = "EXCL", .csv_title = "excl_ns",
        .unit = UNIT_TIME, .value = exclusive,
        .help = "time in the function's own code" },
    [COLUMN_AVG_INCL] = { .name = "avg-incl", .title = "AVG-INCL", .csv_title = "avg_incl_ns",
        .unit = UNIT_TIME, .value = average_inclusive,
        .help = "inclusive time per call" },
    [COLUMN_INCL] = { .name = "incl", .title = "INCL", .csv_title = "incl_ns",
        .unit = UNIT_TIME, .value = inclusive,
        .help = "time in the function and its callees" },
    [COLUMN_MAX] = { .name = "max", .title = "MAX", .csv_title = "max_ns",
        .unit = UNIT_TIME, .value = longest_call,
        .help = "the longest single call" },
};
/* clang-format on */

const struct column *column_named(const char *name)
{
    for (const struct column *column = columns; column < columns + COLUMN_COUNT; column++)
        if (strcmp(column->name, name) == 0)
            return column;
    return NULL;
}

const char *column_cell(const struct column *column, const struct function *function,
                        char buffer[SNAPSHOT_POSITION_SIZE])
{
    if (column->text)
        return column->text(function, buffer);
    const uint64_t value = column->value(function);
    if (value == COLUMN_ABSENT)
        return "-";
    const struct figure figure = units_format(column->unit, value);
    return memcpy(buffer, figure.text, sizeof figure.text);
}
