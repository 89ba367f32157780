#include "session/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/procfs.h"
#include "os/ready_flag.h"
#include "sample/access.h"
#include "session/interpreter.h"
#include "session/outputs.h"
#include "session/shortfall.h"
#include "session/supervisor.h"

struct session {
    struct settings settings; /* the user's, with the mode that suits the interpreter */
    struct target target;
    struct incoming_signals signals;
    struct supervisor supervisor;
    char command[SNAPSHOT_FILE_SIZE];
};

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

/* Gives all the ids, and the command of the first. */
static void describe_processes(char out[SNAPSHOT_FILE_SIZE], const struct settings *settings)
{
    size_t length = 0;
    for (size_t i = 0; i < settings->pid_count && length < SNAPSHOT_FILE_SIZE / 2; i++)
        length += (size_t)sprintf(out + length, "%s %d", i ? "," : "pid", settings->pids[i]);
    length += (size_t)sprintf(out + length, ": ");
    procfs_command(settings->pid, out + length, SNAPSHOT_FILE_SIZE - length);
}

static bool start_threads(struct session *session, struct error *error)
{
    struct recorder *recorder = session->target.recorder;
    if (!recorder_start(recorder, session->target.pid, session->command))
        return recorder_cannot_start(errno, error);
    session->supervisor.end_fd = recorder_end_fd(recorder);
    const int failure = supervisor_start(&session->supervisor);
    if (failure)
        recorder_finish(recorder);
    return !failure || recorder_cannot_start(failure, error);
}

static bool prepare(struct session *session, struct launch *launch, struct error *error)
{
    session->target.change_fd = ready_flag_open();
    session->supervisor.leave_fd = ready_flag_open();
    session->supervisor.reporting = reporting_new(&session->target);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &launch->child_action);
    if (session->target.change_fd < 0 || session->supervisor.leave_fd < 0 ||
        !session->supervisor.reporting ||
        !incoming_signals_open(&session->signals, &launch->signal_mask))
        return recorder_cannot_start(errno, error);
    session->target.recorder = recorder_create(&session->settings, error);
    return session->target.recorder;
}

/* Settles the mode for a script that LuaJIT is to run. */
static bool suit_luajit(struct settings *settings, bool has_screen, struct error *error)
{
    if (!settings_trace_luajit(settings) && !settings_sample_luajit(settings))
        return shortfall_refuse_luajit(settings, "", error);
    if (!outputs_suit_luajit(settings, error))
        return false;
    if (settings_trace_luajit(settings))
        return true;
    settings->mode = MODE_SAMPLE;
    return has_screen || !settings->paused || error_set(error, SESSION_NO_KEYS);
}

static enum interpreter_kind kind_of_command(const char *name)
{
    char path[PATH_MAX];
    return interpreter_find_program(name, path) ? interpreter_stock_kind(path) : INTERPRETER_NONE;
}

static bool start_script(struct session *session, const struct script_terminal *terminal,
                         struct error *error)
{
    struct settings *settings = &session->settings;
    char interpreter[PATH_MAX];
    enum interpreter_kind kind = INTERPRETER_NONE;
    if (!settings->exec) {
        if (launch_check_script(settings->script[0], error))
            kind = interpreter_find(settings->interpreter, settings->script[0], interpreter, error);
        if (kind == INTERPRETER_NONE || (kind == INTERPRETER_LUAJIT &&
                                         !suit_luajit(settings, session->target.has_screen, error)))
            return false;
    } else if (settings->mode == MODE_SAMPLE) {
        kind = kind_of_command(settings->script[0]);
    }
    settings->may_run_luajit = kind != INTERPRETER_PUC;
    if (!outputs_check(settings, error))
        return false;
    struct launch launch = {
        .interpreter = settings->exec ? NULL : interpreter,
        .script = settings->script,
        .terminal = terminal,
    };
    if (!prepare(session, &launch, error))
        return false;
    describe_command(session->command, settings->script);
    launch.has_server = recorder_has_server(session->target.recorder);
    session->target.pid = launch_script(&launch, &session->supervisor.leader, error);
    if (session->target.pid < 0)
        return false;
    if (start_threads(session, error))
        return true;
    kill(session->target.pid, SIGKILL);
    waitpid(session->target.pid, NULL, 0);
    launch_release(session->supervisor.leader);
    return false;
}

static bool attach(struct session *session, struct error *error)
{
    struct settings *settings = &session->settings;
    settings->may_run_luajit = true;
    if (!outputs_check(settings, error))
        return false;
    if (!access_check_processes(settings->pids, settings->pid_count, error))
        return false;
    session->target.pid = settings->pid;
    describe_processes(session->command, settings);
    return prepare(session, &(struct launch){ 0 }, error) && start_threads(session, error);
}

static void destroy(struct session *session)
{
    recorder_destroy(session->target.recorder);
    reporting_free(session->supervisor.reporting);
    close(session->signals.fd);
    close(session->target.change_fd);
    close(session->supervisor.leave_fd);
    free(session);
}

struct session *session_start(const struct settings *settings, bool has_screen,
                              const struct script_terminal *terminal, struct error *error)
{
    struct session *session = malloc(sizeof *session);
    if (!session) {
        recorder_cannot_start(errno, error);
        return NULL;
    }
    *session = (struct session){
        .settings = *settings,
        .target = { .settings = &session->settings,
                    .has_screen = has_screen,
                    .change_fd = -1,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .status = { RUN_RUNNING, .collecting = !settings->paused } },
        .signals.fd = -1,
        .supervisor = { .target = &session->target,
                        .signals = &session->signals,
                        .end_fd = -1,
                        .leave_fd = -1 },
    };
    if (settings->pid ? attach(session, error) : start_script(session, terminal, error))
        return session;
    destroy(session);
    return NULL;
}

int session_change_fd(const struct session *session)
{
    return session->target.change_fd;
}

struct session_status session_status(struct session *session)
{
    pthread_mutex_lock(&session->target.lock);
    ready_flag_lower(session->target.change_fd);
    struct session_status status = session->target.status;
    status.collecting = recorder_is_collecting(session->target.recorder, status.collecting);
    pthread_mutex_unlock(&session->target.lock);
    status.heap = recorder_heap_status(session->target.recorder);
    return status;
}

struct snapshot *session_snapshot(struct session *session, bool begin_lap)
{
    return target_snapshot(&session->target, begin_lap);
}

void session_reset(struct session *session)
{
    recorder_reset(session->target.recorder);
}

void session_collect(struct session *session, bool collecting)
{
    target_collect(&session->target, collecting);
}

size_t session_ask(struct session *session, enum heap_request kind, struct track_choice choice)
{
    return recorder_ask(session->target.recorder, kind, choice);
}

void session_walk(struct session *session, struct track_choice choice)
{
    walking_await(&session->target, choice);
}

void session_walk_for_outputs(struct session *session)
{
    walking_await_for_outputs(&session->target);
}

void session_build_holders(struct session *session)
{
    recorder_build_holders(session->target.recorder);
}

void session_signal(struct session *session, int signal_number)
{
    /* These stand for Ctrl-C on the screen and for a terminal that has hung up. */
    if (signal_number == SIGINT || signal_number == SIGHUP)
        incoming_signals_note(&session->signals, signal_number);
    target_signal(&session->target, signal_number);
    if (signal_number == SIGINT || signal_number == SIGHUP || signal_number == SIGTERM)
        session_skip_workers(session);
}

void session_skip_workers(struct session *session)
{
    supervisor_skip_workers(&session->supervisor);
}

bool session_await(struct session *session, struct job *job)
{
    supervisor_stop(&session->supervisor);
    return incoming_signals_await(&session->signals, job, URGENCY_INTERRUPTED);
}

int session_finish(struct session *session, bool print_table)
{
    supervisor_stop(&session->supervisor);
    const int exit_status =
        reporting_finish(session->supervisor.reporting, &session->signals, print_table);
    /* An abandoned job still uses the session, and exit would block on flushing its stream. */
    if (session->signals.has_abandoned_job)
        _exit(EXIT_LUATOP_FAILED);
    destroy(session);
    return exit_status;
}
