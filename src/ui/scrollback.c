#include "ui/scrollback.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    ESCAPE = 0x1B,
    DELETE = 0x7F,
    TAB_WIDTH = 8,
    LONGEST_CHARACTER = 4
};

bool scrollback_restart(struct scrollback *scrollback, int width)
{
    scrollback_free(scrollback);
    scrollback->width = width < 2 ? 2 : width;
    scrollback->row_size = (size_t)scrollback->width * LONGEST_CHARACTER + 1;
    scrollback->rows = calloc(SCROLLBACK_ROWS, scrollback->row_size);
    return scrollback->rows != NULL;
}

void scrollback_free(struct scrollback *scrollback)
{
    free(scrollback->rows);
    *scrollback = (struct scrollback){ 0 };
}

static char *row_at(const struct scrollback *scrollback, size_t number)
{
    return scrollback->rows + number % SCROLLBACK_ROWS * scrollback->row_size;
}

static void start_row(struct scrollback *scrollback, size_t number)
{
    scrollback->last = number;
    scrollback->length = 0;
    scrollback->column = 0;
    scrollback->returned = false;
    *row_at(scrollback, number) = '\0';
}

static void append(struct scrollback *scrollback, const char *bytes, size_t length, int width)
{
    if (scrollback->returned)
        start_row(scrollback, scrollback->last);
    if (scrollback->column + width > scrollback->width ||
        scrollback->length + length >= scrollback->row_size)
        start_row(scrollback, scrollback->last + 1);
    char *end = row_at(scrollback, scrollback->last) + scrollback->length;
    *(char *)mempcpy(end, bytes, length) = '\0';
    scrollback->length += length;
    scrollback->column += width;
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static void erase_last_character(struct scrollback *scrollback)
{
    char *row = row_at(scrollback, scrollback->last);
    while (scrollback->length > 0 && is_continuation(row[--scrollback->length]))
        continue;
    row[scrollback->length] = '\0';
    scrollback->column = (int)text_width(row);
}

static void flush_partial(struct scrollback *scrollback)
{
    for (size_t done = 0, taken; done < scrollback->partial_length; done += taken) {
        uint32_t character;
        const char *bytes = scrollback->partial + done;
        taken = text_decode(bytes, scrollback->partial_length - done, &character);
        append(scrollback, bytes, taken, text_character_width(character));
    }
    scrollback->partial_length = 0;
}

/* A character's bytes may arrive in two reads, so they are kept until it is complete. */
static void add_partial(struct scrollback *scrollback, char byte)
{
    scrollback->partial[scrollback->partial_length++] = byte;
    const unsigned char lead = (unsigned char)scrollback->partial[0];
    const size_t needed = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 1;
    if (scrollback->partial_length == needed)
        flush_partial(scrollback);
}

static enum escape state_after(enum escape state, unsigned char byte)
{
    switch (state) {
    case ESCAPE_BEGUN:
        if (byte == '[')
            return ESCAPE_CONTROL;
        if (byte && strchr("]PX^_", byte))
            return ESCAPE_STRING;
        return byte >= ' ' && byte < '0' ? ESCAPE_BEGUN : ESCAPE_NONE;
    case ESCAPE_CONTROL:
        return byte >= '@' ? ESCAPE_NONE : ESCAPE_CONTROL;
    default:
        return byte == '\a' ? ESCAPE_NONE : ESCAPE_STRING;
    }
}

static void feed_byte(struct scrollback *scrollback, char byte)
{
    const unsigned char code = (unsigned char)byte;
    if (scrollback->partial_length && !is_continuation(byte))
        flush_partial(scrollback);

    if (byte == '\n') {
        /* It ends any sequence, so that a broken one hides no more than a line. */
        scrollback->escape = ESCAPE_NONE;
        start_row(scrollback, scrollback->last + 1);
    } else if (code == ESCAPE) {
        scrollback->escape = ESCAPE_BEGUN;
    } else if (scrollback->escape != ESCAPE_NONE) {
        scrollback->escape = state_after(scrollback->escape, code);
    } else if (code > DELETE) {
        add_partial(scrollback, byte);
    } else if (code >= ' ' && code < DELETE) {
        append(scrollback, &byte, 1, 1);
    } else if (byte == '\r') {
        scrollback->returned = true;
    } else if (byte == '\b') {
        erase_last_character(scrollback);
    } else if (byte == '\t') {
        do
            append(scrollback, " ", 1, 1);
        while (scrollback->column % TAB_WIDTH && scrollback->column < scrollback->width);
    }
}

void scrollback_feed(struct scrollback *scrollback, const char *bytes, size_t length)
{
    for (size_t i = 0; scrollback->rows && i < length; i++)
        feed_byte(scrollback, bytes[i]);
}

size_t scrollback_first(const struct scrollback *scrollback)
{
    return scrollback->last < SCROLLBACK_ROWS ? 0 : scrollback->last - SCROLLBACK_ROWS + 1;
}

size_t scrollback_end(const struct scrollback *scrollback)
{
    return scrollback->last + (scrollback->length > 0);
}

const char *scrollback_row(const struct scrollback *scrollback, size_t number)
{
    return row_at(scrollback, number);
}
