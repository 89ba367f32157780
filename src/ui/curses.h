/* curses.h - shows a canvas and reads keys. All use of curses is here; there is one terminal. */
#ifndef LUATOP_UI_CURSES_H
#define LUATOP_UI_CURSES_H

#include "base/error.h"
#include "ui/canvas.h"
#include "ui/input.h"

/* Whether terminfo knows $TERM, and such a terminal can place its cursor. */
bool curses_is_capable(int fd);

/* Takes over the terminal. Ctrl-C and Ctrl-Z then arrive as keys. */
bool curses_open(int fd, struct error *error);
void curses_close(void);

/* Gives the terminal back for a while, and takes it again with a full repaint. */
void curses_leave(void);
void curses_return(void);

/* The bytes that bring back the user's own screen, for a signal handler to write. */
const char *curses_reset_bytes(void);

/* Gives the canvas the terminal's present size. False when memory runs out. */
bool curses_fit(struct canvas *canvas);

void curses_show(const struct canvas *canvas);

/* False if no key is waiting. */
bool curses_read(struct input *input);

#endif
