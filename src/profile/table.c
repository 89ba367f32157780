#include "profile/table.h"

#include <stdlib.h>

struct order {
    const struct function *functions;
    const struct column *column;
    int direction;
};

int table_compare_values(uint64_t a, uint64_t b, int direction)
{
    if (a == COLUMN_ABSENT || b == COLUMN_ABSENT)
        return (a > b) - (a < b);
    return direction * ((a < b) - (a > b));
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct column *column = order->column;
    const struct function *a = &order->functions[*(const uint32_t *)left];
    const struct function *b = &order->functions[*(const uint32_t *)right];
    const int result =
        column->value ? table_compare_values(column->value(a), column->value(b), order->direction)
                      : order->direction * column->compare(a, b);
    return result ? result : (a > b) - (a < b);
}

bool table_build(struct table *table, const struct snapshot *snapshot, const struct column *sort,
                 bool reversed)
{
    *table = (struct table){ .rows = calloc(snapshot->function_count, sizeof *table->rows) };
    if (!table->rows)
        return false;
    for (uint32_t i = 0; i < snapshot->function_count; i++)
        if (function_has_row(&snapshot->functions[i]))
            table->rows[table->count++] = i;

    struct order order = { snapshot->functions, sort, reversed ? -1 : 1 };
    qsort_r(table->rows, table->count, sizeof *table->rows, compare_rows, &order);
    return true;
}

void table_free(struct table *table)
{
    free(table->rows);
    *table = (struct table){ 0 };
}
