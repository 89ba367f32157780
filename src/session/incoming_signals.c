#include "session/incoming_signals.h"

#include <poll.h>

#include "base/array.h"
#include "base/clock.h"
#include "os/ready_flag.h"
#include "session/user_tty.h"

enum {
    STALL_MS = 1000
};

/* A signal that luatop was told to ignore, as by nohup, stays ignored. */
bool incoming_signals_open(struct incoming_signals *signals, sigset_t *mask)
{
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    sigaddset(&taken, SIGUSR1);
    for (int number = 1; number < NSIG; number++)
        if (signals_would_kill_us(number) && number != SIGPIPE && number != SIGXFSZ)
            sigaddset(&taken, number);
    /* With these blocked, a write fails with an error instead. */
    sigset_t unread;
    sigemptyset(&unread);
    sigaddset(&unread, SIGPIPE);
    sigaddset(&unread, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &unread, mask);
    signals->fd = signals_open(&taken, user_tty_restore);
    return signals->fd >= 0;
}

enum urgency incoming_signals_note(struct incoming_signals *signals, int number)
{
    const bool terminates = number == SIGTERM || number == SIGHUP || number == SIGQUIT ||
                            number == SIGABRT || signals_is_fault(number);
    if (terminates) {
        signals->urgency = URGENCY_TERMINATED;
        return URGENCY_TERMINATED;
    }
    if (number != SIGINT)
        return URGENCY_NONE;
    atomic_compare_exchange_strong(&signals->urgency, &(enum urgency){ URGENCY_NONE },
                                   URGENCY_INTERRUPTED);
    return URGENCY_INTERRUPTED;
}

void incoming_signals_wait(struct incoming_signals *signals, int fd, int timeout_ms,
                           bool takes_ctrl_c)
{
    struct pollfd fds[] = { { .fd = signals->fd, .events = POLLIN },
                            { .fd = fd, .events = POLLIN } };
    poll(fds, ARRAY_LENGTH(fds), timeout_ms);
    struct received_signal signal;
    if (signals_read(signals->fd, &signal) &&
        (takes_ctrl_c || signal.number != SIGINT || !signal.from_terminal) &&
        incoming_signals_note(signals, signal.number) != URGENCY_NONE)
        signals->urgency = URGENCY_TERMINATED;
}

bool incoming_signals_await(struct incoming_signals *signals, struct job *job, enum urgency limit)
{
    for (uint64_t cpu_ns = 0, progress_at = 0; job_is_busy(job); ready_flag_lower(job->done_fd)) {
        const uint64_t now = clock_monotonic_ns(), used_ns = job_cpu_ns(job);
        if (used_ns != cpu_ns || !progress_at) {
            cpu_ns = used_ns;
            progress_at = now;
        } else if (signals->urgency >= limit && now - progress_at >= STALL_MS * NS_PER_MS) {
            signals->has_abandoned_job = true;
            return false;
        }
        incoming_signals_wait(signals, job->done_fd, STALL_MS / 4, true);
    }
    return true;
}
