#include "cli/session.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/interpreter.h"
#include "cli/launch.h"
#include "cli/outputs.h"
#include "profile/drain.h"
#include "ring/clock.h"
#include "util/array.h"
#include "util/text.h"
#include "util/thread.h"

enum {
    SIGNAL_STATUS_BASE = 128,
    INTERRUPT_GRACE_MS = 50
};

struct session {
    const struct options *options;
    bool has_screen;
    char command[SNAPSHOT_FILE_SIZE];
    struct ring *ring;
    struct drain *drain;
    pid_t script;
    int signal_fd, change_fd, leave_fd;
    pthread_t supervisor;

    /* The supervisor's own. */
    uint64_t deadline_ns; /* 0 for none */
    unsigned interrupts_seen;
    bool failed; /* to write an output, for this reason */
    struct error failure;
    atomic_bool files_are_final, streams_are_final; /* since nothing was collected afterwards */

    pthread_mutex_t lock; /* guards the status, and keeps the script's pid from being reused */
    struct session_status status;
};

static bool has_ended(const struct session_status *status)
{
    return status->state == SCRIPT_EXITED || status->state == SCRIPT_KILLED;
}

static void begin_change(struct session *session)
{
    pthread_mutex_lock(&session->lock);
}

static void end_change(struct session *session)
{
    eventfd_write(session->change_fd, 1);
    pthread_mutex_unlock(&session->lock);
}

static void tell(struct session *session, bool is_error, const char *message)
{
    begin_change(session);
    session->status.message_number++;
    session->status.message_is_error = is_error;
    snprintf(session->status.message, sizeof session->status.message, "%s", message);
    end_change(session);
}

/* A script that did not even compile must not replace an earlier profile with an empty one. */
static bool script_has_run(const struct session *session)
{
    return session->ring->head > 0;
}

static bool write_streams(const struct options *options, const struct report *report,
                          bool print_table, struct error *error)
{
    return outputs_write_stdout(options, report, error) &&
           (!print_table || outputs_print_table(options, report, stderr, error));
}

enum occasion {
    ON_REQUEST,
    ON_WARNING, /* luatop may be killed soon */
    ON_DEADLINE,
    ON_END,
};

static bool write_report(struct session *session, const struct report *report,
                         enum occasion occasion, struct error *message)
{
    const struct options *options = session->options;
    if (options->output_count == 0 && occasion == ON_REQUEST) {
        char name[EXPORT_DATED_NAME_SIZE];
        if (!export_dated(report, name, message))
            return false;
        error_describe(message, 0, "wrote %s", name);
        if (!session->has_screen)
            error_print(message);
        return true;
    }
    if (!outputs_write_files(options, report, message))
        return false;
    if (options->output_count > 0 && strcmp(options->outputs[0].path, "-") != 0)
        error_describe(message, 0, "wrote %s%s", options->outputs[0].path,
                       options->output_count > 1 ? " and the other outputs" : "");
    session->files_are_final = occasion == ON_DEADLINE || occasion == ON_END;
    if (session->has_screen || occasion == ON_WARNING || occasion == ON_END)
        return true;
    session->streams_are_final = occasion == ON_DEADLINE;
    return write_streams(options, report, options->output_count == 0, message);
}

static void write_outputs(struct session *session, enum occasion occasion)
{
    struct error message = { "", 0 };
    struct snapshot *snapshot = drain_snapshot(session->drain, false);
    const struct report report = outputs_report(session->options, snapshot);
    const bool written =
        snapshot ? write_report(session, &report, occasion, &message) : error_no_memory(&message);
    snapshot_free(snapshot);
    if (*message.text)
        tell(session, !written, message.text);
    if (occasion == ON_END) {
        session->failed = !written;
        session->failure = message;
    } else if (!written && !session->has_screen) {
        error_print(&message);
    }
}

static void follow_script(struct session *session)
{
    if (has_ended(&session->status))
        return;
    siginfo_t end = { 0 };
    waitid(P_PID, (id_t)session->script, &end, WEXITED | WNOHANG | WNOWAIT);
    const bool stopped = !end.si_pid && drain_child_is_stopped(session->drain);
    if (end.si_pid)
        drain_finish(session->drain);

    begin_change(session);
    if (end.si_pid) {
        waitpid(session->script, NULL, 0);
        session->status.state = end.si_code == CLD_EXITED ? SCRIPT_EXITED : SCRIPT_KILLED;
        session->status.code = end.si_status;
        session->deadline_ns = 0;
    } else {
        session->status.state = stopped ? SCRIPT_STOPPED : SCRIPT_RUNNING;
    }
    end_change(session);
    if (end.si_pid && script_has_run(session) && !session->files_are_final &&
        session->options->output_count > 0)
        write_outputs(session, ON_END);
}

/*
 * A second SIGINT kills Lua outright, and one sent to the process group has reached the script
 * already. Only the script can tell.
 */
static bool script_was_interrupted(struct session *session)
{
    for (int waited = 0; waited < INTERRUPT_GRACE_MS; waited++) {
        if (session->ring->interrupts != session->interrupts_seen)
            break;
        poll(NULL, 0, 1);
    }
    const bool interrupted = session->ring->interrupts != session->interrupts_seen;
    session->interrupts_seen = session->ring->interrupts;
    return interrupted;
}

static void take_signal(struct session *session, const struct signalfd_siginfo *signal)
{
    const int number = (int)signal->ssi_signo;
    if (number == SIGCHLD) {
        follow_script(session);
        return;
    }
    if (number == SIGUSR1) {
        write_outputs(session, ON_REQUEST);
        return;
    }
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
    begin_change(session);
    session->status.told_to_leave = true;
    end_change(session);
    /* The script may take its time, and the next signal may be SIGKILL. */
    if (session->options->output_count > 0 && !session->files_are_final && script_has_run(session))
        write_outputs(session, ON_WARNING);
}

static void keep_deadline(struct session *session)
{
    if (!session->deadline_ns || clock_monotonic_ns() < session->deadline_ns)
        return;
    session->deadline_ns = 0;
    session_collect(session, false);
    write_outputs(session, ON_DEADLINE);
}

static void *supervise(void *context)
{
    struct session *session = context;
    struct pollfd watched[] = { { session->signal_fd, POLLIN, 0 },
                                { session->leave_fd, POLLIN, 0 } };
    for (;;) {
        const uint64_t now = clock_monotonic_ns();
        const struct timespec wait =
            clock_ns_timespec(session->deadline_ns > now ? session->deadline_ns - now : 0);
        const bool ended = has_ended(&session->status);
        ppoll(watched, ended ? 2 : 1, session->deadline_ns ? &wait : NULL, NULL);
        if (ended && watched[1].revents)
            return NULL;
        struct signalfd_siginfo signal;
        if (read(session->signal_fd, &signal, sizeof signal) == sizeof signal)
            take_signal(session, &signal);
        keep_deadline(session);
    }
}

/* A signal that luatop was told to ignore, as by nohup, stays ignored. */
static int take_signals(struct launch *launch)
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

static void describe_command(char out[SNAPSHOT_FILE_SIZE], char *const words[])
{
    char line[SNAPSHOT_FILE_SIZE + 1];
    size_t length = 0;
    for (char *const *word = words; *word && length < sizeof line; word++) {
        const char *quote = **word && !strchr(*word, ' ') ? "" : "'";
        length += (size_t)snprintf(line + length, sizeof line - length, "%s%s%s%s",
                                   word == words ? "" : " ", quote, *word, quote);
    }
    text_clean(out, SNAPSHOT_FILE_SIZE, line, length < sizeof line ? length : sizeof line - 1);
}

static bool cannot_start(int reason, struct error *error)
{
    return error_set(error, "cannot start profiling: %s", strerror(reason));
}

static bool start_threads(struct session *session, struct error *error)
{
    session->drain = drain_start(session->ring, session->script, session->command);
    if (!session->drain)
        return cannot_start(errno, error);
    const int failure = thread_start(&session->supervisor, supervise, session);
    if (failure)
        drain_finish(session->drain);
    return !failure || cannot_start(failure, error);
}

static bool start(struct session *session, struct launch *launch, struct error *error)
{
    const struct options *options = session->options;
    session->signal_fd = take_signals(launch);
    session->change_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    session->leave_fd = eventfd(0, EFD_CLOEXEC);
    if (session->signal_fd < 0 || session->change_fd < 0 || session->leave_fd < 0)
        return cannot_start(errno, error);
    session->ring = ring_create(&launch->ring_fd);
    if (!session->ring)
        return cannot_start(errno, error);
    session->ring->collecting = session->status.collecting = !options->paused;
    session->ring->extras = (options->mode == MODE_LINES ? EXTRA_LINES : 0) |
                            (options->mode == MODE_OPCODES ? EXTRA_OPCODES : 0) |
                            (options->memory ? EXTRA_MEMORY : 0);

    session->script = launch_script(launch, error);
    close(launch->ring_fd);
    if (session->script < 0)
        return false;
    if (options->duration_ns)
        session->deadline_ns = clock_monotonic_ns() + options->duration_ns;
    if (start_threads(session, error))
        return true;
    kill(session->script, SIGKILL);
    waitpid(session->script, NULL, 0);
    return false;
}

static void destroy(struct session *session)
{
    if (session->drain)
        drain_destroy(session->drain);
    if (session->ring)
        ring_unmap(session->ring);
    close(session->signal_fd);
    close(session->change_fd);
    close(session->leave_fd);
    free(session);
}

struct session *session_start(const struct options *options, const struct script_terminal *terminal,
                              struct error *error)
{
    if (options->mode == MODE_SAMPLE) {
        cannot_start(ENOSYS, error);
        return NULL;
    }
    if (!launch_check_script(options->script[0], error) || !outputs_check(options, error))
        return NULL;
    struct launch launch = {
        .interpreter = interpreter_find(options->interpreter, error),
        .script = options->script,
        .terminal = terminal,
    };
    if (!launch.interpreter)
        return NULL;
    struct session *session = malloc(sizeof *session);
    if (!session) {
        cannot_start(errno, error);
        return NULL;
    }
    *session = (struct session){
        .options = options,
        .has_screen = terminal != NULL,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    describe_command(session->command, options->script);
    if (start(session, &launch, error))
        return session;
    destroy(session);
    return NULL;
}

int session_change_fd(const struct session *session)
{
    return session->change_fd;
}

struct session_status session_status(struct session *session)
{
    pthread_mutex_lock(&session->lock);
    eventfd_t changes;
    eventfd_read(session->change_fd, &changes);
    const struct session_status status = session->status;
    pthread_mutex_unlock(&session->lock);
    return status;
}

struct snapshot *session_snapshot(struct session *session, bool begin_lap)
{
    return drain_snapshot(session->drain, begin_lap);
}

void session_reset(struct session *session)
{
    drain_reset(session->drain);
}

void session_collect(struct session *session, bool collecting)
{
    begin_change(session);
    if (!has_ended(&session->status)) {
        session->files_are_final = false;
        session->status.collecting = collecting;
        drain_collect(session->drain, collecting);
    }
    end_change(session);
}

void session_signal(struct session *session, int signal_number)
{
    pthread_mutex_lock(&session->lock);
    if (!has_ended(&session->status))
        kill(session->has_screen ? -session->script : session->script, signal_number);
    pthread_mutex_unlock(&session->lock);
}

static bool print_last_words(struct session *session, bool print_table, struct error *error)
{
    const struct options *options = session->options;
    struct snapshot *snapshot = drain_snapshot(session->drain, false);
    if (!snapshot)
        return error_no_memory(error);
    /* Where a file could not be written, the table is all that is left of the run. */
    print_table = (print_table && options->output_count == 0) || session->failed;
    struct options shown = *options;
    if (session->failed)
        shown.format = NULL;
    const struct report report = outputs_report(options, snapshot);
    const bool written =
        session->streams_are_final || write_streams(&shown, &report, print_table, error);

    const bool in_table = print_table && (!shown.format || shown.format == &formats[0]);
    for (unsigned notice = 1; notice < NOTICE_END && !in_table; notice <<= 1)
        if (snapshot->notices & notice)
            fprintf(stderr, "luatop: %s\n", snapshot_notice_text(notice));
    snapshot_free(snapshot);
    return written;
}

int session_finish(struct session *session, bool print_table)
{
    eventfd_write(session->leave_fd, 1);
    pthread_join(session->supervisor, NULL);

    const struct session_status *status = &session->status;
    int exit_status = status->code + (status->state == SCRIPT_KILLED ? SIGNAL_STATUS_BASE : 0);
    if (script_has_run(session)) {
        struct error error;
        if (!print_last_words(session, print_table, &error))
            exit_status = error_print(&error);
    } else if (exit_status == EXIT_SUCCESS && !session->ring->writer_pid) {
        fputs("luatop: the interpreter ignored LUA_INIT_5_4, so nothing was profiled\n", stderr);
        exit_status = EXIT_LUATOP_FAILED;
    }
    if (session->failed)
        exit_status = error_print(&session->failure);
    destroy(session);
    return exit_status;
}
