/*
 * canvas.h - a screenful of styled characters, which the views draw on and the terminal shows.
 *
 * Drawing is clipped, so a view needs no special case for a tiny screen.
 */
#ifndef LUATOP_UI_CANVAS_H
#define LUATOP_UI_CANVAS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FLAME_SHADES = 4,
    HEAT_LEVELS = 3,
    PEN_REST = 4096, /* a width that takes whatever is left of a row */
};

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_ACCENT,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_ERROR,
    STYLE_BANNER,
    STYLE_TITLE,
    STYLE_SORTED,
    STYLE_SELECTED,
    STYLE_SELECTED_BAR,
    STYLE_SELECTED_SPARK,
    STYLE_SPARK,
    STYLE_BAR,
    STYLE_ON_BAR,
    STYLE_WAIT_BAR,
    STYLE_ON_WAIT_BAR,
    STYLE_FLAME_OUTER,
    STYLE_MATCH,
    STYLE_FLAME_SELECTED,
    STYLE_FLAME_C,
    STYLE_FLAME_LUA,                             /* the first of FLAME_SHADES */
    STYLE_HEAT = STYLE_FLAME_LUA + FLAME_SHADES, /* the hottest of HEAT_LEVELS */
    STYLE_COUNT = STYLE_HEAT + HEAT_LEVELS,
};

struct cell {
    uint32_t character; /* 0 in the right half of a wide character */
    uint32_t combining; /* 0 for none */
    enum style style;
};

/* All zeros is an empty canvas. */
struct canvas {
    struct cell *cells;
    int width, height;
};

/* Whole rows of a canvas. */
struct area {
    struct canvas *canvas;
    int top, height;
};

/* Writes along one row, from x up to but not including `end`. */
struct pen {
    struct cell *row;
    int x, end;
};

/* False, with the canvas unchanged, when memory runs out. */
bool canvas_resize(struct canvas *canvas, int width, int height);
void canvas_clear(struct canvas *canvas);
void canvas_free(struct canvas *canvas);

/* These cut rows off an area, as many as it has, and return them. */
struct area area_take_top(struct area *area, int rows);
struct area area_take_bottom(struct area *area, int rows);

/* A pen for one row of the area; outside the area it has no room. */
struct pen area_pen(struct area area, int row);

/* A pen for the first row, which is cut off the area. */
struct pen area_next_line(struct area *area);

/* A pen for the cells from x on, as far as `pen` may write. */
struct pen pen_part(struct pen pen, int x, int width);
int pen_room(const struct pen *pen);

/* Text must be clean (text_clean). What does not fit ends in an ellipsis. */
void pen_text(struct pen *pen, enum style style, const char *text);
void pen_format(struct pen *pen, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Cleans the bytes first. */
void pen_bytes(struct pen *pen, enum style style, const char *bytes, size_t length);

/* Writes at the right end, which the pen then stops short of. */
void pen_right(struct pen *pen, enum style style, const char *text);

/* Keeps the end of a text that does not fit, after an ellipsis. */
void pen_tail(struct pen *pen, enum style style, const char *text);

/* Keeps both ends of a text that does not fit. */
void pen_elide(struct pen *pen, enum style style, const char *text);

void pen_repeat(struct pen *pen, enum style style, uint32_t character, int count);

/* Gives the pen's remaining cells a style, and leaves their text. */
void pen_restyle(struct pen pen, enum style style);

#endif
