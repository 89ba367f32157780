/* screen.h - the interactive screen on a fixed profile, with no terminal. */
#ifndef LUATOP_TESTS_SCREEN_H
#define LUATOP_TESTS_SCREEN_H

#include "ui/ui.h"

/*
 * A shop's job, two seconds in, with each path's calls and exclusive milliseconds:
 *
 *     <main> 1 40
 *         price_order 1000 100 > Catalog:find 3000 1200    (on the stack)
 *         parse 1000 200 > string.match 5000 160
 *         walk 1 10 > walk 2 20 > Catalog:find 4 200
 *                   > Catalog:find 2 70
 */
struct snapshot *shop_profile(void);

enum shop_function {
    SHOP_MAIN = FUNCTION_FIRST_REAL,
    SHOP_FIND,
    SHOP_PRICE,
    SHOP_PARSE,
    SHOP_MATCH,
    SHOP_WALK,
};

struct screen {
    struct ui *ui;
    struct canvas canvas;
};

/* The process's one screen, on a copy of the snapshot and with a running script. */
extern struct screen screen;
void screen_open(const struct snapshot *snapshot, int width, int height);
void screen_update(const struct snapshot *snapshot);
void screen_print(const char *output);

/* Keys by their names (key_name), with spaces between; returns the last one's request. */
enum request screen_press(const char *keys);
enum request screen_type(const char *text);
enum request screen_send(struct input input);

/* Clicks the first place that shows the text. */
enum request screen_click(const char *text);

/* These draw first. Lines have no trailing blanks and, in screen_lines, end in a newline. */
const char *screen_lines(int first, int count);
const char *screen_text(void);

/* The text of the cells that have a style. */
const char *screen_styled(enum style style);

/* Presses, clicks, prints, resizes and updates; fails if any cell is then not printable. */
void screen_use_at_random(struct snapshot *profile, unsigned seed);

#define assert_lines(first, count, expected) ck_assert_str_eq(screen_lines(first, count), expected)

#endif
