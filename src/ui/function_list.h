/* function_list.h - what the views that list functions have in common. */
#ifndef LUATOP_UI_FUNCTION_LIST_H
#define LUATOP_UI_FUNCTION_LIST_H

#include "ui/layout.h"
#include "ui/state.h"

/* The function table has two columns of its own after those of analysis/columns.h. */
enum {
    SCREEN_COLUMN_SHARE = COLUMN_COUNT,
    SCREEN_COLUMN_TREND,
    SCREEN_COLUMN_END
};

struct screen_column {
    const char *name, *title, *help;
};

extern const struct screen_column screen_columns[SCREEN_COLUMN_END - COLUMN_COUNT];

/* The fields of a list of calls, such as the tree, the callers or the stack, from left to right. */
enum {
    CALL_DEPTH,
    CALL_NAME,
    CALL_POSITION,
    CALL_COUNT,
    CALL_AVERAGE,
    CALL_EXCL,
    CALL_INCL,
    CALL_USUAL, /* this and the next compare an open slow call with a usual one */
    CALL_GROWTH,
    CALL_SHARE,
};

/* A layout with all those fields. A view claims the ones that it shows. */
struct layout function_list_call_layout(const struct ui *ui);

struct layout_field function_list_field(const struct ui *ui, const struct column *column);

/* The column of waits gets room if they matter and are part of the times, or it is sorted by. */
bool function_list_shows_wait(const struct ui *ui);

/* Whether some calls are slow mainly because they are suspended, which only elapsed time shows. */
bool function_list_shows_suspensions(const struct ui *ui);

/* 0 unless the rows are sorted by that column. */
uint32_t function_list_sort_mark(const struct ui *ui, const struct column *column);

/* Raises ui->widest to fit a function. Call it for each row on screen before claiming room. */
void function_list_measure(struct ui *ui, const struct function *function);

/* A function's name, highlighted if a filter is set and it matches. */
void function_list_draw_name(struct ui *ui, struct pen *pen, uint32_t function);

/* The name and position in a row of function_list_call_layout. */
void function_list_draw_call(struct ui *ui, const struct layout *layout, struct pen line,
                             uint32_t function);

/* Says why a view has no rows. */
void function_list_draw_empty(struct ui *ui, struct area area);

/* Highlights the cursor's row in the open view, or says why there is none. */
void function_list_draw_cursor(struct ui *ui);

#endif
