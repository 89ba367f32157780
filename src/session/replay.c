#include "session/replay.h"

#include <signal.h>

#include "export/saved.h"
#include "session/outputs.h"

static struct report report_of(const struct replay *replay, const struct settings *settings)
{
    struct report report = outputs_report(settings, replay->snapshot);
    report.base = replay->base;
    return report;
}

bool replay_open(struct replay *replay, const struct settings *settings, struct error *error)
{
    *replay = (struct replay){ 0 };
    /* A write past the limit on file sizes then fails as on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    if (!outputs_check(settings, error))
        return false;
    replay->snapshot = saved_read_file(settings->read_path, error);
    if (replay->snapshot && settings->base_path)
        replay->base = saved_read_file(settings->base_path, error);
    if (!replay->snapshot || (settings->base_path && !replay->base))
        return false;

    if (!column_check(settings->sort, replay->snapshot->contents, error) ||
        (replay->base && !column_check(settings->sort, replay->base->contents, error)))
        return false;
    const struct report report = report_of(replay, settings);
    for (size_t i = 0; i < settings->output_count; i++)
        if (!export_check(settings->outputs[i].path, settings->outputs[i].format, &report, error))
            return false;
    return true;
}

bool replay_write(const struct replay *replay, const struct settings *settings, struct error *error)
{
    const struct report report = report_of(replay, settings);
    if (settings->output_count == 0)
        return outputs_print_table(settings, &report, stdout, error);
    struct error later_error;
    const bool wrote_files = outputs_write_files(settings, &report, error);
    return outputs_write_stdout(settings, &report, wrote_files ? error : &later_error) &&
           wrote_files;
}

void replay_close(struct replay *replay)
{
    snapshot_free(replay->snapshot);
    snapshot_free(replay->base);
    *replay = (struct replay){ 0 };
}
