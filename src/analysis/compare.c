#include "analysis/compare.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/table.h"
#include "analysis/without_gc.h"
#include "base/array.h"

struct compare_column compare_columns[COMPARE_COLUMN_COUNT];

static void set_column(struct compare_column *out, const struct column *column,
                       enum compare_aspect aspect, const char *suffix)
{
    *out = (struct compare_column){ .column = column, .aspect = aspect };
    snprintf(out->title, sizeof out->title, "%s%s", column ? column->title : "", suffix);
}

static void derive_columns(void)
{
    struct compare_column *next = compare_columns;
    for (const struct column *column = columns; column < columns + COLUMN_COUNT; column++) {
        set_column(next++, column, column->text ? COMPARE_TEXT : COMPARE_NOW, "");
        if (!column->text)
            set_column(next++, column, COMPARE_DIFFERENCE, "+/-");
        if (column == &columns[COLUMN_NAME])
            set_column(next++, NULL, COMPARE_MARK, "MARK");
        if (column == &columns[COLUMN_EXCL])
            set_column(next++, column, COMPARE_SHARE, "%");
    }
}

/* In the order in which the functions first ran, with the vanished ones last. */
static int compare_first_runs(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (!a->now != !b->now)
        return a->now ? -1 : 1;
    return (change_function(a) > change_function(b)) - (change_function(a) < change_function(b));
}

static bool has_gc(const struct snapshot *snapshot)
{
    return contents_have_gc_row(snapshot->contents);
}

/* A profile without the gc's row has that time in the functions that allocate, so the other must.
 */
static bool match(struct comparison *comparison)
{
    const struct snapshot *base = comparison->base;
    const struct snapshot **side = has_gc(base) ? &base : &comparison->now;
    if (has_gc(base) != has_gc(comparison->now) && (*side)->gc_function) {
        comparison->without_gc = array_copy(*side, 1, sizeof **side);
        if (!comparison->without_gc)
            return false;
        comparison->without_gc->functions = without_gc_functions(*side);
        if (!comparison->without_gc->functions)
            return false;
        *side = comparison->without_gc;
    }
    comparison->unsorted = match_functions(base, comparison->now, &comparison->count);
    return comparison->unsorted != NULL;
}

bool compare_build(struct comparison *comparison, const struct snapshot *base,
                   const struct snapshot *now)
{
    static pthread_once_t derived = PTHREAD_ONCE_INIT;
    pthread_once(&derived, derive_columns);
    *comparison = (struct comparison){ .base = base, .now = now };
    if (match(comparison))
        comparison->rows = calloc(comparison->count + 1, sizeof *comparison->rows);
    if (!comparison->rows) {
        compare_free(comparison);
        return false;
    }
    qsort(comparison->unsorted, comparison->count, sizeof *comparison->rows, compare_first_runs);
    memcpy(comparison->rows, comparison->unsorted, comparison->count * sizeof *comparison->rows);
    return true;
}

void compare_free(struct comparison *comparison)
{
    free(comparison->rows);
    free(comparison->unsorted);
    if (comparison->without_gc)
        free(comparison->without_gc->functions);
    free(comparison->without_gc);
    *comparison = (struct comparison){ 0 };
}

bool compare_has_gc(const struct comparison *comparison)
{
    return has_gc(comparison->base) && has_gc(comparison->now);
}

bool compare_has(const struct comparison *comparison, const struct column *column)
{
    return column_is_shown(column, comparison->base->contents) &&
           column_is_shown(column, comparison->now->contents);
}

const char *compare_caveat(const struct comparison *comparison)
{
    const unsigned modes = CONTENT_LINES | CONTENT_OPCODES | CONTENT_SAMPLES | CONTENT_MIXED;
    if ((comparison->base->contents ^ comparison->now->contents) & modes)
        return "the base was taken with another --mode, which alone can change the times";
    return comparison->without_gc
               ? "only one profile has the garbage collector's row, so its callers get its time"
               : NULL;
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
    return (struct difference){ column_value(column, change->base ? change->base : &never_ran),
                                column_value(column, change->now ? change->now : &never_ran) };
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

static const struct function *row_function(const void *changes, uint32_t row)
{
    return change_function((const struct change *)changes + row);
}

/* A figure that has only a bound has a known change if it has grown or shrunk past that bound. */
static struct difference known_difference(const struct change *change, const struct column *column)
{
    const struct difference difference = change_difference(change, column);
    const uint64_t base_bound = change->base ? column_bound(column, change->base) : COLUMN_ABSENT;
    const uint64_t now_bound = change->now ? column_bound(column, change->now) : COLUMN_ABSENT;
    const bool is_known = (base_bound == COLUMN_ABSENT || difference.now > base_bound) &&
                          (now_bound == COLUMN_ABSENT || difference.base > now_bound);
    return is_known ? difference : (struct difference){ COLUMN_ABSENT, COLUMN_ABSENT };
}

static uint64_t row_value(const void *changes, uint32_t row, const struct column *column)
{
    return difference_size(known_difference((const struct change *)changes + row, column));
}

bool compare_sort(struct comparison *comparison, const struct column *sort, bool reversed)
{
    const struct table_source source = { comparison->unsorted, comparison->count, row_function,
                                         row_value };
    struct table table = { calloc(comparison->count + 1, sizeof *table.rows), comparison->count };
    for (uint32_t i = 0; table.rows && i < table.count; i++)
        table.rows[i] = i;
    const bool sorted = table.rows && table_sort(&table, &source, sort, reversed);
    for (size_t i = 0; sorted && i < table.count; i++)
        comparison->rows[i] = comparison->unsorted[table.rows[i]];
    table_free(&table);
    return sorted;
}

bool compare_column_is_shown(const struct compare_column *column, const struct column *sort)
{
    const struct column *shown = column->column;
    return !shown || shown->text || shown->always_compared || shown == sort;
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

    const struct difference difference = known_difference(change, column->column);
    const struct figure figure = column->aspect == COMPARE_SHARE
                                     ? difference_format_share(difference)
                                     : difference_format(difference, column_unit(column->column));
    return memcpy(buffer, figure.text, sizeof figure.text);
}
