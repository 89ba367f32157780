/* viewport.h - the part of a list that is on screen, with its cursor. */
#ifndef LUATOP_UI_VIEWPORT_H
#define LUATOP_UI_VIEWPORT_H

#include "ui/canvas.h"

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

struct viewport {
    struct area area;
    size_t count, cursor;
    size_t first, end; /* the rows on screen; `end` is one past the last */
};

/* Places a list of `count` rows in the area, scrolled no further than to its last page. */
void viewport_place(struct viewport *viewport, struct area area, size_t count);

/* The same, and scrolls to the cursor, which it keeps within the list. */
void viewport_follow(struct viewport *viewport, struct area area, size_t count);

/* Where a motion leads from `row` in a list of `count` rows. */
size_t viewport_step(const struct viewport *viewport, size_t row, size_t count, enum motion motion);

/* Moves a list that has no cursor. */
void viewport_scroll(struct viewport *viewport, enum motion motion);

/* It has no room if the row is not on screen. */
struct pen viewport_pen(const struct viewport *viewport, size_t row);

/* The row that screen line y stands for, which may be past the list's end; SIZE_MAX outside. */
size_t viewport_row_at(const struct viewport *viewport, int y);

#endif
