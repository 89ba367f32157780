#include "session/replay.h"

#include <signal.h>

#include "export/saved.h"
#include "session/outputs.h"

static struct report report_of(const struct replay *replay, const struct options *options)
{
    struct report report = outputs_report(options, replay->snapshot);
    report.base = replay->base;
    return report;
}

bool replay_open(struct replay *replay, const struct options *options, struct error *error)
{
    *replay = (struct replay){ 0 };
    /* A write past the limit on file sizes then fails as on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    if (!outputs_check(options, error))
        return false;
    replay->snapshot = saved_read_file(options->read_path, error);
    if (replay->snapshot && options->base_path)
        replay->base = saved_read_file(options->base_path, error);
    if (!replay->snapshot || (options->base_path && !replay->base))
        return false;

    if (!column_check(options->sort, replay->snapshot->contents, error) ||
        (replay->base && !column_check(options->sort, replay->base->contents, error)))
        return false;
    const struct report report = report_of(replay, options);
    for (size_t i = 0; i < options->output_count; i++)
        if (!export_check(options->outputs[i].path, options->outputs[i].format, &report, error))
            return false;
    return true;
}

bool replay_write(const struct replay *replay, const struct options *options, struct error *error)
{
    const struct report report = report_of(replay, options);
    if (options->output_count == 0)
        return outputs_print_table(options, &report, stdout, error);
    struct error later_error;
    const bool wrote_files = outputs_write_files(options, &report, error);
    return outputs_write_stdout(options, &report, wrote_files ? error : &later_error) &&
           wrote_files;
}

void replay_close(struct replay *replay)
{
    snapshot_free(replay->snapshot);
    snapshot_free(replay->base);
    *replay = (struct replay){ 0 };
}
