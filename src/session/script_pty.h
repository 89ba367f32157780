/*
 * script_pty.h - the script's own terminal.
 *
 * A thread empties it into the spool, so the script never waits for the screen.
 */
#ifndef LUATOP_SESSION_SCRIPT_PTY_H
#define LUATOP_SESSION_SCRIPT_PTY_H

#include "session/launch.h"
#include "session/spool.h"
#include "session/user_tty.h"
#include "ui/scrollback.h"

enum {
    SCRIPT_PTY_BLOCK_SIZE = 1 << 16,
    /* Enough reads to empty a terminal, yet finite, as a child of the script may write on. */
    SCRIPT_PTY_LAST_READS = 64,
};

struct script_pty {
    int master;                    /* does not block */
    struct script_terminal script; /* its descriptor stays open, so the master never hangs up */
    struct spool spool;
    uint64_t shown; /* the offset up to which script_pty_show has read the spool */
    int output_fd;  /* readable when there is more to show */
    int stop_fd;
    atomic_bool announced; /* output_fd is readable */
    atomic_bool full;      /* the spool can take no more, and the script waits */
    pthread_t spooler;
    bool is_spooling;
};

/* Call script_pty_close afterwards, whatever the result. */
bool script_pty_open(struct script_pty *script_pty, const struct user_tty *tty,
                     struct error *error);
void script_pty_close(struct script_pty *script_pty);

/* Starts the thread. If that fails the spool counts as full, so the script waits. */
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
