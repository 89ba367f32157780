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
static void find_shortfall(struct session *session)
{
    const struct settings *settings = session->settings;
    if (script_has_run(session) || !(script_has_succeeded(session) || settings->exec))
        return;
    const char *shortfall = session->recorder->methods->shortfall(session->recorder);
    if (!shortfall)
        return;
    if (!settings->exec || !interpreter_is_other(settings->script[0], &session->shortfall))
        error_describe(&session->shortfall, EXIT_LUATOP_FAILED, "%s", shortfall);
    tell(session, true, session->shortfall.text);
}

/* Where an output could not be written, this table may be all that is left of the run. */
static void print_plain_table(const struct settings *settings, const struct report *report)
{
    struct settings plain = *settings;
    plain.format = NULL;
    struct error later_error;
    outputs_print_table(&plain, report, stderr, &later_error);
}

/* Standard output is the script's, if there is one. */
static bool write_streams(const struct session *session, const struct report *report,
                          bool print_table, struct error *error)
{
    const struct settings *settings = session->settings;
    FILE *table = session_is_attached(session) ? stdout : stderr;
    const bool written = outputs_write_stdout(settings, report, error) &&
                         (!print_table || outputs_print_table(settings, report, table, error));
    if (!written && (!print_table || table != stderr))
        print_plain_table(settings, report);
    return written;
}

static bool write_report(struct session *session, const struct report *report,
                         enum occasion occasion, struct error *message)
{
    const struct settings *settings = session->settings;
    if (settings->output_count == 0 && occasion == ON_REQUEST) {
        char name[EXPORT_DATED_NAME_SIZE];
        if (!export_dated(report, name, message))
            return false;
        error_describe(message, 0, "wrote %s", name);
        if (!session->has_screen)
            error_print(message);
        return true;
    }
    if (!outputs_write_files(settings, report, message))
        return false;
    if (settings->output_count > 0 && strcmp(settings->outputs[0].path, "-") != 0)
        error_describe(message, 0, "wrote %s%s", settings->outputs[0].path,
                       settings->output_count > 1 ? " and the other outputs" : "");
    if (session->has_screen || occasion == ON_WARNING || occasion == ON_END)
        return true;
    session->streams_are_final = occasion == ON_DEADLINE;
    return write_streams(session, report, settings->output_count == 0, message);
}

void reporting_write(struct session *session, enum occasion occasion)
{
    if (occasion == ON_END)
        find_shortfall(session);
    if ((occasion == ON_WARNING || occasion == ON_END) &&
        (session->settings->output_count == 0 || session->files_are_final ||
         !script_has_run(session)))
        return;
    /* Before the snapshot, so that a user who resumes collection meanwhile has the last word. */
    pthread_mutex_lock(&session->lock);
    session->files_are_final =
        occasion == ON_END || (occasion == ON_DEADLINE && !session->status.collecting);
    pthread_mutex_unlock(&session->lock);
    struct error message = { "", 0 };
    struct snapshot *snapshot = session_snapshot(session, false);
    const struct report report = outputs_report(session->settings, snapshot);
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
    const struct settings *settings = session->settings;
    struct snapshot *snapshot = session_snapshot(session, false);
    if (!snapshot)
        return error_no_memory(error);
    print_table = print_table && settings->output_count == 0;
    const struct report report = outputs_report(settings, snapshot);
    const bool written =
        session->streams_are_final || write_streams(session, &report, print_table, error);
    if (session->failed && written)
        print_plain_table(settings, &report);

    const bool in_table = session->failed || !written ||
                          (print_table && (!settings->format || settings->format == &formats[0]));
    for (unsigned notice = 1; notice < NOTICE_END && !in_table; notice <<= 1)
        if (snapshot->notices & notice)
            fprintf(stderr, "luatop: %s\n", snapshot_notice_text(notice));
    snapshot_free(snapshot);
    return written;
}

int reporting_finish(struct session *session, bool print_table)
{
    const struct session_status *status = &session->status;
    int exit_status = status->code + (status->state == SCRIPT_KILLED ? SIGNAL_STATUS_BASE : 0);
    struct error error;
    if (script_has_run(session) && !print_last_words(session, print_table, &error))
        exit_status = error_print(&error);
    if (*session->shortfall.text) {
        error_print(&session->shortfall);
        exit_status = exit_status ? exit_status : session->shortfall.exit_status;
    }
    return session->failed ? error_print(&session->failure) : exit_status;
}
