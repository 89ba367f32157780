/* sheet.h - what the tabular views share: fitting columns to the width, their cells, a cursor. */
#ifndef LUATOP_UI_SHEET_H
#define LUATOP_UI_SHEET_H

#include "analysis/columns.h"
#include "ui/canvas.h"

enum {
    SHEET_TIME_WIDTH = 7,
    SHEET_COUNT_WIDTH = 6,
    SHEET_SHARE_WIDTH = 7,
    SHEET_BYTES_WIDTH = 8,
    SPARK_LEVELS = 8,
    SHEET_ALL = 4096, /* a width that takes whatever is left */
};

/* A column on the screen. Each has one blank cell before it. */
struct field {
    const char *title;
    bool is_text;       /* it is aligned left */
    bool is_absent;     /* the profile has no such figures, so its claims are passed over */
    uint32_t sort_mark; /* 0 unless the rows are sorted by it */
    int x, width;       /* the width is 0 if there was no room for it */
};

/* A field's first claim is met in full or not at all, and later ones as far as there is room. */
struct claim {
    int field, width;
};

/* The least width for a figure. */
int sheet_width(enum unit unit);

/* Meets the claims in their order, and places the fields in theirs. */
void sheet_fit(struct field *fields, size_t field_count, const struct claim *claims,
               size_t claim_count, int width);

/* The field at a screen column; `count` if there is none. */
size_t sheet_field_at(const struct field *fields, size_t count, int x);

/* Figures fall and text rises, unless reversed. */
uint32_t sheet_sort_mark(bool is_text, bool reversed);

void sheet_titles(struct pen line, const struct field *fields, size_t count);

struct pen sheet_cell(struct pen line, const struct field *field);

/* A count is exact where it fits and rounded where it does not; a share gets its bar. */
void sheet_figure(struct pen cell, enum unit unit, uint64_t value);

/* A percentage, over a bar as long. */
void sheet_share(struct pen cell, uint64_t part, uint64_t whole);

/* Level 0 is blank, and SPARK_LEVELS the full height. */
void sheet_spark(struct pen *pen, unsigned level);

/* The name and, where that says little as <anonymous> does, the file and line; may be `buffer`. */
const char *sheet_label(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE]);

void sheet_name(struct pen *pen, const struct function *function);

/* A long path loses its first folders, or else its middle; the file's name and the line go last. */
void sheet_position(struct pen cell, const struct function *function);

/* Marks the row of a function that is on the stack. */
void sheet_running_mark(struct pen line, const struct function *function);

/* Highlights the cursor's row. */
void sheet_select(struct pen line);

/* A function's name and position. */
void sheet_heading(struct pen line, const struct function *function);

/* "incl 1.20 ms (45.6%)", with no share if `whole` is 0. It fills the line if it does not fit. */
void sheet_labelled(struct pen *line, const char *label, enum unit unit, uint64_t value,
                    uint64_t whole);

/* The heading and a line of figures, cut off the top of the area. */
void sheet_summary(struct area *area, const struct snapshot *snapshot, uint32_t index);

/* The widths that the rows seen so far would like. They only grow, so columns keep still. */
struct wants {
    int name, file_and_line, position, calls;
};

void sheet_measure(struct wants *wants, const struct function *function);

enum motion {
    MOVE_UP,
    MOVE_DOWN,
    MOVE_LEFT,
    MOVE_RIGHT,
    MOVE_PAGE_UP,
    MOVE_PAGE_DOWN,
    MOVE_HOME,
    MOVE_END,
};

/* The part of a list that is on screen. */
struct window {
    size_t first;
    struct area area;
};

/* Where a motion takes a cursor in a list of `count` rows. */
size_t window_step(const struct window *window, size_t cursor, size_t count, enum motion motion);

/* Places the window in `area`, scrolled to show the cursor; returns the end of the rows shown. */
size_t window_follow(struct window *window, struct area area, size_t cursor, size_t count);

/* For a list with no cursor: scrolls no further than to its last page. */
void window_scroll(struct window *window, size_t count, enum motion motion);

struct pen window_pen(const struct window *window, size_t row);

/* The row on screen line y; `count` if there is none. */
size_t window_row_at(const struct window *window, int y, size_t count);

#endif
