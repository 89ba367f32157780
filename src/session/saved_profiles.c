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

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "stdin" : path;
}

/* NULL also if the profile lacks the clock or the column that is asked for. */
static struct snapshot *read_one(const char *path, const struct settings *settings,
                                 struct error *error)
{
    struct snapshot *snapshot = saved_read_file(path, error);
    if (snapshot && clock_check(settings->clock, snapshot, name_of(path), error) &&
        column_check(settings->sort, snapshot->contents, error))
        return snapshot;
    snapshot_free(snapshot);
    return NULL;
}

/* Only one of the profiles is in memory at a time. */
static struct snapshot *read_sum(struct merge **merge, const struct settings *settings,
                                 struct error *error)
{
    *merge = merge_new();
    bool added = *merge || error_no_memory(error);
    for (size_t i = 0; added && i < settings->read_count; i++) {
        struct snapshot *snapshot = read_one(settings->read_paths[i], settings, error);
        added = snapshot && merge_add(*merge, snapshot, error);
        snapshot_free(snapshot);
    }
    return added ? merge_finish(*merge, error) : NULL;
}

bool saved_profiles_open(struct saved_profiles *profiles, const struct settings *settings,
                         struct error *error)
{
    *profiles = (struct saved_profiles){ 0 };
    /* A write past the limit on file sizes then fails as on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    if (!outputs_check(settings, error))
        return false;
    profiles->snapshot = settings->read_count > 1
                             ? read_sum(&profiles->merge, settings, error)
                             : read_one(settings->read_paths[0], settings, error);
    if (profiles->snapshot && settings->base_path)
        profiles->base = read_one(settings->base_path, settings, error);
    if (!profiles->snapshot || (settings->base_path && !profiles->base))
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
    merge_free(profiles->merge);
    *profiles = (struct saved_profiles){ 0 };
}
