#include "session/reporting.h"

#include <stdlib.h>
#include <unistd.h>

#include "os/pipeline.h"
#include "os/procfs.h"
#include "os/ready_flag.h"
#include "session/outputs.h"

enum {
    SIGNAL_STATUS_BASE = 128,
    PIPELINE_CHECK_MS = 10,
};

/* Stdout or a pipe, with the job that writes the outputs that go there. */
struct output_stream {
    struct target *target;
    int destination;
    struct job job;
    bool is_due;          /* the final write could not start, as the job was busy */
    bool is_last;         /* the job's write is final, so its failure affects the exit status */
    FILE *table;          /* where the job prints the batch table too; NULL for nowhere */
    struct error failure; /* its text is empty if there was none */
};

struct reporting {
    struct target *target;
    struct error failure; /* the first output that was not written in the end, if its text is set */
    bool files_are_written; /* by the latest attempt */
    bool prints_table;      /* on stderr, at the end */
    int done_fd;
    struct job summary_job;
    int stream_count;
    struct output_stream streams[]; /* indexed by destination */
};

struct reporting *reporting_new(struct target *target)
{
    const size_t count = DESTINATION_FIRST_PIPE + target->settings->output_count;
    struct reporting *reporting =
        calloc(1, sizeof *reporting + count * sizeof(struct output_stream));
    if (!reporting || (reporting->done_fd = ready_flag_open()) < 0) {
        free(reporting);
        return NULL;
    }
    reporting->target = target;
    reporting->stream_count = (int)count;
    for (int i = 0; i < reporting->stream_count; i++)
        reporting->streams[i] = (struct output_stream){ .target = target, .destination = i };
    return reporting;
}

void reporting_free(struct reporting *reporting)
{
    if (reporting)
        close(reporting->done_fd);
    free(reporting);
}

static void note_failure(struct reporting *reporting, const struct error *failure)
{
    if (!*reporting->failure.text)
        reporting->failure = *failure;
}

static void write_stream(void *context)
{
    struct output_stream *stream = context;
    const struct settings *settings = stream->target->settings;
    struct snapshot *snapshot = target_snapshot(stream->target, false);
    const struct report report = outputs_report(settings, snapshot);
    struct error error;
    const bool written =
        (snapshot || error_no_memory(&error)) &&
        outputs_write(settings, stream->destination, &report, true, &error) &&
        (!stream->table || outputs_print_table(settings, &report, stream->table, &error));
    snapshot_free(snapshot);
    if (!written && stream->is_last)
        stream->failure = error;
    else if (!written)
        target_warn(stream->target, &error);
}

/* A stream that is still busy with an earlier write is left to reporting_finish. */
static void start_stream(struct reporting *reporting, int destination, bool is_last, FILE *table)
{
    struct output_stream *stream = &reporting->streams[destination];
    stream->is_due = is_last && job_is_busy(&stream->job);
    if (job_is_busy(&stream->job) ||
        !(table || outputs_first_for(reporting->target->settings, destination)))
        return;
    job_finish(&stream->job);
    *stream = (struct output_stream){ reporting->target, destination, .is_last = is_last,
                                      .table = table };
    job_start(&stream->job, write_stream, stream, reporting->done_fd);
}

/* Stdout is the script's, if there is one, so the batch table then goes to stderr. */
static void start_streams(struct reporting *reporting, enum write_trigger trigger)
{
    const struct target *target = reporting->target;
    for (int i = DESTINATION_FIRST_PIPE; i < reporting->stream_count; i++) {
        /* What would show on the terminal waits, as stdout does, until the screen is gone. */
        const struct output *output = outputs_first_for(target->settings, i);
        if (output && !(target->has_screen && pipeline_leads_to_terminal(output->path)))
            start_stream(reporting, i, trigger != ON_REQUEST, NULL);
    }
    if (target->has_screen || trigger == ON_END)
        return;
    FILE *table = target_is_attached(target) ? stdout : stderr;
    start_stream(reporting, DESTINATION_STDOUT, trigger == ON_DEADLINE,
                 trigger == ON_DEADLINE && target->settings->output_count == 0 ? table : NULL);
}

/* Without -o it writes a dated file. The message says what was written, or why not. */
static bool write_files(struct target *target, struct error *message)
{
    const struct settings *settings = target->settings;
    struct snapshot *snapshot = target_snapshot(target, false);
    if (!snapshot)
        return error_no_memory(message);
    const struct report report = outputs_report(settings, snapshot);
    const struct output *first = outputs_first_for(settings, DESTINATION_FILES);
    const bool may_replace = target->outcome != OUTCOME_FAILED_WITHOUT_LUA;
    char name[EXPORT_DATED_NAME_SIZE];
    const bool written =
        first ? outputs_write(settings, DESTINATION_FILES, &report, may_replace, message)
              : export_dated(&report, name, message);
    if (written)
        error_describe(message, 0, "wrote %s%s", first ? first->path : name,
                       settings->output_count > 1 ? " and the other outputs" : "");
    if (written && !first && !target->has_screen)
        error_print(message);
    snapshot_free(snapshot);
    return written;
}

bool reporting_has_written(const struct reporting *reporting)
{
    return reporting->files_are_written ||
           !outputs_first_for(reporting->target->settings, DESTINATION_FILES);
}

void reporting_write(struct reporting *reporting, enum write_trigger trigger)
{
    struct target *target = reporting->target;
    /* A script that did not even compile must not replace an earlier profile. */
    if (target->outcome == OUTCOME_NOT_STARTED ||
        (trigger == ON_TERMINATION &&
         (target_has_ended(target) || !recorder_script_has_run(target->recorder, false))))
        return;
    /* Set before the snapshot, so that collection that is resumed meanwhile clears it again. */
    pthread_mutex_lock(&target->lock);
    const bool was_final = target->outputs_are_final;
    target->outputs_are_final = trigger == ON_END ||
                                (trigger == ON_DEADLINE && !target->status.collecting) ||
                                (trigger == ON_TERMINATION && was_final);
    pthread_mutex_unlock(&target->lock);
    const bool is_repeat = was_final && (trigger == ON_END || trigger == ON_TERMINATION);
    if (!is_repeat && trigger != ON_TERMINATION)
        start_streams(reporting, trigger);

    const bool has_files = outputs_first_for(target->settings, DESTINATION_FILES) ||
                           (trigger == ON_REQUEST && target->settings->output_count == 0);
    if (!has_files ||
        (is_repeat && reporting->files_are_written && target->outcome == OUTCOME_PROFILED))
        return;
    struct error message;
    reporting->files_are_written = write_files(target, &message);
    if (reporting->files_are_written || trigger == ON_END)
        target_tell(target, !reporting->files_are_written, message.text);
    else
        target_warn(target, &message);
    if (!reporting->files_are_written && trigger == ON_END)
        note_failure(reporting, &message);
}

/* Ctrl-C may be meant for the script while a pager shows stdout, so it does not abandon stdout. */
static bool await_stream(struct reporting *reporting, struct incoming_signals *signals,
                         int destination)
{
    struct output_stream *stream = &reporting->streams[destination];
    const bool is_stdout = destination == DESTINATION_STDOUT;
    if (incoming_signals_await(signals, &stream->job,
                               is_stdout ? URGENCY_TERMINATED : URGENCY_INTERRUPTED)) {
        job_finish(&stream->job);
        note_failure(reporting, &stream->failure);
        return true;
    }
    const struct output *output = outputs_first_for(reporting->target->settings, destination);
    struct error failure;
    error_describe(&failure, EXIT_LUATOP_FAILED, "cannot write %s: " JOB_ABANDONED,
                   is_stdout || !output ? "standard output" : output->path);
    note_failure(reporting, &failure);
    return false;
}

/*
 * Waits for a later command of the pipeline that writes to the terminal. Otherwise luatop's summary
 * would mix with its output, or be hidden by a pager. Ctrl-C is ignored here, as it may be meant
 * for that command.
 */
static void await_pipeline(struct incoming_signals *signals)
{
    const pid_t writer = signals->has_abandoned_job ? 0 : pipeline_find_terminal_writer();
    if (writer)
        pipeline_close_output();
    while (writer && signals->urgency < URGENCY_TERMINATED &&
           procfs_status_of(writer).state != TASK_GONE)
        incoming_signals_wait(signals, -1, PIPELINE_CHECK_MS, false);
}

/* Prints the table or else the notices, and then what went wrong. */
static void print_summary(void *context)
{
    struct reporting *reporting = context;
    struct settings settings = *reporting->target->settings;
    /* Where an output could not be written, a text table may be all that is left of the run. */
    if (*reporting->failure.text) {
        settings.format = NULL;
        reporting->prints_table = reporting->target->outcome == OUTCOME_PROFILED;
    }
    struct snapshot *snapshot = target_snapshot(reporting->target, false);
    if (snapshot && reporting->target->status.shortfall) {
        snapshot->notices &= ~target_explained_notices(snapshot);
        /* A single process that was missed is the one that the shortfall tells of. */
        if (snapshot->missed.count == 1 && settings.mode != MODE_SAMPLE)
            snapshot->missed.count = 0;
    }
    const struct report report = outputs_report(&settings, snapshot);
    struct error error;
    if (!(snapshot || error_no_memory(&error)) ||
        (reporting->prints_table && !outputs_print_table(&settings, &report, stderr, &error)))
        note_failure(reporting, &error);

    const bool has_table = reporting->prints_table || reporting->streams[DESTINATION_STDOUT].table;
    const bool are_in_table = has_table && (!settings.format || settings.format == &formats[0]);
    char buffer[SNAPSHOT_NOTICE_SIZE];
    unsigned place = 0;
    for (const char *notice;
         snapshot && !are_in_table && (notice = snapshot_next_notice(snapshot, &place, buffer));)
        fprintf(stderr, "luatop: %s\n", notice);
    snapshot_free(snapshot);
    if (reporting->target->status.shortfall)
        error_print(&reporting->target->shortfall);
    if (*reporting->failure.text)
        error_print(&reporting->failure);
}

int reporting_finish(struct reporting *reporting, struct incoming_signals *signals,
                     bool print_table)
{
    const struct target *target = reporting->target;
    const struct session_status *status = &target->status;
    const int exit_status = status->code + (status->state == RUN_KILLED ? SIGNAL_STATUS_BASE : 0);
    if (target->outcome == OUTCOME_NOT_STARTED)
        return exit_status;

    print_table = print_table && target->settings->output_count == 0 &&
                  target->outcome == OUTCOME_PROFILED &&
                  !reporting->streams[DESTINATION_STDOUT].is_last;
    reporting->prints_table = print_table && !target_is_attached(target);
    for (int i = DESTINATION_STDOUT; i < reporting->stream_count; i++) {
        const struct output_stream *stream = &reporting->streams[i];
        if (!await_stream(reporting, signals, i) || (stream->is_last && !stream->is_due))
            continue;
        const bool has_table = print_table && target_is_attached(target);
        start_stream(reporting, i, true, has_table ? stdout : NULL);
        await_stream(reporting, signals, i);
    }

    await_pipeline(signals);
    job_start(&reporting->summary_job, print_summary, reporting, reporting->done_fd);
    if (!incoming_signals_await(signals, &reporting->summary_job, URGENCY_TERMINATED))
        return EXIT_LUATOP_FAILED;
    job_finish(&reporting->summary_job);
    const bool profiled_nothing = target->outcome != OUTCOME_PROFILED && status->shortfall;
    return *reporting->failure.text || (profiled_nothing && !exit_status) ? EXIT_LUATOP_FAILED
                                                                          : exit_status;
}
