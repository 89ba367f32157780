#include "ui/canvas.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    LINE_SIZE = 8192
};

bool canvas_resize(struct canvas *canvas, int width, int height)
{
    struct cell *cells =
        reallocarray(canvas->cells, (size_t)width * (size_t)height + 1, sizeof *cells);
    if (!cells)
        return false;
    *canvas = (struct canvas){ cells, width, height };
    canvas_clear(canvas);
    return true;
}

void canvas_clear(struct canvas *canvas)
{
    for (size_t i = 0; i < (size_t)canvas->width * (size_t)canvas->height; i++)
        canvas->cells[i] = (struct cell){ .character = ' ' };
}

void canvas_free(struct canvas *canvas)
{
    free(canvas->cells);
    *canvas = (struct canvas){ 0 };
}

static int clamp(int value, int least, int most)
{
    return value < least ? least : value > most ? most : value;
}

struct area area_take_top(struct area *area, int rows)
{
    const struct area taken = { area->canvas, area->top, clamp(rows, 0, area->height) };
    area->top += taken.height;
    area->height -= taken.height;
    return taken;
}

struct area area_take_bottom(struct area *area, int rows)
{
    rows = clamp(rows, 0, area->height);
    area->height -= rows;
    return (struct area){ area->canvas, area->top + area->height, rows };
}

struct pen area_pen(struct area area, int row)
{
    const struct canvas *canvas = area.canvas;
    if (row < 0 || row >= area.height)
        return (struct pen){ canvas->cells, 0, 0 };
    return (struct pen){ canvas->cells + (size_t)(area.top + row) * (size_t)canvas->width, 0,
                         canvas->width };
}

struct pen area_next_line(struct area *area)
{
    return area_pen(area_take_top(area, 1), 0);
}

struct pen pen_part(struct pen pen, int x, int width)
{
    const int start = clamp(x, 0, pen.end);
    return (struct pen){ pen.row, start, clamp(x + width, start, pen.end) };
}

int pen_room(const struct pen *pen)
{
    return pen->end - pen->x;
}

void pen_repeat(struct pen *pen, enum style style, uint32_t character, int count)
{
    for (; count > 0 && pen->x < pen->end; count--)
        pen->row[pen->x++] = (struct cell){ .character = character, .style = style };
}

void pen_text(struct pen *pen, enum style style, const char *text)
{
    const bool fits = text_width(text) <= (size_t)pen_room(pen);
    const int end = fits ? pen->end : pen->end - 1;
    struct cell *last = NULL;
    for (size_t left = strlen(text); left > 0;) {
        uint32_t character;
        const size_t taken = text_decode(text, left, &character);
        const int width = text_character_width(character);
        if (pen->x + width > end)
            break;
        if (width > 0) {
            last = &pen->row[pen->x];
            pen_repeat(pen, style, character, 1);
            pen_repeat(pen, style, 0, width - 1);
        } else if (last) {
            last->combining = character;
        }
        text += taken;
        left -= taken;
    }
    if (!fits) {
        pen_repeat(pen, style, U'…', 1);
        pen_repeat(pen, style, ' ', pen_room(pen));
    }
}

void pen_format(struct pen *pen, enum style style, const char *format, ...)
{
    char text[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_text(pen, style, text);
}

void pen_bytes(struct pen *pen, enum style style, const char *bytes, size_t length)
{
    char text[LINE_SIZE];
    text_clean(text, sizeof text, bytes, length);
    pen_text(pen, style, text);
}

void pen_right(struct pen *pen, enum style style, const char *text)
{
    const int width = clamp((int)text_width(text), 0, pen_room(pen));
    struct pen right = pen_part(*pen, pen->end - width, width);
    pen_text(&right, style, text);
    pen->end -= width;
}

void pen_tail(struct pen *pen, enum style style, const char *text)
{
    const int excess = (int)text_width(text) - pen_room(pen);
    if (excess > 0) {
        pen_repeat(pen, style, U'…', 1);
        const char *tail = text + text_fitting(text, excess + 1);
        const bool splits_wide = (int)text_width(tail) > pen_room(pen);
        text = splits_wide ? text + text_fitting(text, excess + 2) : tail;
    }
    pen_text(pen, style, text);
}

void pen_elide(struct pen *pen, enum style style, const char *text)
{
    if (text_width(text) > (size_t)pen_room(pen) && pen_room(pen) > 2) {
        struct pen start = pen_part(*pen, pen->x, pen_room(pen) / 2);
        pen_text(&start, style, text);
        pen->x = start.x - 1; /* the two ellipses fall on one cell */
    }
    pen_tail(pen, style, text);
}

void pen_restyle(struct pen pen, enum style style)
{
    for (; pen.x < pen.end; pen.x++)
        pen.row[pen.x].style = style;
}
