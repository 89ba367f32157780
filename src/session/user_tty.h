/* user_tty.h - the user's terminal as a device: its modes, job control and the signals about it. */
#ifndef LUATOP_SESSION_USER_TTY_H
#define LUATOP_SESSION_USER_TTY_H

#include <poll.h>
#include <stddef.h>
#include <stdint.h>
#include <termios.h>

#include "base/clock.h"
#include "base/error.h"

struct user_tty {
    int fd;
    struct termios modes; /* as luatop found them */
};

/* The terminal that stderr is, for reading and writing. */
bool user_tty_open(struct user_tty *tty, struct error *error);
void user_tty_close(struct user_tty *tty);

/* Whether a descriptor leads to the same terminal as stderr. */
bool user_tty_is_at(int fd);

/* Also true if the terminal has no job control. */
bool user_tty_in_foreground(int fd);

/*
 * From now on user_tty_wait reports the events below, and a signal that kills luatop first puts the
 * terminal's modes back. Call it before the terminal is given to curses, which then adds no
 * handlers of its own.
 */
void user_tty_watch_signals(const struct user_tty *tty);

/* The bytes that restore the user's screen after a fatal signal; NULL while nothing is changed. */
void user_tty_set_reset(const char *bytes);

/* Writes those bytes and puts the modes back, unless they are NULL. Safe in a signal handler. */
void user_tty_restore(void);

enum user_tty_event {
    USER_TTY_RESIZED = 1 << 0,
    USER_TTY_TOLD_TO_SUSPEND = 1 << 1,
    USER_TTY_CONTINUED = 1 << 2,
};

#define USER_TTY_FOREVER UINT64_MAX

/* A shell sends no signal when it brings a running job to the foreground, so luatop looks. */
#define USER_TTY_FOREGROUND_CHECK_NS (200 * NS_PER_MS)

/* Polls until a descriptor is ready, an event arrives or the time is over; returns the events. */
unsigned user_tty_wait(struct pollfd *fds, size_t count, uint64_t timeout_ns);

/* Stops luatop, or its whole job as Ctrl-Z would, and returns when it is continued. */
void user_tty_suspend(bool whole_job);

/* False if the terminal is gone. */
bool user_tty_write(const struct user_tty *tty, const char *bytes, size_t length);

#endif
