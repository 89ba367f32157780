/*
 * gutter.h - the figures to the left of the source: those of each line where lines were counted
 * or LuaJIT ran them. Otherwise it has those of each function, on the line that defines it, and the
 * time of each line's calls.
 */
#ifndef LUATOP_UI_VIEWS_GUTTER_H
#define LUATOP_UI_VIEWS_GUTTER_H

#include "analysis/line_tables.h"
#include "ui/state.h"
#include "ui/views/source_rows.h"

/* Functions or lines of a snapshot, by their indexes, with the line that each is on. */
struct gutter_list {
    struct gutter_item {
        uint32_t line, index;
    } * items;
    size_t count, capacity;
};

/* What belongs to one source, so that scrolling does not search the program. It starts as zeros. */
struct gutter {
    const struct source *source;
    unsigned figures_version; /* of the model */
    struct gutter_list definitions, lines;
    struct line_table_row total;
    uint64_t hottest;
};

/* Draws the figures for the rows of ui->viewport, and returns their width. */
int gutter_draw(struct gutter *gutter, struct ui *ui, const struct source *source,
                const struct source_rows *rows, struct pen titles);

void gutter_free(struct gutter *gutter);

#endif
