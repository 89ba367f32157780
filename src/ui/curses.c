#include "ui/curses.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/array.h"
#include "base/text.h"
#include "ui/palette.h"

enum {
    ESCAPE_DELAY_MS = 15,
    SEQUENCE_SIZE = 32,
    RESTORE_SIZE = 256,
    CURSES_WINDOWS = 3,
    CURSES_SCRATCH_SIZE = 1 << 16,
};

enum {
    MOUSE_NUMBERS = 3, /* button, column and row */
    MOUSE_MODIFIERS = 4 | 8 | 16,
    MOUSE_LEFT = 0,
    MOUSE_WHEEL_UP = 64,
    MOUSE_WHEEL_DOWN = 65,
};

static const char mouse_on[] = "\033[?1000h\033[?1006h", mouse_off[] = "\033[?1006l\033[?1000l";
static const char old_mouse_report[] = "\033[M", new_mouse_report[] = "\033[<";

static FILE *stream;
static SCREEN *screen;
static enum depth depth;
static char restore_bytes[RESTORE_SIZE];

/* An escape sequence that curses does not know, or gave up waiting for; empty outside one. */
static struct sequence {
    char bytes[SEQUENCE_SIZE];
    size_t length;
} unfinished;

/* The common sequences of each key, since terminals often differ from their terminfo entry. */
static const struct {
    int code, key;
    const char *sequences[3];
} special_keys[] = {
    { KEY_UP, INPUT_UP, { "\033[A", "\033OA" } },
    { KEY_DOWN, INPUT_DOWN, { "\033[B", "\033OB" } },
    { KEY_RIGHT, INPUT_RIGHT, { "\033[C", "\033OC" } },
    { KEY_LEFT, INPUT_LEFT, { "\033[D", "\033OD" } },
    { KEY_HOME, INPUT_HOME, { "\033[H", "\033OH", "\033[1~" } },
    { KEY_END, INPUT_END, { "\033[F", "\033OF", "\033[4~" } },
    { KEY_PPAGE, INPUT_PAGE_UP, { "\033[5~" } },
    { KEY_NPAGE, INPUT_PAGE_DOWN, { "\033[6~" } },
    { KEY_BTAB, INPUT_BACK_TAB, { "\033[Z" } },
    { KEY_F(1), INPUT_F1, { "\033OP" } },
    { KEY_ENTER, INPUT_ENTER, { "\033OM" } },
    { '\n', INPUT_ENTER, { 0 } },
    { KEY_BACKSPACE, INPUT_BACKSPACE, { 0 } },
    { '\b', INPUT_BACKSPACE, { 0 } },
};

bool curses_is_capable(int fd)
{
    int found;
    if (setupterm(NULL, fd, &found) != OK)
        return false;
    const bool capable = cursor_address != NULL;
    del_curterm(cur_term);
    return capable;
}

static void choose_colours(void)
{
    const char *no_color = getenv("NO_COLOR");
    depth = DEPTH_NONE;
    if ((no_color && *no_color) || !has_colors() || start_color() != OK ||
        use_default_colors() != OK || COLORS < 8 || COLOR_PAIRS <= STYLE_COUNT)
        return;
    /* On a direct-colour terminal, only the first eight colour numbers are palette indexes. */
    depth = COLORS == 256 ? DEPTH_256 : DEPTH_8;
    for (int style = STYLE_PLAIN + 1; style < STYLE_COUNT; style++)
        init_pair((short)style, palette[style][depth].foreground, palette[style][depth].background);
}

static void set_up_keys(void)
{
    cbreak();
    noecho();
    nonl();
    struct termios modes;
    if (tcgetattr(fileno(stream), &modes) == 0) {
        modes.c_cc[VINTR] = modes.c_cc[VSUSP] = _POSIX_VDISABLE;
        tcsetattr(fileno(stream), TCSANOW, &modes);
        def_prog_mode();
    }
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    keyok(KEY_MOUSE, FALSE);
    for (size_t i = 0; i < ARRAY_LENGTH(special_keys); i++)
        for (size_t j = 0; j < ARRAY_LENGTH(special_keys[i].sequences); j++)
            if (special_keys[i].sequences[j] && !key_defined(special_keys[i].sequences[j]))
                define_key(special_keys[i].sequences[j], special_keys[i].code);
}

static int add_restore_byte(int byte)
{
    const size_t length = strlen(restore_bytes);
    if (length + 1 < sizeof restore_bytes)
        restore_bytes[length] = (char)byte;
    return byte;
}

static void compose_restore_bytes(void)
{
    const char *const parts[] = { key_mouse ? mouse_off : NULL, exit_attribute_mode, cursor_normal,
                                  keypad_local, exit_ca_mode };
    memset(restore_bytes, 0, sizeof restore_bytes);
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        if (parts[i])
            tputs(parts[i], 1, add_restore_byte);
}

static void report_mouse(const char *request)
{
    if (key_mouse)
        dprintf(fileno(stream), "%s", request);
}

bool curses_open(int fd, struct error *error)
{
    const int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    stream = own < 0 ? NULL : fdopen(own, "r+");
    if (!stream) {
        error_describe(error, EXIT_LUATOP_FAILED, "cannot use the terminal: %s", strerror(errno));
        if (own >= 0)
            close(own);
        return false;
    }
    screen = newterm(NULL, stream, stream);
    if (!screen) {
        fclose(stream);
        return error_set(error, "cannot set up the terminal");
    }
    choose_colours();
    set_up_keys();
    curs_set(0);
    compose_restore_bytes();
    report_mouse(mouse_on);
    return true;
}

void curses_leave(void)
{
    if (isendwin())
        return;
    report_mouse(mouse_off);
    endwin();
}

/* Curses exits the program when it runs out of memory, so a trial allocation comes first. */
static bool has_memory_for(size_t new_cells)
{
    void *volatile trial =
        malloc(CURSES_SCRATCH_SIZE + new_cells * CURSES_WINDOWS * sizeof(cchar_t));
    const bool had = trial != NULL;
    free(trial);
    return had;
}

void curses_return(void)
{
    reset_prog_mode();
    clearok(curscr, TRUE);
    if (isendwin() || has_memory_for(0))
        doupdate();
    report_mouse(mouse_on);
}

void curses_close(void)
{
    curses_leave();
    delscreen(screen);
    fclose(stream);
}

const char *curses_reset_bytes(void)
{
    return restore_bytes;
}

bool curses_fit(struct canvas *canvas)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0 &&
        is_term_resized(size.ws_row, size.ws_col)) {
        if (!has_memory_for((size_t)size.ws_row * size.ws_col))
            return false;
        resize_term(size.ws_row, size.ws_col);
        clearok(curscr, TRUE);
    }
    return canvas_resize(canvas, COLS, LINES);
}

static void show_cell(const struct cell *cell)
{
    const unsigned emphasis = palette[cell->style][depth].emphasis;
    const attr_t attributes = (emphasis & EMPHASIS_BOLD ? A_BOLD : 0) |
                              (emphasis & EMPHASIS_REVERSE ? A_REVERSE : 0) |
                              (emphasis & EMPHASIS_UNDERLINE ? A_UNDERLINE : 0);
    wchar_t text[] = { (wchar_t)cell->character, 0, 0 };
    if (cell->combining && wcwidth((wchar_t)cell->combining) == 0)
        text[1] = (wchar_t)cell->combining;

    int copies = 1;
    const int width = text_character_width(cell->character);
    if (wcwidth(text[0]) != width) {
        text[0] = (unsigned char)palette_ascii(cell->character);
        copies = width;
    }
    cchar_t shown;
    setcchar(&shown, text, attributes, (short)(depth == DEPTH_NONE ? 0 : cell->style), NULL);
    while (copies-- > 0)
        add_wch(&shown);
}

void curses_show(const struct canvas *canvas)
{
    if (!has_memory_for(0))
        return;
    const struct cell *cell = canvas->cells;
    for (int y = 0; y < canvas->height; y++) {
        move(y, 0);
        for (int x = 0; x < canvas->width; x++, cell++)
            if (cell->character)
                show_cell(cell);
    }
    refresh();
}

static int mouse_key(struct input *input, const int report[MOUSE_NUMBERS])
{
    input->x = report[1] - 1;
    input->y = report[2] - 1;
    const int button = report[0] & ~MOUSE_MODIFIERS;
    return button == MOUSE_LEFT         ? INPUT_CLICK
           : button == MOUSE_WHEEL_UP   ? INPUT_WHEEL_UP
           : button == MOUSE_WHEEL_DOWN ? INPUT_WHEEL_DOWN
                                        : 0;
}

/* 0 for a code that means nothing here. */
static int plain_key(int code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(special_keys); i++)
        if (special_keys[i].code == code)
            return special_keys[i].key;
    return code > 0 && code < INPUT_UP ? code : 0;
}

static bool starts_with(const struct sequence *sequence, const char *start)
{
    return strncmp(sequence->bytes, start, strlen(start)) == 0;
}

/* Mouse reports are read here, since curses would lose a press that arrives with its release. */
static int sequence_key(const struct sequence *sequence, struct input *input)
{
    int report[MOUSE_NUMBERS] = { 0 };
    if (starts_with(sequence, old_mouse_report)) {
        for (size_t i = 0; i < MOUSE_NUMBERS; i++)
            report[i] = (unsigned char)sequence->bytes[strlen(old_mouse_report) + i] - ' ';
        return mouse_key(input, report);
    }
    if (!starts_with(sequence, new_mouse_report))
        return plain_key(key_defined(sequence->bytes));
    const char *byte = sequence->bytes + strlen(new_mouse_report);
    for (size_t i = 0; i < MOUSE_NUMBERS; i++) {
        for (; *byte >= '0' && *byte <= '9' && report[i] < SHRT_MAX; byte++)
            report[i] = report[i] * 10 + *byte - '0';
        byte += *byte == ';';
    }
    return *byte == 'M' ? mouse_key(input, report) : 0;
}

static int continue_sequence(int code, struct input *input)
{
    if (unfinished.length + 1 < sizeof unfinished.bytes)
        unfinished.bytes[unfinished.length++] = (char)code;
    if (starts_with(&unfinished, old_mouse_report)
            ? unfinished.length < strlen(old_mouse_report) + MOUSE_NUMBERS
            : code < '@')
        return 0;
    const struct sequence whole = unfinished;
    unfinished = (struct sequence){ 0 };
    return sequence_key(&whole, input);
}

/*
 * No byte of an escape sequence may act as a key, however late it arrives: F1 ends in `P` and the
 * keypad's 2 in `r`, and both are commands. A control character or a special key cuts a sequence
 * short.
 */
static int translate(int code, struct input *input)
{
    if (starts_with(&unfinished, old_mouse_report) ||
        (unfinished.length > 0 && code >= ' ' && code < INPUT_UP))
        return continue_sequence(code, input);
    unfinished = (struct sequence){ 0 };
    const int next = code == INPUT_ESCAPE ? getch() : ERR;
    if (next == '[' || next == 'O') {
        unfinished = (struct sequence){ { INPUT_ESCAPE, (char)next }, 2 };
        return 0;
    }
    if (next != ERR)
        ungetch(next);
    return plain_key(code);
}

bool curses_read(struct input *input)
{
    *input = (struct input){ 0 };
    for (int code; !input->key && (code = getch()) != ERR;)
        input->key = translate(code, input);
    return input->key != 0;
}
