#include "session/script_pty.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/array.h"
#include "os/ready_flag.h"
#include "os/thread.h"
#include "ui/input.h"

enum {
    MOST_SHOWN = 1 << 20,
    RETRY_MS = 250, /* while the spool is full, which it may be for lack of memory */
};

/* The user's terminal adds the carriage returns, when the output is replayed. */
static bool open_pair(struct script_pty *script_pty, const struct user_tty *tty)
{
    char name[PATH_MAX];
    script_pty->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (script_pty->master < 0 || grantpt(script_pty->master) != 0 ||
        unlockpt(script_pty->master) != 0 || ptsname_r(script_pty->master, name, sizeof name) != 0)
        return false;
    script_pty->script.fd = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes = tty->modes;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    return script_pty->script.fd >= 0 && tcsetattr(script_pty->script.fd, TCSANOW, &modes) == 0;
}

bool script_pty_open(struct script_pty *script_pty, const struct user_tty *tty, struct error *error)
{
    *script_pty = (struct script_pty){ .master = -1, .script.fd = -1 };
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        script_pty->script.replaces[fd] = user_tty_is_at(fd);
    spool_open(&script_pty->spool);
    script_pty->output_fd = ready_flag_open();
    script_pty->stop_fd = ready_flag_open();
    if (script_pty->output_fd < 0 || script_pty->stop_fd < 0 || !open_pair(script_pty, tty))
        return error_set(error, "cannot make a terminal for the script: %s; try --batch",
                         strerror(errno));
    script_pty_resize(script_pty, tty);
    return true;
}

void script_pty_close(struct script_pty *script_pty)
{
    script_pty_stop(script_pty);
    spool_close(&script_pty->spool);
    const int fds[] = { script_pty->master, script_pty->script.fd, script_pty->output_fd,
                        script_pty->stop_fd };
    for (size_t i = 0; i < ARRAY_LENGTH(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

/* False when nothing was waiting, or there is no room for it. */
static bool spool_block(struct script_pty *script_pty)
{
    char block[SCRIPT_PTY_BLOCK_SIZE];
    script_pty->full = !spool_reserve(&script_pty->spool, sizeof block);
    const ssize_t got = script_pty->full ? 0 : read(script_pty->master, block, sizeof block);
    if (got > 0)
        spool_append(&script_pty->spool, block, (size_t)got);
    if (!atomic_exchange(&script_pty->announced, true))
        ready_flag_raise(script_pty->output_fd);
    return got > 0;
}

static void *spool_output(void *argument)
{
    struct script_pty *script_pty = argument;
    struct pollfd fds[] = { { .fd = script_pty->stop_fd, .events = POLLIN },
                            { .fd = script_pty->master, .events = POLLIN } };
    while (!fds[0].revents)
        if (script_pty->full ? poll(fds, 1, RETRY_MS) == 0 : poll(fds, 2, -1) > 0 && fds[1].revents)
            spool_block(script_pty);
    for (int i = 0; i < SCRIPT_PTY_LAST_READS && spool_block(script_pty); i++)
        continue;
    return NULL;
}

void script_pty_start(struct script_pty *script_pty)
{
    script_pty->is_spooling = thread_start(&script_pty->spooler, spool_output, script_pty) == 0;
    if (!script_pty->is_spooling)
        script_pty->full = true;
}

void script_pty_stop(struct script_pty *script_pty)
{
    if (!script_pty->is_spooling)
        return;
    ready_flag_raise(script_pty->stop_fd);
    pthread_join(script_pty->spooler, NULL);
    script_pty->is_spooling = false;
}

void script_pty_resize(const struct script_pty *script_pty, const struct user_tty *tty)
{
    struct winsize size;
    if (ioctl(tty->fd, TIOCGWINSZ, &size) == 0)
        ioctl(script_pty->master, TIOCSWINSZ, &size);
}

void script_pty_show(struct script_pty *script_pty, struct scrollback *scrollback)
{
    ready_flag_lower(script_pty->output_fd);
    script_pty->announced = false;

    const uint64_t end = script_pty->spool.size;
    if (end > script_pty->shown + MOST_SHOWN) {
        static const char gap[] = "\n[output skipped here is printed when luatop leaves]\n";
        scrollback_feed(scrollback, gap, strlen(gap));
        script_pty->shown = end - MOST_SHOWN;
    }
    char block[SCRIPT_PTY_BLOCK_SIZE];
    for (size_t got = 1; got > 0 && script_pty->shown < end; script_pty->shown += got) {
        got = spool_read(&script_pty->spool, script_pty->shown, block, sizeof block);
        scrollback_feed(scrollback, block, got);
    }
}

void script_pty_type(const struct script_pty *script_pty, int key)
{
    static const char *const sequences[] = { "\033[A",  "\033[B",  "\033[D", "\033[C",
                                             "\033[5~", "\033[6~", "\033[H", "\033[F" };
    char byte = (char)key;
    struct termios modes;
    if (key == INPUT_BACKSPACE && tcgetattr(script_pty->script.fd, &modes) == 0)
        byte = (char)modes.c_cc[VERASE];

    /* Like any terminal, it drops what is typed while its buffer is full. */
    if (key < INPUT_UP)
        (void)!write(script_pty->master, &byte, 1);
    else if (key <= INPUT_END)
        (void)!write(script_pty->master, sequences[key - INPUT_UP],
                     strlen(sequences[key - INPUT_UP]));
}
