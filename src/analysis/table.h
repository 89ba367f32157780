/* table.h - the rows of a snapshot, in a chosen order. */
#ifndef LUATOP_ANALYSIS_TABLE_H
#define LUATOP_ANALYSIS_TABLE_H

#include "analysis/columns.h"

struct table {
    uint32_t *rows; /* function indexes */
    size_t count;
};

/*
 * Lists the functions that have a row. Figures fall and text rises, unless reversed; ties keep the
 * order in which the functions first ran. False when memory runs out.
 */
bool table_build(struct table *table, const struct snapshot *snapshot, const struct column *sort,
                 bool reversed);

void table_free(struct table *table);

/* What the rows of a table stand for, where they are not a snapshot's functions. */
struct table_source {
    const void *context;
    size_t row_limit; /* every row is below it */
    const struct function *(*function)(const void *context, uint32_t row);
    /* The figure to sort by; NULL for the function's own. */
    uint64_t (*value)(const void *context, uint32_t row, const struct column *column);
};

/* Orders rows as table_build does; ties keep their order. False when memory runs out. */
bool table_sort(struct table *table, const struct table_source *source, const struct column *sort,
                bool reversed);

#endif
