/*
 * escape_filter.h - makes recorded terminal output safe to replay.
 *
 * Text, colours and cursor movement pass. A sequence that changes one of the terminal's modes
 * passes only on request. Every other sequence is dropped, since it may be a query, and the
 * terminal would type its reply into the shell.
 */
#ifndef LUATOP_SESSION_ESCAPE_FILTER_H
#define LUATOP_SESSION_ESCAPE_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ESCAPE_FILTER_HELD = 256 /* a longer sequence is judged by this many of its first bytes */
};

/* Each level lets pass what the ones before it do. */
enum filter_level {
    FILTER_TEXT,    /* text, colours and links */
    FILTER_DRAWING, /* movement, erasing, images and the alternate screen */
    FILTER_MODES,
    FILTER_NEVER, /* not a filter's level, but that of a sequence that none lets pass */
};

/* Set `level`, and the rest to zero. Offsets count the bytes that went in. */
struct escape_filter {
    enum filter_level level;
    uint64_t offset;
    uint64_t passed_end;     /* everything after this offset was dropped or is still held */
    uint64_t alternate_from; /* where what is now on the alternate screen began */
    int alternate_mode;      /* the mode that switched to it, such as 1049; 0 on the main screen */
    bool has_styled, has_linked;

    enum {
        IN_TEXT,
        IN_C1, /* after the first byte of what may be a C1 control in UTF-8 */
        IN_ESCAPE,
        IN_CSI,
        IN_STRING,
        IN_STRING_END, /* after the ESC of its terminator */
    } state;
    bool is_judged, passes; /* the present sequence */
    char held[ESCAPE_FILTER_HELD + 1];
    size_t held_length;
};

/* `out` must have room for length + ESCAPE_FILTER_HELD bytes. Returns how many it wrote. */
size_t escape_filter_run(struct escape_filter *filter, const char *bytes, size_t length, char *out);

/*
 * Writes what ends the sequence, colour, link and alternate screen that the output has left open,
 * and forgets them. `out` must have room for ESCAPE_FILTER_HELD bytes. Returns how many it wrote.
 */
size_t escape_filter_reset(struct escape_filter *filter, char *out);

#endif
