#include "profile/compare.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profile/match.h"
#include "profile/table.h"

const struct compare_column compare_columns[COMPARE_COLUMN_COUNT] = {
    { "POSITION", &columns[COLUMN_POSITION], COMPARE_TEXT, false },
    { "FUNCTION", &columns[COLUMN_NAME], COMPARE_TEXT, false },
    { "MARK", NULL, COMPARE_MARK, false },
    { "CALLS", &columns[COLUMN_CALLS], COMPARE_NOW, false },
    { "CALLS+/-", &columns[COLUMN_CALLS], COMPARE_DIFFERENCE, false },
    { "AVG-EXCL", &columns[COLUMN_AVG_EXCL], COMPARE_NOW, true },
    { "AVG-EXCL+/-", &columns[COLUMN_AVG_EXCL], COMPARE_DIFFERENCE, true },
    { "EXCL", &columns[COLUMN_EXCL], COMPARE_NOW, false },
    { "EXCL+/-", &columns[COLUMN_EXCL], COMPARE_DIFFERENCE, false },
    { "EXCL%", &columns[COLUMN_EXCL], COMPARE_SHARE, false },
    { "AVG-INCL", &columns[COLUMN_AVG_INCL], COMPARE_NOW, true },
    { "AVG-INCL+/-", &columns[COLUMN_AVG_INCL], COMPARE_DIFFERENCE, true },
    { "INCL", &columns[COLUMN_INCL], COMPARE_NOW, false },
    { "INCL+/-", &columns[COLUMN_INCL], COMPARE_DIFFERENCE, false },
    { "MAX", &columns[COLUMN_MAX], COMPARE_NOW, true },
    { "MAX+/-", &columns[COLUMN_MAX], COMPARE_DIFFERENCE, true },
};

bool compare_build(struct comparison *comparison, const struct snapshot *base,
                   const struct snapshot *now)
{
    *comparison = (struct comparison){ .base = base, .now = now };
    comparison->rows = match_functions(base, now, &comparison->count);
    return comparison->rows != NULL;
}

void compare_free(struct comparison *comparison)
{
    free(comparison->rows);
    *comparison = (struct comparison){ 0 };
}

const struct function *change_function(const struct change *change)
{
    return change->now ? change->now : change->base;
}

const char *change_mark(const struct change *change)
{
    if (!change->base)
        return "new";
    return change->now ? "" : "gone";
}

struct difference change_difference(const struct change *change, const struct column *column)
{
    static const struct function never_ran;
    return (struct difference){ column->value(change->base ? change->base : &never_ran),
                                column->value(change->now ? change->now : &never_ran) };
}

uint64_t difference_size(struct difference difference)
{
    if (difference.base == COLUMN_ABSENT || difference.now == COLUMN_ABSENT)
        return COLUMN_ABSENT;
    return difference.now > difference.base ? difference.now - difference.base
                                            : difference.base - difference.now;
}

static struct figure with_sign(struct difference difference, enum unit unit, uint64_t size)
{
    const char *sign = difference.now > difference.base ? "+" : "-";
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%.30s", size ? sign : "",
             units_format(unit, size).text);
    return figure;
}

struct figure difference_format(struct difference difference, enum unit unit)
{
    const uint64_t size = difference_size(difference);
    return size == COLUMN_ABSENT ? (struct figure){ "-" } : with_sign(difference, unit, size);
}

struct figure difference_format_share(struct difference difference)
{
    /* Past this factor a percentage says nothing, and at last it would overflow. */
    const uint64_t largest_factor = 1000000000;
    const uint64_t size = difference_size(difference);
    if (size == COLUMN_ABSENT || size / largest_factor >= difference.base)
        return (struct figure){ "-" };
    return with_sign(difference, UNIT_SHARE, units_share(size, difference.base));
}

struct order {
    const struct column *column;
    int direction;
};

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct column *column = order->column;
    const struct change *a = left, *b = right;
    const struct function *first = change_function(a), *second = change_function(b);
    const int result =
        column->value
            ? table_compare_values(difference_size(change_difference(a, column)),
                                   difference_size(change_difference(b, column)), order->direction)
            : order->direction * column->compare(first, second);
    if (result)
        return result;
    if (!a->now != !b->now)
        return a->now ? -1 : 1;
    return (first > second) - (first < second);
}

void compare_sort(struct comparison *comparison, const struct column *sort, bool reversed)
{
    struct order order = { sort, reversed ? -1 : 1 };
    qsort_r(comparison->rows, comparison->count, sizeof *comparison->rows, compare_changes, &order);
}

bool compare_column_is_shown(const struct compare_column *column, const struct column *sort)
{
    return !column->only_when_sorted || column->column == sort;
}

const char *compare_cell(const struct compare_column *column, const struct change *change,
                         char buffer[SNAPSHOT_POSITION_SIZE])
{
    if (column->aspect == COMPARE_MARK)
        return change_mark(change);
    if (column->aspect == COMPARE_TEXT)
        return column_cell(column->column, change_function(change), buffer);
    if (column->aspect == COMPARE_NOW)
        return change->now ? column_cell(column->column, change->now, buffer) : "-";

    const struct difference difference = change_difference(change, column->column);
    const struct figure figure = column->aspect == COMPARE_SHARE
                                     ? difference_format_share(difference)
                                     : difference_format(difference, column->column->unit);
    return memcpy(buffer, figure.text, sizeof figure.text);
}
