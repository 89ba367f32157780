#include "session/script_pty.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/array.h"
#include "os/thread.h"
#include "ui/input.h"

enum {
    MOST_SHOWN = 1 << 20,
    RETRY_MS = 250, /* while the spool is full, which it may be for lack of memory */
};

/* The user's terminal adds the carriage returns, when the output is replayed. */
static bool open_pair(struct console *console, const struct tty *tty)
{
    char name[PATH_MAX];
    console->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (console->master < 0 || grantpt(console->master) != 0 || unlockpt(console->master) != 0 ||
        ptsname_r(console->master, name, sizeof name) != 0)
        return false;
    console->script.fd = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes = tty->modes;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    return console->script.fd >= 0 && tcsetattr(console->script.fd, TCSANOW, &modes) == 0;
}

bool console_open(struct console *console, const struct tty *tty, struct error *error)
{
    *console = (struct console){ .master = -1, .script.fd = -1 };
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        console->script.replaces[fd] = tty_is_at(fd);
    spool_open(&console->spool);
    console->output_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    console->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (console->output_fd < 0 || console->stop_fd < 0 || !open_pair(console, tty))
        return error_set(error, "cannot make a terminal for the script: %s; try --batch",
                         strerror(errno));
    console_resize(console, tty);
    return true;
}

void console_close(struct console *console)
{
    console_stop(console);
    spool_close(&console->spool);
    const int fds[] = { console->master, console->script.fd, console->output_fd, console->stop_fd };
    for (size_t i = 0; i < ARRAY_LENGTH(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

/* False when nothing was waiting, or there is no room for it. */
static bool spool_block(struct console *console)
{
    char block[CONSOLE_BLOCK_SIZE];
    console->full = !spool_reserve(&console->spool, sizeof block);
    const ssize_t got = console->full ? 0 : read(console->master, block, sizeof block);
    if (got > 0)
        spool_append(&console->spool, block, (size_t)got);
    if (!atomic_exchange(&console->announced, true))
        eventfd_write(console->output_fd, 1);
    return got > 0;
}

static void *pump(void *argument)
{
    struct console *console = argument;
    struct pollfd fds[] = { { .fd = console->stop_fd, .events = POLLIN },
                            { .fd = console->master, .events = POLLIN } };
    while (!fds[0].revents)
        if (console->full ? poll(fds, 1, RETRY_MS) == 0 : poll(fds, 2, -1) > 0 && fds[1].revents)
            spool_block(console);
    for (int i = 0; i < CONSOLE_LAST_READS && spool_block(console); i++)
        continue;
    return NULL;
}

void console_start(struct console *console)
{
    console->pumping = thread_start(&console->pump, pump, console) == 0;
    if (!console->pumping)
        console->full = true;
}

void console_stop(struct console *console)
{
    if (!console->pumping)
        return;
    eventfd_write(console->stop_fd, 1);
    pthread_join(console->pump, NULL);
    console->pumping = false;
}

void console_resize(const struct console *console, const struct tty *tty)
{
    struct winsize size;
    if (ioctl(tty->fd, TIOCGWINSZ, &size) == 0)
        ioctl(console->master, TIOCSWINSZ, &size);
}

void console_show(struct console *console, struct scrollback *scrollback)
{
    eventfd_t count;
    eventfd_read(console->output_fd, &count);
    console->announced = false;

    const uint64_t end = console->spool.size;
    if (end > console->shown + MOST_SHOWN) {
        static const char gap[] = "\n[output skipped here is printed when luatop leaves]\n";
        scrollback_feed(scrollback, gap, strlen(gap));
        console->shown = end - MOST_SHOWN;
    }
    char block[CONSOLE_BLOCK_SIZE];
    for (size_t got = 1; got > 0 && console->shown < end; console->shown += got) {
        got = spool_read(&console->spool, console->shown, block, sizeof block);
        scrollback_feed(scrollback, block, got);
    }
}

void console_type(const struct console *console, int key)
{
    static const char *const sequences[] = { "\033[A",  "\033[B",  "\033[D", "\033[C",
                                             "\033[5~", "\033[6~", "\033[H", "\033[F" };
    char byte = (char)key;
    struct termios modes;
    if (key == INPUT_BACKSPACE && tcgetattr(console->script.fd, &modes) == 0)
        byte = (char)modes.c_cc[VERASE];

    /* Like any terminal, it drops what is typed while its buffer is full. */
    if (key < INPUT_UP)
        (void)!write(console->master, &byte, 1);
    else if (key <= INPUT_END)
        (void)!write(console->master, sequences[key - INPUT_UP], strlen(sequences[key - INPUT_UP]));
}
