#include "session/reporting.h"

#include <stdlib.h>
#include <string.h>

#include "session/interpreter.h"
#include "session/outputs.h"

enum {
    SIGNAL_STATUS_BASE = 128
};

static void tell(struct reporting *reporting, bool is_error, const char *message)
{
    struct target *target = reporting->target;
    target_begin_change(target);
    target->status.message_number++;
    target->status.message_is_error = is_error;
    snprintf(target->status.message, sizeof target->status.message, "%s", message);
    target_end_change(target);
}

static bool script_has_succeeded(const struct reporting *reporting)
{
    struct target *target = reporting->target;
    return target->status.state == SCRIPT_EXITED && target->status.code == EXIT_SUCCESS;
}

/* A script that did not even compile must not replace an earlier profile with an empty one. */
static bool script_has_run(const struct reporting *reporting)
{
    struct target *target = reporting->target;
    return target->recorder->methods->script_has_run(target->recorder,
                                                     script_has_succeeded(reporting));
}

/* Notes why nothing was profiled, unless Lua has said so itself. */
static void find_shortfall(struct reporting *reporting)
{
    struct target *target = reporting->target;
    const struct settings *settings = target->settings;
    if (script_has_run(reporting) || !(script_has_succeeded(reporting) || settings->exec))
        return;
    const char *shortfall = target->recorder->methods->shortfall(target->recorder);
    if (!shortfall)
        return;
    if (!settings->exec || !interpreter_is_other(settings->script[0], &reporting->shortfall))
        error_describe(&reporting->shortfall, EXIT_LUATOP_FAILED, "%s", shortfall);
    tell(reporting, true, reporting->shortfall.text);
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
static bool write_streams(const struct reporting *reporting, const struct report *report,
                          bool print_table, struct error *error)
{
    struct target *target = reporting->target;
    const struct settings *settings = target->settings;
    FILE *table = target_is_attached(target) ? stdout : stderr;
    const bool written = outputs_write_stdout(settings, report, error) &&
                         (!print_table || outputs_print_table(settings, report, table, error));
    if (!written && (!print_table || table != stderr))
        print_plain_table(settings, report);
    return written;
}

static bool write_report(struct reporting *reporting, const struct report *report,
                         enum write_trigger trigger, struct error *message)
{
    struct target *target = reporting->target;
    const struct settings *settings = target->settings;
    if (settings->output_count == 0 && trigger == ON_REQUEST) {
        char name[EXPORT_DATED_NAME_SIZE];
        if (!export_dated(report, name, message))
            return false;
        error_describe(message, 0, "wrote %s", name);
        if (!target->has_screen)
            error_print(message);
        return true;
    }
    if (!outputs_write_files(settings, report, message))
        return false;
    if (settings->output_count > 0 && strcmp(settings->outputs[0].path, "-") != 0)
        error_describe(message, 0, "wrote %s%s", settings->outputs[0].path,
                       settings->output_count > 1 ? " and the other outputs" : "");
    if (target->has_screen || trigger == ON_TERMINATION || trigger == ON_END)
        return true;
    reporting->streams_are_final = trigger == ON_DEADLINE;
    return write_streams(reporting, report, settings->output_count == 0, message);
}

void reporting_write(struct reporting *reporting, enum write_trigger trigger)
{
    struct target *target = reporting->target;
    if (trigger == ON_END)
        find_shortfall(reporting);
    if ((trigger == ON_TERMINATION || trigger == ON_END) &&
        (target->settings->output_count == 0 || target->outputs_are_final ||
         !script_has_run(reporting)))
        return;
    /* Before the snapshot, so that a user who resumes collection meanwhile has the last word. */
    pthread_mutex_lock(&target->lock);
    target->outputs_are_final =
        trigger == ON_END || (trigger == ON_DEADLINE && !target->status.collecting);
    pthread_mutex_unlock(&target->lock);
    struct error message = { "", 0 };
    struct snapshot *snapshot = target->recorder->methods->snapshot(target->recorder, false);
    const struct report report = outputs_report(target->settings, snapshot);
    const bool written =
        snapshot ? write_report(reporting, &report, trigger, &message) : error_no_memory(&message);
    snapshot_free(snapshot);
    if (!written)
        target->outputs_are_final = false;
    if (*message.text)
        tell(reporting, !written, message.text);
    if (trigger == ON_END) {
        reporting->failed = !written;
        reporting->failure = message;
    } else if (!written && !target->has_screen) {
        error_print(&message);
    }
}

static bool print_results(struct reporting *reporting, bool print_table, struct error *error)
{
    struct target *target = reporting->target;
    const struct settings *settings = target->settings;
    struct snapshot *snapshot = target->recorder->methods->snapshot(target->recorder, false);
    if (!snapshot)
        return error_no_memory(error);
    print_table = print_table && settings->output_count == 0;
    const struct report report = outputs_report(settings, snapshot);
    const bool written =
        reporting->streams_are_final || write_streams(reporting, &report, print_table, error);
    if (reporting->failed && written)
        print_plain_table(settings, &report);

    const bool in_table = reporting->failed || !written ||
                          (print_table && (!settings->format || settings->format == &formats[0]));
    for (unsigned notice = 1; notice < NOTICE_END && !in_table; notice <<= 1)
        if (snapshot->notices & notice)
            fprintf(stderr, "luatop: %s\n", snapshot_notice_text(notice));
    snapshot_free(snapshot);
    return written;
}

int reporting_finish(struct reporting *reporting, bool print_table)
{
    const struct session_status *status = &reporting->target->status;
    int exit_status = status->code + (status->state == SCRIPT_KILLED ? SIGNAL_STATUS_BASE : 0);
    struct error error;
    if (script_has_run(reporting) && !print_results(reporting, print_table, &error))
        exit_status = error_print(&error);
    if (*reporting->shortfall.text) {
        error_print(&reporting->shortfall);
        exit_status = exit_status ? exit_status : reporting->shortfall.exit_status;
    }
    return reporting->failed ? error_print(&reporting->failure) : exit_status;
}
