/* reporting.c - writes a session's outputs: on request, at the deadline and at the end. */
#include <stdlib.h>
#include <string.h>

#include "session/interpreter.h"
#include "session/outputs.h"
#include "session/session_state.h"

enum {
    SIGNAL_STATUS_BASE = 128
};

static void tell(struct session *session, bool is_error, const char *message)
{
    session_begin_change(session);
    session->status.message_number++;
    session->status.message_is_error = is_error;
    snprintf(session->status.message, sizeof session->status.message, "%s", message);
    session_end_change(session);
}

static bool script_has_succeeded(const struct session *session)
{
    return session->status.state == SCRIPT_EXITED && session->status.code == EXIT_SUCCESS;
}

/* A script that did not even compile must not replace an earlier profile with an empty one. */
static bool script_has_run(const struct session *session)
{
    return session->recorder->methods->script_has_run(session->recorder,
                                                      script_has_succeeded(session));
}

/* Notes why nothing was profiled, unless Lua has said so itself. */
static void find_excuse(struct session *session)
{
    const struct options *options = session->options;
    if (script_has_run(session) || !(script_has_succeeded(session) || options->exec))
        return;
    const char *excuse = session->recorder->methods->excuse(session->recorder);
    if (!excuse)
        return;
    if (!options->exec || !interpreter_is_other(options->script[0], &session->excuse))
        error_describe(&session->excuse, EXIT_LUATOP_FAILED, "%s", excuse);
    tell(session, true, session->excuse.text);
}

/* Where an output could not be written, this table may be all that is left of the run. */
static void print_plain_table(const struct options *options, const struct report *report)
{
    struct options plain = *options;
    plain.format = NULL;
    struct error later_error;
    outputs_print_table(&plain, report, stderr, &later_error);
}

/* Standard output is the script's, if there is one. */
static bool write_streams(const struct session *session, const struct report *report,
                          bool print_table, struct error *error)
{
    const struct options *options = session->options;
    FILE *table = session_is_attached(session) ? stdout : stderr;
    const bool written = outputs_write_stdout(options, report, error) &&
                         (!print_table || outputs_print_table(options, report, table, error));
    if (!written && (!print_table || table != stderr))
        print_plain_table(options, report);
    return written;
}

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
    if (session->has_screen || occasion == ON_WARNING || occasion == ON_END)
        return true;
    session->streams_are_final = occasion == ON_DEADLINE;
    return write_streams(session, report, options->output_count == 0, message);
}

void delivery_write(struct session *session, enum occasion occasion)
{
    if (occasion == ON_END)
        find_excuse(session);
    if ((occasion == ON_WARNING || occasion == ON_END) &&
        (session->options->output_count == 0 || session->files_are_final ||
         !script_has_run(session)))
        return;
    /* Before the snapshot, so that a user who resumes collection meanwhile has the last word. */
    pthread_mutex_lock(&session->lock);
    session->files_are_final =
        occasion == ON_END || (occasion == ON_DEADLINE && !session->status.collecting);
    pthread_mutex_unlock(&session->lock);
    struct error message = { "", 0 };
    struct snapshot *snapshot = session_snapshot(session, false);
    const struct report report = outputs_report(session->options, snapshot);
    const bool written =
        snapshot ? write_report(session, &report, occasion, &message) : error_no_memory(&message);
    snapshot_free(snapshot);
    if (!written)
        session->files_are_final = false;
    if (*message.text)
        tell(session, !written, message.text);
    if (occasion == ON_END) {
        session->failed = !written;
        session->failure = message;
    } else if (!written && !session->has_screen) {
        error_print(&message);
    }
}

static bool print_last_words(struct session *session, bool print_table, struct error *error)
{
    const struct options *options = session->options;
    struct snapshot *snapshot = session_snapshot(session, false);
    if (!snapshot)
        return error_no_memory(error);
    print_table = print_table && options->output_count == 0;
    const struct report report = outputs_report(options, snapshot);
    const bool written =
        session->streams_are_final || write_streams(session, &report, print_table, error);
    if (session->failed && written)
        print_plain_table(options, &report);

    const bool in_table = session->failed || !written ||
                          (print_table && (!options->format || options->format == &formats[0]));
    for (unsigned notice = 1; notice < NOTICE_END && !in_table; notice <<= 1)
        if (snapshot->notices & notice)
            fprintf(stderr, "luatop: %s\n", snapshot_notice_text(notice));
    snapshot_free(snapshot);
    return written;
}

int delivery_finish(struct session *session, bool print_table)
{
    const struct session_status *status = &session->status;
    int exit_status = status->code + (status->state == SCRIPT_KILLED ? SIGNAL_STATUS_BASE : 0);
    struct error error;
    if (script_has_run(session) && !print_last_words(session, print_table, &error))
        exit_status = error_print(&error);
    if (*session->excuse.text) {
        error_print(&session->excuse);
        exit_status = exit_status ? exit_status : session->excuse.exit_status;
    }
    return session->failed ? error_print(&session->failure) : exit_status;
}
