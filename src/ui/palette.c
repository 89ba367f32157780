/*
 * The background may be light or dark, so text on it is in the default colour or a middle tone, and
 * every other style sets both colours.
 */
#include "ui/palette.h"

#include <wchar.h>

enum {
    OWN = PALETTE_DEFAULT,
    BLACK = 0,
    RED,
    GREEN,
    YELLOW,
    BLUE,
    MAGENTA,
    CYAN,
    WHITE,
};

enum {
    BOLD = EMPHASIS_BOLD,
    REVERSE = EMPHASIS_REVERSE,
    UNDERLINE = EMPHASIS_UNDERLINE,
};

/* clang-format off */
const struct look palette[STYLE_COUNT][DEPTH_COUNT] = {
    [STYLE_PLAIN]          = { { OWN, OWN, 0 },    { OWN, OWN, 0 },        { OWN, OWN, 0 } },
    [STYLE_FAINT]          = { { 244, OWN, 0 },    { OWN, OWN, 0 },        { OWN, OWN, 0 } },
    [STYLE_STRONG]         = { { OWN, OWN, BOLD }, { OWN, OWN, BOLD },     { OWN, OWN, BOLD } },
    [STYLE_ACCENT]         = { { 32, OWN, 0 },     { CYAN, OWN, 0 },       { OWN, OWN, 0 } },
    [STYLE_GOOD]           = { { 34, OWN, BOLD },  { GREEN, OWN, BOLD },   { OWN, OWN, BOLD } },
    [STYLE_WARNING]        = { { 166, OWN, BOLD }, { MAGENTA, OWN, BOLD }, { OWN, OWN, BOLD } },
    [STYLE_ERROR]          = { { 196, OWN, BOLD }, { RED, OWN, BOLD },     { OWN, OWN, BOLD } },
    [STYLE_BANNER]         = { { 231, 25, BOLD },  { WHITE, BLUE, BOLD },  { OWN, OWN, REVERSE } },
    [STYLE_TITLE]          = { { 253, 239, 0 },    { BLACK, GREEN, 0 },    { OWN, OWN, UNDERLINE } },
    [STYLE_SORTED]         = { { 231, 25, BOLD },  { WHITE, BLUE, BOLD },  { OWN, OWN, REVERSE } },
    [STYLE_SELECTED]       = { { 16, 153, 0 },     { BLACK, CYAN, 0 },     { OWN, OWN, REVERSE } },
    [STYLE_SELECTED_BAR]   = { { 208, 153, 0 },    { YELLOW, CYAN, 0 },    { OWN, OWN, 0 } },
    [STYLE_SELECTED_SPARK] = { { 25, 153, 0 },     { BLUE, CYAN, 0 },      { OWN, OWN, 0 } },
    [STYLE_SPARK]          = { { 32, OWN, 0 },     { CYAN, OWN, 0 },       { OWN, OWN, 0 } },
    [STYLE_BAR]            = { { 208, OWN, 0 },    { YELLOW, OWN, 0 },     { OWN, OWN, 0 } },
    [STYLE_ON_BAR]         = { { 16, 208, 0 },     { BLACK, YELLOW, 0 },   { OWN, OWN, REVERSE } },
    [STYLE_WAIT_BAR]       = { { 67, OWN, 0 },     { BLUE, OWN, 0 },       { OWN, OWN, 0 } },
    [STYLE_ON_WAIT_BAR]    = { { 231, 67, 0 },     { WHITE, BLUE, 0 },     { OWN, OWN, UNDERLINE } },
    [STYLE_FLAME_OUTER]    = { { 16, 250, 0 },     { BLACK, WHITE, 0 },    { OWN, OWN, 0 } },
    [STYLE_MATCH]          = { { 16, 213, 0 },     { WHITE, MAGENTA, BOLD },
                               { OWN, OWN, BOLD | UNDERLINE } },
    [STYLE_FLAME_SELECTED] = { { 231, 25, BOLD },  { WHITE, BLUE, BOLD },  { OWN, OWN, REVERSE } },
    [STYLE_FLAME_C]        = { { 16, 151, 0 },     { BLACK, GREEN, 0 },    { OWN, OWN, 0 } },
    [STYLE_FLAME_LUA]      = { { 16, 215, 0 },     { BLACK, YELLOW, 0 },   { OWN, OWN, 0 } },
    [STYLE_FLAME_LUA + 1]  = { { 16, 221, 0 },     { BLACK, YELLOW, 0 },   { OWN, OWN, 0 } },
    [STYLE_FLAME_LUA + 2]  = { { 16, 209, 0 },     { BLACK, YELLOW, 0 },   { OWN, OWN, 0 } },
    [STYLE_FLAME_LUA + 3]  = { { 16, 214, 0 },     { BLACK, YELLOW, 0 },   { OWN, OWN, 0 } },
    [STYLE_HEAT]           = { { 231, 160, BOLD }, { WHITE, RED, BOLD },   { OWN, OWN, REVERSE } },
    [STYLE_HEAT + 1]       = { { 16, 208, 0 },     { BLACK, YELLOW, 0 },   { OWN, OWN, BOLD } },
    [STYLE_HEAT + 2]       = { { 16, 222, 0 },     { BLACK, WHITE, 0 },    { OWN, OWN, 0 } },
};
/* clang-format on */

char palette_ascii(uint32_t character)
{
    static const wchar_t symbols[] = L"…›●▼▲▸▾─│┃·▁▂▃▄▅▆▇█▏▎▍▌▋▊▉░";
    static const char substitutes[] = "~>*v^+--|>-_.:-=+*#|||||||.";
    _Static_assert(sizeof symbols / sizeof *symbols == sizeof substitutes, "one for each symbol");
    const wchar_t *symbol = wcschr(symbols, (wchar_t)character);
    return (char)(symbol ? substitutes[symbol - symbols] : '?');
}
