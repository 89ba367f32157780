#include "session/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "os/procfs.h"
#include "os/thread.h"
#include "sample/access.h"
#include "session/interpreter.h"
#include "session/outputs.h"
#include "session/session_state.h"

enum {
    MOST_WORDS = SNAPSHOT_FILE_SIZE / 2 /* no more fit in a command */
};

void session_begin_change(struct session *session)
{
    pthread_mutex_lock(&session->lock);
}

void session_end_change(struct session *session)
{
    eventfd_write(session->change_fd, 1);
    pthread_mutex_unlock(&session->lock);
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

static void describe_process(char out[SNAPSHOT_FILE_SIZE], pid_t pid)
{
    char line[SNAPSHOT_FILE_SIZE], number[16];
    const size_t length = procfs_read(pid, "cmdline", line, sizeof line);
    snprintf(number, sizeof number, "%d:", pid);
    char *words[MOST_WORDS + 1] = { (char *)"pid", number };
    size_t count = 2;
    for (size_t at = 0; at < length && count < MOST_WORDS; at += strlen(line + at) + 1)
        words[count++] = line + at;
    /* A program that sets its own title pads it with empty words. */
    while (!*words[count - 1])
        words[--count] = NULL;
    describe_command(out, words);
}

static bool cannot_start(int reason, struct error *error)
{
    return error_set(error, "cannot start profiling: %s",
                     reason == EAGAIN ? "no memory for a thread, or too many processes"
                                      : strerror(reason));
}

static bool start_threads(struct session *session, struct error *error)
{
    struct recorder *recorder = session->recorder;
    if (session->settings->duration_ns)
        session->deadline_ns = clock_monotonic_ns() + session->settings->duration_ns;
    if (!recorder->methods->start(recorder, session->script, session->command))
        return cannot_start(errno, error);
    const int failure = thread_start(&session->supervisor, supervisor_run, session);
    if (failure)
        recorder->methods->finish(recorder);
    return !failure || cannot_start(failure, error);
}

static bool prepare(struct session *session, struct launch *launch, struct error *error)
{
    const struct settings *settings = session->settings;
    session->signal_fd = supervisor_take_signals(launch);
    session->change_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    session->leave_fd = eventfd(0, EFD_CLOEXEC);
    if (session->signal_fd < 0 || session->change_fd < 0 || session->leave_fd < 0)
        return cannot_start(errno, error);
    session->recorder = settings->mode == MODE_SAMPLE ? recorder_for_samples(settings, error)
                                                      : recorder_for_hooks(settings, error);
    return session->recorder;
}

static bool start_script(struct session *session, const struct script_terminal *terminal,
                         struct error *error)
{
    const struct settings *settings = session->settings;
    if ((!settings->exec && !launch_check_script(settings->script[0], error)) ||
        !outputs_check(settings, error))
        return false;
    struct launch launch = {
        .interpreter = settings->exec ? NULL : interpreter_find(settings->interpreter, error),
        .script = settings->script,
        .terminal = terminal,
    };
    if ((!settings->exec && !launch.interpreter) || !prepare(session, &launch, error))
        return false;
    describe_command(session->command, settings->script);
    launch.ring_fd = session->recorder->ring_fd;
    session->script = launch_script(&launch, &session->holder, error);
    if (session->script < 0)
        return false;
    if (start_threads(session, error))
        return true;
    kill(session->script, SIGKILL);
    waitpid(session->script, NULL, 0);
    launch_release(session->holder);
    return false;
}

static bool attach(struct session *session, struct error *error)
{
    if (!outputs_check(session->settings, error))
        return false;
    session->script = session->settings->pid;
    session->end_fd = access_attach(session->script, error);
    if (session->end_fd < 0)
        return false;
    describe_process(session->command, session->script);
    return prepare(session, &(struct launch){ 0 }, error) && start_threads(session, error);
}

static void destroy(struct session *session)
{
    if (session->recorder)
        session->recorder->methods->destroy(session->recorder);
    close(session->signal_fd);
    close(session->change_fd);
    close(session->leave_fd);
    close(session->end_fd);
    free(session);
}

static struct session *open_session(const struct settings *settings, bool has_screen,
                                    const struct script_terminal *terminal, struct error *error)
{
    struct session *session = malloc(sizeof *session);
    if (!session) {
        cannot_start(errno, error);
        return NULL;
    }
    *session = (struct session){
        .settings = settings,
        .has_screen = has_screen,
        .signal_fd = -1,
        .change_fd = -1,
        .leave_fd = -1,
        .end_fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .status.collecting = !settings->paused,
    };
    if (settings->pid ? attach(session, error) : start_script(session, terminal, error))
        return session;
    destroy(session);
    return NULL;
}

struct session *session_start(const struct settings *settings,
                              const struct script_terminal *terminal, struct error *error)
{
    return open_session(settings, terminal != NULL, terminal, error);
}

struct session *session_attach_with_screen(const struct settings *settings, struct error *error)
{
    return open_session(settings, true, NULL, error);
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
    struct session_status status = session->status;
    if (session->recorder->collecting)
        status.collecting = *session->recorder->collecting;
    pthread_mutex_unlock(&session->lock);
    return status;
}

struct snapshot *session_snapshot(struct session *session, bool begin_lap)
{
    return session->recorder->methods->snapshot(session->recorder, begin_lap);
}

void session_reset(struct session *session)
{
    session->recorder->methods->reset(session->recorder);
}

void session_collect(struct session *session, bool collecting)
{
    session_begin_change(session);
    if (!session_script_has_ended(session)) {
        session->files_are_final = false;
        session->status.collecting = collecting;
        session->recorder->methods->collect(session->recorder, collecting);
    }
    session_end_change(session);
}

void session_signal(struct session *session, int signal_number)
{
    pthread_mutex_lock(&session->lock);
    if (!session_is_attached(session) && !session_script_has_ended(session))
        kill(session->has_screen ? -session->script : session->script, signal_number);
    pthread_mutex_unlock(&session->lock);
}

int session_finish(struct session *session, bool print_table)
{
    eventfd_write(session->leave_fd, 1);
    pthread_join(session->supervisor, NULL);
    const int exit_status = reporting_finish(session, print_table);
    destroy(session);
    return exit_status;
}
