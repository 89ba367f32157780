/* grid.h - prints rows of cells in aligned columns, under their titles. */
#ifndef LUATOP_EXPORT_GRID_H
#define LUATOP_EXPORT_GRID_H

#include <stdio.h>

#include "profile/snapshot.h"

enum {
    GRID_MOST_COLUMNS = 32
};

struct grid {
    struct grid_column {
        const char *title;
        bool is_text; /* aligned left */
        size_t id;    /* what `cell` gets as its column */
    } columns[GRID_MOST_COLUMNS];
    size_t column_count, row_count;
    /* The result may point into `buffer`. */
    const char *(*cell)(const void *context, size_t row, size_t column,
                        char buffer[SNAPSHOT_POSITION_SIZE]);
    const void *context;
};

void grid_add_column(struct grid *grid, const char *title, bool is_text, size_t id);
void grid_write(FILE *out, const struct grid *grid);

#endif
