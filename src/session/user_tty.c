#include "session/user_tty.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "os/signals.h"
#include "os/thread_stop.h"

/* In the order of enum user_tty_event. */
static const int noted_signals[] = { SIGWINCH, SIGTSTP, SIGCONT };

static struct user_tty watched;
static _Atomic(const char *) reset_sequence;
static atomic_uint events;

bool user_tty_open(struct user_tty *tty, struct error *error)
{
    const bool is_readable = (fcntl(STDERR_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR;
    tty->fd = is_readable ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                          : open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (tty->fd >= 0 && tcgetattr(tty->fd, &tty->modes) == 0)
        return true;
    error_describe(error, EXIT_LUATOP_FAILED, "cannot use the terminal: %s; try --batch",
                   strerror(errno));
    user_tty_close(tty);
    return false;
}

void user_tty_close(struct user_tty *tty)
{
    if (tty->fd >= 0)
        close(tty->fd);
    tty->fd = -1;
}

bool user_tty_is_at(int fd)
{
    struct stat here, there;
    if (!isatty(fd) || fstat(fd, &here) != 0 || fstat(STDERR_FILENO, &there) != 0)
        return false;
    /* /dev/tty has its own device number, so also compare the sessions that the two belong to. */
    return here.st_rdev == there.st_rdev ||
           (tcgetsid(fd) != -1 && tcgetsid(fd) == tcgetsid(STDERR_FILENO));
}

bool user_tty_in_foreground(int fd)
{
    const pid_t group = tcgetpgrp(fd);
    return group == -1 || group == getpgrp();
}

static void note_event(int signal_number)
{
    for (size_t i = 0; i < ARRAY_LENGTH(noted_signals); i++)
        if (noted_signals[i] == signal_number)
            events |= 1U << i;
}

void user_tty_restore(void)
{
    const char *bytes = reset_sequence;
    if (bytes) {
        tcsetattr(watched.fd, TCSANOW, &watched.modes);
        user_tty_write(&watched, bytes, strlen(bytes));
    }
}

static void restore_and_die(int signal_number)
{
    user_tty_restore();
    raise(signal_number);
}

/* A signal that is ignored, or that has a handler, keeps its action. */
static void handle(int signal_number, void (*handler)(int), int flags)
{
    struct sigaction action;
    if (sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(signal_number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags },
                  NULL);
}

/* The noted signals are blocked except within user_tty_wait, so none can slip in just before it. */
void user_tty_watch_signals(const struct user_tty *tty)
{
    watched = *tty;
    atexit(user_tty_restore); /* curses may give up and exit */
    sigset_t noted;
    sigemptyset(&noted);
    for (size_t i = 0; i < ARRAY_LENGTH(noted_signals); i++) {
        sigaddset(&noted, noted_signals[i]);
        handle(noted_signals[i], note_event, SA_RESTART);
    }
    pthread_sigmask(SIG_BLOCK, &noted, NULL);
    for (int number = 1; number < NSIG; number++)
        if (signals_would_kill_us(number))
            handle(number, restore_and_die, SA_RESETHAND);
}

void user_tty_set_reset(const char *bytes)
{
    reset_sequence = bytes;
}

unsigned user_tty_wait(struct pollfd *fds, size_t count, uint64_t timeout_ns)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (size_t i = 0; i < ARRAY_LENGTH(noted_signals); i++)
        sigdelset(&mask, noted_signals[i]);
    const struct timespec timeout = clock_ns_timespec(timeout_ns);
    /* ppoll delivers no signal when a descriptor is ready at once, hence the second call. */
    if (ppoll(fds, count, timeout_ns == USER_TTY_FOREVER ? NULL : &timeout, &mask) > 0)
        ppoll(NULL, 0, &(struct timespec){ 0 }, &mask);
    return atomic_exchange(&events, 0);
}

void user_tty_suspend(bool whole_job)
{
    sigset_t stop, mask;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    struct sigaction action;
    sigaction(SIGTSTP, NULL, &action);
    if (action.sa_handler == SIG_IGN)
        return;
    signal(SIGTSTP, SIG_DFL);
    thread_stop_forbid();
    kill(whole_job ? 0 : getpid(), SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, &mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    thread_stop_allow();
    sigaction(SIGTSTP, &action, NULL);
}

bool user_tty_write(const struct user_tty *tty, const char *bytes, size_t length)
{
    while (length > 0) {
        const ssize_t written = write(tty->fd, bytes, length);
        if (written >= 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){ .fd = tty->fd, .events = POLLOUT }, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}
