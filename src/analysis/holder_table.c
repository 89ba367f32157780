#include "analysis/holder_table.h"

#include <stdlib.h>

#include "profile/snapshot_walks.h"

/* The sort is stable, so a row comes before a child that is as large. */
bool holder_table_build(struct holder_table *table, const struct snapshot *snapshot)
{
    *table = (struct holder_table){ 0 };
    if (!snapshot_sum_holders(snapshot, false, &table->holders) ||
        !(table->order = sort_allocate(table->holders.row_count)))
        return false;
    for (uint32_t row = 1; row < table->holders.row_count; row++)
        table->order[table->count++] = (struct keyed){ ~table->holders.rows[row].bytes, row };
    sort_keyed(table->order, table->count, table->order + table->count);
    return true;
}

void holder_table_free(struct holder_table *table)
{
    holders_free(&table->holders);
    free(table->order);
    *table = (struct holder_table){ 0 };
}
