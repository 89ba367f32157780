/* supervisor.c - the thread that takes a session's signals, follows its script and keeps time. */
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "session/session_state.h"

enum {
    INTERRUPT_GRACE_MS = 50
};

static void end_recording(struct session *session)
{
    session->recorder->methods->finish(session->recorder);
    session->is_over = true;
    session->deadline_ns = 0;
}

static void follow_child(struct session *session)
{
    if (session->is_over)
        return;
    siginfo_t end = { 0 };
    waitid(P_PID, (id_t)session->script, &end, WEXITED | WNOHANG | WNOWAIT);
    const bool stopped =
        !end.si_pid && session->recorder->methods->script_is_stopped(session->recorder);
    if (end.si_pid) {
        end_recording(session);
        launch_release(session->holder);
    }

    session_begin_change(session);
    if (end.si_pid) {
        waitpid(session->script, NULL, 0);
        session->status.state = end.si_code == CLD_EXITED ? SCRIPT_EXITED : SCRIPT_KILLED;
        session->status.code = end.si_status;
    } else {
        session->status.state = stopped ? SCRIPT_STOPPED : SCRIPT_RUNNING;
    }
    session_end_change(session);
    if (end.si_pid)
        reporting_write(session, ON_END);
}

/* Ends the recording of an attached process, which runs on unless it has exited. */
static void detach(struct session *session, bool has_exited)
{
    if (session->is_over)
        return;
    end_recording(session);
    session_begin_change(session);
    if (has_exited)
        session->status.state = SCRIPT_EXITED;
    session_end_change(session);
    reporting_write(session, ON_END);
}

static void tell_to_leave(struct session *session)
{
    session_begin_change(session);
    session->status.told_to_leave = true;
    session_end_change(session);
}

/*
 * A second SIGINT kills Lua outright, and one sent to the process group has reached the script
 * already. Only the script can tell.
 */
static bool script_was_interrupted(struct session *session)
{
    for (int waited = 0; waited < INTERRUPT_GRACE_MS; waited++) {
        if (session->recorder->methods->interrupts(session->recorder) >= session->interrupts_taken)
            return true;
        poll(NULL, 0, 1);
    }
    return false;
}

static void pass_on(struct session *session, const struct signalfd_siginfo *signal)
{
    const int number = (int)signal->ssi_signo;
    session->interrupts_taken += number == SIGINT;
    /* The terminal signals its whole foreground group, which holds a script without a screen. */
    const bool from_keyboard = signal->ssi_code == SI_KERNEL && number != SIGHUP;
    const bool reached_script =
        !session->has_screen &&
        (from_keyboard || (number == SIGINT && script_was_interrupted(session)));
    if (!reached_script)
        session_signal(session, number);
    if (number == SIGINT)
        return;

    session_signal(session, SIGCONT);
    tell_to_leave(session);
    /* The script may take its time, and the next signal may be SIGKILL. */
    reporting_write(session, ON_WARNING);
}

static void take_signal(struct session *session, const struct signalfd_siginfo *signal)
{
    if (signal->ssi_signo == SIGUSR1) {
        reporting_write(session, ON_REQUEST);
    } else if (signal->ssi_signo == SIGCHLD) {
        if (!session_is_attached(session))
            follow_child(session);
    } else if (session_is_attached(session)) {
        detach(session, false);
        tell_to_leave(session);
    } else {
        pass_on(session, signal);
    }
}

static void keep_deadline(struct session *session)
{
    if (!session->deadline_ns || clock_monotonic_ns() < session->deadline_ns)
        return;
    session->deadline_ns = 0;
    if (session_is_attached(session) && !session->has_screen) {
        detach(session, false);
    } else {
        session_collect(session, false);
        reporting_write(session, ON_DEADLINE);
    }
}

enum {
    POLL_SIGNALS,
    POLL_LEAVE,
    POLL_END,
    POLL_COUNT
};

void *supervisor_run(void *context)
{
    struct session *session = context;
    for (;;) {
        /* The user can leave an attached process at any time, but a child must be waited for. */
        const bool may_leave =
            session->is_over || (session_is_attached(session) && session->has_screen);
        struct pollfd watched[POLL_COUNT] = {
            [POLL_SIGNALS] = { session->signal_fd, POLLIN, 0 },
            [POLL_LEAVE] = { may_leave ? session->leave_fd : -1, POLLIN, 0 },
            [POLL_END] = { session->is_over ? -1 : session->end_fd, POLLIN, 0 },
        };
        const uint64_t now = clock_monotonic_ns();
        const struct timespec wait =
            clock_ns_timespec(session->deadline_ns > now ? session->deadline_ns - now : 0);
        ppoll(watched, POLL_COUNT, session->deadline_ns ? &wait : NULL, NULL);
        if (watched[POLL_END].revents || watched[POLL_LEAVE].revents)
            detach(session, watched[POLL_END].revents);
        if (watched[POLL_LEAVE].revents)
            return NULL;
        struct signalfd_siginfo signal;
        if (read(session->signal_fd, &signal, sizeof signal) == sizeof signal)
            take_signal(session, &signal);
        keep_deadline(session);
    }
}

/* A signal that luatop was told to ignore, as by nohup, stays ignored. */
int supervisor_take_signals(struct launch *launch)
{
    static const int passed_on[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    sigaddset(&taken, SIGUSR1);
    for (size_t i = 0; i < ARRAY_LENGTH(passed_on); i++) {
        struct sigaction action;
        if (sigaction(passed_on[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&taken, passed_on[i]);
    }
    sigset_t blocked = taken;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, &launch->signal_mask);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &launch->child_action);
    return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}
