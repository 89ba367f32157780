#include "session/saved_profiles.h"

#include <signal.h>
#include <string.h>

#include "export/saved.h"
#include "profile/cpu_clock.h"
#include "session/outputs.h"

static struct report report_of(const struct saved_profiles *profiles,
                               const struct settings *settings)
{
    struct report report = outputs_report(settings, profiles->snapshot);
    report.base = profiles->base;
    return report;
}

static bool has_what_is_asked(const struct snapshot *snapshot, const char *path,
                              const struct settings *settings, struct error *error)
{
    return clock_check(settings->clock, snapshot, strcmp(path, "-") == 0 ? "stdin" : path, error) &&
           column_check(settings->sort, snapshot->contents, error);
}

bool saved_profiles_open(struct saved_profiles *profiles, const struct settings *settings,
                         struct error *error)
{
    *profiles = (struct saved_profiles){ 0 };
    /* A write past the limit on file sizes then fails as on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    if (!outputs_check(settings, error))
        return false;
    profiles->snapshot = saved_read_file(settings->read_path, error);
    if (profiles->snapshot && settings->base_path)
        profiles->base = saved_read_file(settings->base_path, error);
    if (!profiles->snapshot || (settings->base_path && !profiles->base))
        return false;

    if (!has_what_is_asked(profiles->snapshot, settings->read_path, settings, error) ||
        (settings->base_path &&
         !has_what_is_asked(profiles->base, settings->base_path, settings, error)))
        return false;
    const struct report report = report_of(profiles, settings);
    for (size_t i = 0; i < settings->output_count; i++)
        if (!export_check(settings->outputs[i].path, settings->outputs[i].format, &report, error))
            return false;
    return true;
}

bool saved_profiles_write(const struct saved_profiles *profiles, const struct settings *settings,
                          struct error *error)
{
    const struct report report = report_of(profiles, settings);
    if (settings->output_count == 0)
        return outputs_print_table(settings, &report, stdout, error);
    /* Files come first, since a pipe may wait for its reader. */
    bool all_written = true;
    struct error later_error;
    for (int i = DESTINATION_FILES; i < DESTINATION_FIRST_PIPE + (int)settings->output_count; i++)
        all_written &=
            outputs_write(settings, i, &report, true, all_written ? error : &later_error);
    return all_written;
}

void saved_profiles_close(struct saved_profiles *profiles)
{
    snapshot_free(profiles->snapshot);
    snapshot_free(profiles->base);
    *profiles = (struct saved_profiles){ 0 };
}
