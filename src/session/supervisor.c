#include "session/supervisor.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/ready_flag.h"
#include "os/thread.h"
#include "os/thread_stop.h"
#include "session/launch.h"

enum {
    INTERRUPT_GRACE_MS = 50,
    QUIET_WAIT_MS = 500, /* a shorter wait for workers is not worth a message */
    /* Between checks for workers. */
    SHORTEST_REST_MS = 2,
    USUAL_REST_MS = 100,
    REST_PER_WORK = 50,
    JOB_CONTROL_POLL_MS = 50, /* where no signal tells that the command is stopped */
};

static void end_recording(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    recorder_finish(target->recorder);
    walking_hide_progress(&supervisor->progress);
    supervisor->is_over = true;
    supervisor->deadline_ns = 0;
}

static void end_run(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    end_recording(supervisor);
    supervisor->workers_due_ns = 0;
    launch_release(supervisor->leader);
    supervisor->leader = 0;

    target_begin_change(target);
    waitpid(target->pid, NULL, 0);
    target->status.state = supervisor->end.si_code == CLD_EXITED ? RUN_EXITED : RUN_KILLED;
    target->status.code = supervisor->end.si_status;
    target_set_outcome(target);
    target_end_change(target);
    reporting_write(supervisor->reporting, ON_END);
}

static void tell_of_workers(struct target *target)
{
    struct error message;
    if (target->has_screen) {
        target_tell(target, false, "the command has ended; waiting for its workers, until q");
        return;
    }
    error_describe(
        &message, 0,
        "the command has ended; waiting for its workers (Ctrl-C or `kill %d` ends the run)",
        (int)getpid());
    error_print(&message);
}

/* Once the command has ended: ends the run, unless there are workers to wait for. */
static void follow_workers(struct supervisor *supervisor)
{
    if (!supervisor->workers_due_ns)
        return;
    if (supervisor->skips_workers || supervisor->signals->urgency != URGENCY_NONE ||
        supervisor->is_past_deadline) {
        end_run(supervisor);
        return;
    }
    const uint64_t start_ns = clock_monotonic_ns();
    if (start_ns < supervisor->workers_due_ns)
        return;
    const uint64_t cpu_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    const enum workers_presence presence = workers_check(&supervisor->workers);
    const uint64_t cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    if (presence == WORKERS_NONE) {
        end_run(supervisor);
        return;
    }
    /* At first a worker may be a fork that is about to run another program. */
    const bool is_early = start_ns < supervisor->tell_ns || presence == WORKERS_POSSIBLE;
    supervisor->workers_due_ns =
        clock_monotonic_ns() + (is_early ? MAX(SHORTEST_REST_MS * NS_PER_MS, cost_ns)
                                         : MAX(USUAL_REST_MS * NS_PER_MS, cost_ns * REST_PER_WORK));
    if (!is_early && supervisor->tell_ns) {
        supervisor->tell_ns = 0;
        target_begin_change(supervisor->target);
        supervisor->target->status.has_only_workers = true;
        target_end_change(supervisor->target);
        tell_of_workers(supervisor->target);
    }
}

/* It stops at a command that has ended, and workers_check then takes over. */
static void reap_orphans(struct supervisor *supervisor)
{
    for (;;) {
        siginfo_t end = { 0 };
        thread_stop_poll_child(P_ALL, 0, &end, WEXITED | WNOWAIT);
        if (!end.si_pid || (end.si_pid == supervisor->target->pid && !supervisor->is_over))
            return;
        if (end.si_pid == supervisor->leader)
            supervisor->leader = 0;
        waitpid(end.si_pid, NULL, 0);
    }
}

static void show_job_control(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    thread_stop_forbid();
    const bool is_stopped = !supervisor->end.si_pid && recorder_script_is_stopped(target->recorder);
    thread_stop_allow();
    if (is_stopped == supervisor->is_stopped)
        return;
    supervisor->is_stopped = is_stopped;
    target_begin_change(target);
    target->status.state = is_stopped ? RUN_STOPPED : RUN_RUNNING;
    target_end_change(target);
}

static void follow_children(struct supervisor *supervisor)
{
    struct target *target = supervisor->target;
    reap_orphans(supervisor);
    if (supervisor->is_over)
        return;
    const bool had_ended = supervisor->end.si_pid;
    thread_stop_poll_child(P_PID, target->pid, &supervisor->end, WEXITED | WNOWAIT);
    if (supervisor->end.si_pid)
        supervisor->workers_due_ns = clock_monotonic_ns();
    if (supervisor->end.si_pid && !had_ended) {
        supervisor->workers = workers_begin(target, supervisor->leader);
        supervisor->tell_ns = supervisor->workers_due_ns + QUIET_WAIT_MS * NS_PER_MS;
    }
    show_job_control(supervisor);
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
    /* Any other signal may kill the script, which would then not be walked at its end. */
    if (number != SIGINT)
        walking_await_for_outputs(target);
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
        walking_await_for_outputs(target);
        reporting_write(supervisor->reporting, ON_REQUEST);
    } else if (signal->number == SIGCHLD) {
        if (!target_is_attached(target))
            follow_children(supervisor);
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
    /* On the screen, collection can be resumed while the command runs. */
    supervisor->is_past_deadline = !target->has_screen || supervisor->end.si_pid;
    if (target_is_attached(target) && !target->has_screen) {
        detach(supervisor, false);
    } else if (!supervisor->end.si_pid) {
        walking_await_for_outputs(target);
        target_collect(target, false);
        reporting_write(supervisor->reporting, ON_DEADLINE);
        /* These outputs are the last, so the script can run on at full speed. */
        if (!target->has_screen && reporting_has_written(supervisor->reporting))
            recorder_want_final_holders(target->recorder, false);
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
        const bool polls = thread_stop_has_begun() && target->has_screen &&
                           !target_is_attached(target) && !supervisor->is_over;
        uint64_t due = polls ? now + JOB_CONTROL_POLL_MS * NS_PER_MS : UINT64_MAX;
        due = MIN(due, supervisor->deadline_ns ? supervisor->deadline_ns : UINT64_MAX);
        due = MIN(due, supervisor->workers_due_ns ? supervisor->workers_due_ns : UINT64_MAX);
        const struct timespec wait = clock_ns_timespec(due > now ? due - now : 0);
        ppoll(watched, POLL_COUNT, due < UINT64_MAX ? &wait : NULL, NULL);
        if (watched[POLL_END].revents || watched[POLL_LEAVE].revents)
            detach(supervisor, watched[POLL_END].revents);
        if (watched[POLL_LEAVE].revents)
            return NULL;
        struct received_signal signal;
        if (signals_read(supervisor->signals->fd, &signal))
            take_signal(supervisor, &signal);
        if (polls && !supervisor->is_over)
            show_job_control(supervisor);
        check_deadline(supervisor);
        follow_workers(supervisor);
    }
}

int supervisor_start(struct supervisor *supervisor)
{
    const uint64_t duration_ns = supervisor->target->settings->duration_ns;
    supervisor->deadline_ns = duration_ns ? clock_monotonic_ns() + duration_ns : 0;
    if (!supervisor->target->has_screen && settings_want_holders(supervisor->target->settings))
        walking_show_progress(&supervisor->progress, supervisor->target->recorder);
    const int failure = thread_start(&supervisor->thread, supervise, supervisor);
    supervisor->is_running = !failure;
    if (failure)
        walking_hide_progress(&supervisor->progress);
    return failure;
}

void supervisor_skip_workers(struct supervisor *supervisor)
{
    supervisor->skips_workers = true;
    kill(getpid(), SIGCHLD); /* wakes the thread */
}

void supervisor_stop(struct supervisor *supervisor)
{
    ready_flag_raise(supervisor->leave_fd);
    if (supervisor->is_running)
        pthread_join(supervisor->thread, NULL);
    supervisor->is_running = false;
}
