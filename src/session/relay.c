#include "session/relay.h"

#include <signal.h>
#include <unistd.h>

#include "base/array.h"

enum {
    LONG_REPLAY = 1 << 20, /* from here on Ctrl-C can cut it short */
    STOP_CHECKS = 100,
    STOP_CHECK_NS = 2000000,
};

struct relay {
    struct session *session;
    struct script_pty *script_pty;
    const struct user_tty *tty;
    bool has_keys; /* the terminal is in the relay's modes */
    bool hung_up;
};

void relay_suspend(struct session *session, bool whole_job)
{
    /* The session must see the script stop before it stops itself, to leave that time out. */
    session_signal(session, SIGSTOP);
    for (int i = 0; i < STOP_CHECKS && session_status(session).state == SCRIPT_RUNNING; i++)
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
        script_pty_type(relay->script_pty, key);
    }
    return key;
}

static void replay(struct relay *relay)
{
    char block[SCRIPT_PTY_BLOCK_SIZE];
    size_t got;
    for (uint64_t offset = 0;
         (got = spool_read(&relay->script_pty->spool, offset, block, sizeof block));
         offset += got) {
        if (!user_tty_write(relay->tty, block, got))
            return;
        if (offset < LONG_REPLAY)
            continue;
        take_keys(relay);
        const unsigned char key = pass_key(relay);
        if (key && key == relay->tty->modes.c_cc[VINTR])
            return;
    }
}

static bool pass_output(const struct relay *relay)
{
    char block[SCRIPT_PTY_BLOCK_SIZE];
    const ssize_t got = read(relay->script_pty->master, block, sizeof block);
    if (got > 0)
        user_tty_write(relay->tty, block, (size_t)got);
    return got > 0;
}

static bool script_is_alive(struct session *session)
{
    const enum script_state state = session_status(session).state;
    return state == SCRIPT_RUNNING || state == SCRIPT_STOPPED;
}

void relay_run(struct session *session, struct script_pty *script_pty, const struct user_tty *tty)
{
    struct relay relay = { .session = session, .script_pty = script_pty, .tty = tty };
    script_pty_stop(script_pty);
    replay(&relay);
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
    release_keys(&relay);
}
