#include "os/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/array.h"
#include "os/procfs.h"

/*
 * The signals of faults must stay unblocked, so they never reach the descriptor. When a process has
 * sent one, its handler queues this signal instead, with the original number as the value.
 */
#define FORWARDING_SIGNAL SIGABRT

static void (*crash_hook)(void);

bool signals_is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGTRAP || number == SIGSYS;
}

bool signals_would_kill_us(int number)
{
    static const int others[] = { SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU,
                                  SIGCONT, SIGCHLD, SIGURG,  SIGWINCH };
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        if (number == others[i])
            return false;
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

bool signals_is_expected_by(pid_t pid, int number)
{
    const struct signal_status status = procfs_signal_status(pid, number);
    return status.is_caught || status.is_blocked;
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved_errno = errno;
    if (info->si_code == SI_USER || info->si_code == SI_QUEUE) {
        sigqueue(getpid(), FORWARDING_SIGNAL, (union sigval){ .sival_int = number });
    } else {
        crash_hook();
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

int signals_open(const sigset_t *signals, void (*before_crash)(void))
{
    const struct sigaction action = { .sa_sigaction = handle_fault,
                                      .sa_flags = SA_SIGINFO | SA_RESTART };
    sigset_t blocked = *signals;
    crash_hook = before_crash;
    for (int number = 1; number < NSIG; number++)
        if (signals_is_fault(number) && sigismember(signals, number)) {
            sigdelset(&blocked, number);
            sigaction(number, &action, NULL);
        }
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    return signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signals_read(int fd, struct received_signal *signal)
{
    struct signalfd_siginfo info;
    if (read(fd, &info, sizeof info) != sizeof info)
        return false;
    const bool is_forwarded = info.ssi_code == SI_QUEUE && (pid_t)info.ssi_pid == getpid();
    signal->number = is_forwarded ? info.ssi_int : (int)info.ssi_signo;
    signal->from_terminal = info.ssi_code == SI_KERNEL;
    return true;
}
