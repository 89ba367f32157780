/*
 * scrollback.h - the last rows of the script's output, as plain text wrapped to a width.
 *
 * Escape sequences are dropped. A carriage return starts its row afresh, as progress bars expect.
 */
#ifndef LUATOP_UI_SCROLLBACK_H
#define LUATOP_UI_SCROLLBACK_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SCROLLBACK_ROWS = 10000
};

/* Where the output is within an escape sequence. */
enum escape {
    ESCAPE_NONE,
    ESCAPE_BEGUN,
    ESCAPE_CONTROL, /* ESC [, up to a final byte */
    ESCAPE_STRING,  /* ESC ] and its like, up to a bell or ESC \ */
};

/* All zeros is a scrollback that keeps nothing. */
struct scrollback {
    char *rows; /* a ring of strings */
    size_t row_size;
    int width;
    size_t last; /* the number of the row being written, counted from the start */
    size_t length;
    int column;
    bool returned; /* the next character starts the row afresh */
    enum escape escape;
    char partial[4];
    size_t partial_length;
};

/* Empties it and sets its width. False when memory runs out. */
bool scrollback_restart(struct scrollback *scrollback, int width);
void scrollback_free(struct scrollback *scrollback);

void scrollback_feed(struct scrollback *scrollback, const char *bytes, size_t length);

/* The numbers of the rows that are kept run from `first` up to but not including `end`. */
size_t scrollback_first(const struct scrollback *scrollback);
size_t scrollback_end(const struct scrollback *scrollback);

/* The text may hold invalid UTF-8, so draw it with pen_bytes. */
const char *scrollback_row(const struct scrollback *scrollback, size_t number);

#endif
