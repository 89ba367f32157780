/*
 * script_pty.h - the script's own terminal.
 *
 * A thread empties it into the spool, so the script never waits for the screen.
 */
#ifndef LUATOP_SESSION_SCRIPT_PTY_H
#define LUATOP_SESSION_SCRIPT_PTY_H

#include "session/session.h"
#include "session/spool.h"
#include "session/user_tty.h"
#include "ui/scrollback.h"

enum {
    CONSOLE_BLOCK_SIZE = 1 << 16,
    CONSOLE_LAST_READS =
        64, /* more than a terminal holds, in case a child of the script writes on */
};

struct console {
    int master;                    /* does not block */
    struct script_terminal script; /* its descriptor stays open, so the master never hangs up */
    struct spool spool;
    uint64_t shown; /* how far console_show has come */
    int output_fd;  /* readable when there is more to show */
    int stop_fd;
    atomic_bool announced; /* output_fd is readable */
    atomic_bool full;      /* the spool can take no more, and the script waits */
    pthread_t pump;
    bool pumping;
};

/* Call console_close afterwards, whatever the result. */
bool console_open(struct console *console, const struct tty *tty, struct error *error);
void console_close(struct console *console);

/* If there is no thread to be had, the console counts as full. */
void console_start(struct console *console);

/* Spools what is waiting and ends the thread; later output stays in the master. */
void console_stop(struct console *console);

/* Gives the script's terminal the size of the user's. */
void console_resize(const struct console *console, const struct tty *tty);

/* Adds the new output to the scrollback; of a flood, only the end. */
void console_show(struct console *console, struct scrollback *scrollback);

/* A key of ui/input.h. */
void console_type(const struct console *console, int key);

#endif
