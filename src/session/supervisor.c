#include "session/supervisor.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/ready_flag.h"
#include "os/thread.h"
#include "session/launch.h"

enum {
    INTERRUPT_GRACE_MS = 50
};

static void end_recording(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    recorder_finish(target->recorder);
    supervisor->is_over = true;
    supervisor->deadline_ns = 0;
}

static void follow_child(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    if (supervisor->is_over)
        return;
    siginfo_t end = { 0 };
    waitid(P_PID, (id_t)target->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    const bool stopped = !end.si_pid && recorder_script_is_stopped(target->recorder);
    if (end.si_pid) {
        end_recording(supervisor);
        launch_release(supervisor->leader);
    }

    target_begin_change(target);
    if (end.si_pid) {
        waitpid(target->pid, NULL, 0);
        target->status.state = end.si_code == CLD_EXITED ? RUN_EXITED : RUN_KILLED;
        target->status.code = end.si_status;
        target_set_outcome(target);
    } else {
        target->status.state = stopped ? RUN_STOPPED : RUN_RUNNING;
    }
    target_end_change(target);
    if (end.si_pid)
        reporting_write(supervisor->reporting, ON_END);
}

/* Ends the recording of an attached process, which runs on unless it has exited. */
static void detach(struct supervisor *supervisor, bool has_exited)
{
    struct target *target = supervisor->target;
    if (supervisor->is_over)
        return;
    end_recording(supervisor);
    target_begin_change(target);
    if (has_exited)
        target->status.state = RUN_EXITED;
    target_set_outcome(target);
    target_end_change(target);
    reporting_write(supervisor->reporting, ON_END);
}

static void tell_to_leave(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    target_begin_change(target);
    target->status.told_to_leave = true;
    target_end_change(target);
}

/*
 * Whether this SIGINT has reached the script too, as one sent to the process group does. Passing it
 * on would then kill Lua outright. The signal does not show how it was sent, so this waits briefly
 * for the script to show that it got one.
 */
static bool script_was_interrupted(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    for (int waited = 0; waited < INTERRUPT_GRACE_MS; waited++) {
        if (recorder_interrupts(target->recorder) >= supervisor->interrupts_taken)
            return true;
        poll(NULL, 0, 1);
    }
    return false;
}

static void pass_on(struct supervisor *supervisor, const struct received_signal *signal)
{
    struct target *target = supervisor->target;
    const int number = signal->number;
    supervisor->interrupts_taken += number == SIGINT;
    /*
     * Without a screen the script shares luatop's process group, so it gets the terminal's signals.
     */
    const bool from_keyboard = signal->from_terminal && (number == SIGINT || number == SIGQUIT);
    const bool reached_script =
        !target->has_screen &&
        (from_keyboard || (number == SIGINT && script_was_interrupted(supervisor)));
    if (!reached_script)
        target_signal(target, number);
    if (number == SIGINT)
        return;

    target_signal(target, SIGCONT);
    tell_to_leave(supervisor);
    /* The script may take its time, and the next signal may be SIGKILL. */
    reporting_write(supervisor->reporting, ON_TERMINATION);
}

static void take_signal(struct supervisor *supervisor, const struct received_signal *signal)
{
    struct target *target = supervisor->target;
    const enum urgency urgency = incoming_signals_note(supervisor->signals, signal->number);
    if (signal->number == SIGUSR1) {
        reporting_write(supervisor->reporting, ON_REQUEST);
    } else if (signal->number == SIGCHLD) {
        if (!target_is_attached(target))
            follow_child(supervisor);
    } else if (target_is_attached(target)) {
        incoming_signals_note(supervisor->signals, urgency ? signal->number : SIGTERM);
        detach(supervisor, false);
        tell_to_leave(supervisor);
    } else if (urgency) {
        pass_on(supervisor, signal);
    } else if (signal->number == SIGXCPU) {
        /* luatop itself has passed its soft limit, and the hard one kills. */
        reporting_write(supervisor->reporting, ON_TERMINATION);
    } else if (signals_is_expected_by(target->pid, signal->number)) {
        /* A signal such as SIGUSR2 is passed on only to a script that it would not kill. */
        target_signal(target, signal->number);
    }
}

static void check_deadline(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    if (!supervisor->deadline_ns || clock_monotonic_ns() < supervisor->deadline_ns)
        return;
    supervisor->deadline_ns = 0;
    if (target_is_attached(target) && !target->has_screen) {
        detach(supervisor, false);
    } else {
        target_collect(target, false);
        reporting_write(supervisor->reporting, ON_DEADLINE);
    }
}

enum {
    POLL_SIGNALS,
    POLL_LEAVE,
    POLL_END,
    POLL_COUNT
};

static void *supervise(void *context)
{
    struct supervisor *supervisor = context;
    struct target *target = supervisor->target;
    for (;;) {
        /* The user can leave an attached process at any time, but a child must be waited for. */
        const bool may_leave =
            supervisor->is_over || (target_is_attached(target) && target->has_screen);
        struct pollfd watched[POLL_COUNT] = {
            [POLL_SIGNALS] = { supervisor->signals->fd, POLLIN, 0 },
            [POLL_LEAVE] = { may_leave ? supervisor->leave_fd : -1, POLLIN, 0 },
            [POLL_END] = { supervisor->is_over ? -1 : supervisor->end_fd, POLLIN, 0 },
        };
        const uint64_t now = clock_monotonic_ns();
        const struct timespec wait =
            clock_ns_timespec(supervisor->deadline_ns > now ? supervisor->deadline_ns - now : 0);
        ppoll(watched, POLL_COUNT, supervisor->deadline_ns ? &wait : NULL, NULL);
        if (watched[POLL_END].revents || watched[POLL_LEAVE].revents)
            detach(supervisor, watched[POLL_END].revents);
        if (watched[POLL_LEAVE].revents)
            return NULL;
        struct received_signal signal;
        if (signals_read(supervisor->signals->fd, &signal))
            take_signal(supervisor, &signal);
        check_deadline(supervisor);
    }
}

int supervisor_start(struct supervisor *supervisor)
{
    const uint64_t duration_ns = supervisor->target->settings->duration_ns;
    supervisor->deadline_ns = duration_ns ? clock_monotonic_ns() + duration_ns : 0;
    const int failure = thread_start(&supervisor->thread, supervise, supervisor);
    supervisor->is_running = !failure;
    return failure;
}

void supervisor_stop(struct supervisor *supervisor)
{
    ready_flag_raise(supervisor->leave_fd);
    if (supervisor->is_running)
        pthread_join(supervisor->thread, NULL);
    supervisor->is_running = false;
}
