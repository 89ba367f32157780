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
    SCRIPT_PTY_BLOCK_SIZE = 1 << 16,
    SCRIPT_PTY_LAST_READS =
        64, /* more than a terminal holds, in case a child of the script writes on */
};

struct script_pty {
    int master;                    /* does not block */
    struct script_terminal script; /* its descriptor stays open, so the master never hangs up */
    struct spool spool;
    uint64_t shown; /* how far script_pty_show has come */
    int output_fd;  /* readable when there is more to show */
    int stop_fd;
    atomic_bool announced; /* output_fd is readable */
    atomic_bool full;      /* the spool can take no more, and the script waits */
    pthread_t pump;
    bool pumping;
};

/* Call script_pty_close afterwards, whatever the result. */
bool script_pty_open(struct script_pty *script_pty, const struct user_tty *tty,
                     struct error *error);
void script_pty_close(struct script_pty *script_pty);

/* If there is no thread to be had, the console counts as full. */
void script_pty_start(struct script_pty *script_pty);

/* Spools what is waiting and ends the thread; later output stays in the master. */
void script_pty_stop(struct script_pty *script_pty);

/* Gives the script's terminal the size of the user's. */
void script_pty_resize(const struct script_pty *script_pty, const struct user_tty *tty);

/* Adds the new output to the scrollback; of a flood, only the end. */
void script_pty_show(struct script_pty *script_pty, struct scrollback *scrollback);

/* A key of ui/input.h. */
void script_pty_type(const struct script_pty *script_pty, int key);

#endif
