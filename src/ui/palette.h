/* palette.h - how styles and symbols look, on every kind of terminal. */
#ifndef LUATOP_UI_PALETTE_H
#define LUATOP_UI_PALETTE_H

#include "ui/canvas.h"

enum depth {
    DEPTH_256,
    DEPTH_8,
    DEPTH_NONE,
    DEPTH_COUNT,
};

enum {
    PALETTE_DEFAULT = -1 /* the terminal's own colour */
};

enum emphasis {
    EMPHASIS_BOLD = 1 << 0,
    EMPHASIS_REVERSE = 1 << 1,
    EMPHASIS_UNDERLINE = 1 << 2,
};

struct look {
    short foreground, background;
    unsigned emphasis;
};

extern const struct look palette[STYLE_COUNT][DEPTH_COUNT];

/* What stands for a character that the locale lacks. */
char palette_ascii(uint32_t character);

#endif
