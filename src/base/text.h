/* text.h - turns arbitrary bytes into UTF-8 that is safe to print, whatever the locale. */
#ifndef LUATOP_BASE_TEXT_H
#define LUATOP_BASE_TEXT_H

#include <stddef.h>
#include <stdint.h>

enum {
    TEXT_REPLACEMENT = 0xFFFD
};

/*
 * Decodes the character at `bytes` (length > 0) and returns how many bytes it took. An invalid
 * byte, U+FFFE and U+FFFF give TEXT_REPLACEMENT.
 */
size_t text_decode(const char *bytes, size_t length, uint32_t *character);

/* The terminal cells that a character fills: 0, 1 or 2. */
int text_character_width(uint32_t character);

/* The terminal cells that cleaned text fills. */
size_t text_width(const char *text);

/* How many bytes at the start of a clean text fit in `width` cells. */
size_t text_fitting(const char *text, int width);

/*
 * Copies bytes to `out` as valid UTF-8, with control characters as visible escapes (\x1B). What
 * does not fit in `size` (at least 4) is cut between characters and ends in "...".
 * Returns the length written, without the terminator.
 */
size_t text_clean(char *out, size_t size, const char *bytes, size_t length);

#endif
