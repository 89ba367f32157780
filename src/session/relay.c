#include "session/relay.h"

#include <signal.h>
#include <unistd.h>

#include "base/array.h"
#include "session/escape_filter.h"

enum {
    LONG_REPLAY = 1 << 20, /* after so many bytes, Ctrl-C can cut a replay short */
    STOP_CHECKS = 100,
    STOP_CHECK_NS = 2000000,
};

struct relay {
    struct session *session;
    struct script_pty *script_pty;
    const struct user_tty *tty;
    bool has_keys; /* the user's terminal is in raw mode, and the relay reads it */
    bool hung_up;
    struct escape_filter filter;
    bool is_joined; /* output passes unfiltered */
};

void relay_suspend(struct session *session, bool whole_job)
{
    /* Wait until the script's stop has been seen, or the time stopped would be charged to it. */
    session_signal(session, SIGSTOP);
    for (int i = 0; i < STOP_CHECKS && session_status(session).state == RUN_RUNNING; i++)
        nanosleep(&(struct timespec){ .tv_nsec = STOP_CHECK_NS }, NULL);
    user_tty_suspend(whole_job);
    session_signal(session, SIGCONT);
}

/* Every typed byte goes to the script's terminal, which does the editing, echo and Ctrl-C. */
static void take_keys(struct relay *relay)
{
    if (relay->has_keys || relay->hung_up || !user_tty_in_foreground(relay->tty->fd))
        return;
    struct termios modes = relay->tty->modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG | IEXTEN);
    modes.c_iflag &= ~(tcflag_t)ICRNL;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    user_tty_set_reset("");
    relay->has_keys = tcsetattr(relay->tty->fd, TCSANOW, &modes) == 0;
}

static void release_keys(struct relay *relay)
{
    if (relay->has_keys && user_tty_in_foreground(relay->tty->fd))
        tcsetattr(relay->tty->fd, TCSANOW, &relay->tty->modes);
    user_tty_set_reset(NULL);
    relay->has_keys = false;
}

static void suspend(struct relay *relay, bool whole_job)
{
    release_keys(relay);
    relay_suspend(relay->session, whole_job);
}

/* Returns the key; 0 if there is none. */
static unsigned char pass_key(struct relay *relay)
{
    unsigned char key = 0;
    struct pollfd keys = { .fd = relay->tty->fd, .events = POLLIN };
    if (!relay->has_keys || poll(&keys, 1, 0) <= 0)
        return 0;
    if (read(keys.fd, &key, 1) <= 0) {
        relay->hung_up = true;
        release_keys(relay);
        session_signal(relay->session, SIGHUP);
    } else if (key && key == relay->tty->modes.c_cc[VSUSP]) {
        suspend(relay, true);
    } else {
        /* If only daemons are left, the script's terminal has nobody to interrupt. */
        if (key && key == relay->tty->modes.c_cc[VINTR])
            session_skip_workers(relay->session);
        script_pty_type(relay->script_pty, key);
    }
    return key;
}

static bool show(struct relay *relay, const char *bytes, size_t length)
{
    if (relay->is_joined)
        return user_tty_write(relay->tty, bytes, length);
    char filtered[SCRIPT_PTY_BLOCK_SIZE + ESCAPE_FILTER_HELD];
    return user_tty_write(relay->tty, filtered,
                          escape_filter_run(&relay->filter, bytes, length, filtered));
}

/* False if it was cut short. */
static bool replay_from(struct relay *relay, uint64_t start)
{
    char block[SCRIPT_PTY_BLOCK_SIZE];
    size_t got;
    for (uint64_t offset = start;
         (got = spool_read(&relay->script_pty->spool, offset, block, sizeof block));
         offset += got) {
        if (!show(relay, block, got))
            return false;
        if (offset - start < LONG_REPLAY)
            continue;
        take_keys(relay);
        const unsigned char key = pass_key(relay);
        if (key && key == relay->tty->modes.c_cc[VINTR])
            return false;
    }
    return true;
}

static void reset_terminal(struct relay *relay)
{
    char reset[ESCAPE_FILTER_HELD];
    user_tty_write(relay->tty, reset, escape_filter_reset(&relay->filter, reset));
}

/* What a script left on the alternate screen, such as its error, is repeated on the main one. */
static void replay_without_modes(struct relay *relay)
{
    relay->filter.level = FILTER_DRAWING;
    if (!replay_from(relay, 0) || !relay->filter.alternate_mode)
        return;
    const uint64_t start = relay->filter.alternate_from;
    reset_terminal(relay);
    relay->filter.level = FILTER_TEXT;
    replay_from(relay, start);
}

/*
 * Replays the output for a script that is still running, and stops filtering. Queries to the
 * terminal are dropped, unless they end the output and the script's terminal is in raw mode: the
 * script is then waiting for the replies. An unfinished sequence at the end is sent too.
 */
static void replay_and_join(struct relay *relay)
{
    relay->filter.level = FILTER_MODES;
    take_keys(relay);
    const bool is_whole = replay_from(relay, 0);
    relay->is_joined = true;
    struct termios modes;
    const bool awaits_reply =
        tcgetattr(relay->script_pty->script.fd, &modes) == 0 && !(modes.c_lflag & ICANON);
    if (is_whole && (awaits_reply || relay->filter.state != IN_TEXT))
        replay_from(relay, relay->filter.passed_end);
}

static bool pass_output(struct relay *relay)
{
    char block[SCRIPT_PTY_BLOCK_SIZE];
    const ssize_t got = read(relay->script_pty->master, block, sizeof block);
    if (got > 0)
        show(relay, block, (size_t)got);
    return got > 0;
}

static bool script_is_alive(struct session *session)
{
    return !run_state_has_ended(session_status(session).state);
}

void relay_run(struct session *session, struct script_pty *script_pty, const struct user_tty *tty,
               bool runs_on)
{
    struct relay relay = { .session = session, .script_pty = script_pty, .tty = tty };
    script_pty_stop(script_pty);
    if (runs_on && script_is_alive(session))
        replay_and_join(&relay);
    else
        replay_without_modes(&relay);
    while (script_is_alive(session)) {
        take_keys(&relay);
        struct pollfd fds[] = { { .fd = script_pty->master, .events = POLLIN },
                                { .fd = session_change_fd(session), .events = POLLIN },
                                { .fd = relay.has_keys ? tty->fd : -1, .events = POLLIN } };
        const unsigned events =
            user_tty_wait(fds, ARRAY_LENGTH(fds),
                          relay.has_keys ? USER_TTY_FOREVER : USER_TTY_FOREGROUND_CHECK_NS);
        if (events & USER_TTY_RESIZED)
            script_pty_resize(script_pty, tty);
        if (events & USER_TTY_CONTINUED)
            release_keys(&relay);
        if (events & USER_TTY_TOLD_TO_SUSPEND)
            suspend(&relay, false);
        pass_key(&relay);
        pass_output(&relay);
    }
    for (int i = 0; i < SCRIPT_PTY_LAST_READS && pass_output(&relay); i++)
        continue;
    if (!relay.is_joined)
        reset_terminal(&relay);
    release_keys(&relay);
}
