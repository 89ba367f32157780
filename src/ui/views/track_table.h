/* track_table.h - the columns of the states view, and how a row of it is drawn. */
#ifndef LUATOP_UI_VIEWS_TRACK_TABLE_H
#define LUATOP_UI_VIEWS_TRACK_TABLE_H

#include "ui/layout.h"
#include "ui/model.h"
#include "ui/track_tree.h"

/* It starts as zeros. */
struct track_table {
    /* The caller sets these, for all tracks. */
    bool has_stacks, has_runs, has_calls, has_both_modes;
    uint64_t total_ns;

    struct layout layout;
    int widest_pid, widest_command, widest_lua; /* they only grow, so that columns keep still */
};

struct track_row {
    const struct track_node *node;
    bool is_leaf, is_open;
};

/* Measure the rows in sight, then draw the titles, then the rows. */
void track_table_measure(struct track_table *table, struct track_row row);
void track_table_draw_titles(struct track_table *table, struct pen titles, int width,
                             enum track_order order, bool reversed);
void track_table_draw_row(const struct track_table *table, const struct model *model,
                          struct pen line, struct track_row row);

/* The order of the next column that sorts, to the right for a `step` of 1 or the left for -1. */
enum track_order track_table_next_order(const struct track_table *table, enum track_order order,
                                        int step);

/* The order of the column at `x`; TRACK_ORDER_COUNT if it does not sort. */
enum track_order track_table_order_at(const struct track_table *table, int x);

#endif
