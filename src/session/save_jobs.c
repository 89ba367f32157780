#include "session/save_jobs.h"

#include <stdlib.h>

#include "profile/difference.h"
#include "session/heap_screen.h"
#include "session/outputs.h"

/* False when memory runs out. */
static bool walk_heaps(struct save_job *save)
{
    session_walk(save->walk.session, heap_screen_choice(&save->walk.tracks));
    struct snapshot *all = session_snapshot(save->walk.session, false);
    snapshot_free(save->snapshot);
    save->report.snapshot = save->snapshot = all ? track_set_narrow(&save->walk.tracks, all) : NULL;
    snapshot_free(all);
    return save->snapshot;
}

static void write_file(void *context)
{
    struct save_job *save = context;
    struct error *message = &save->message;
    const struct output output = { save->path, format_of_path(save->path) };
    if (save->walk.session && format_has_holders(output.format) && !walk_heaps(save)) {
        save->written = error_no_memory(message);
        return;
    }
    save->written = *save->path
                        ? outputs_write_file(save->settings, &output, &save->report, message)
                        : export_dated(&save->report, save->path, message);
    if (save->written)
        error_describe(message, 0, "wrote %s", save->path);
}

bool save_jobs_add(struct save_job **jobs, const struct settings *settings,
                   const struct report *report, const char *path, const struct save_walk *walk,
                   int done_fd, struct error *error)
{
    struct save_job *save = calloc(1, sizeof *save);
    if (!save || !(save->snapshot = snapshot_copy(report->snapshot))) {
        free(save);
        return error_no_memory(error);
    }
    save->settings = settings;
    save->report = *report;
    save->walk = *walk;
    save->report.snapshot = save->snapshot;
    snprintf(save->path, sizeof save->path, "%s", path ? path : "");
    save->next = *jobs;
    *jobs = save;
    job_start(&save->job, write_file, save, done_fd);
    return true;
}

bool save_jobs_remove(struct save_job **link, struct error *message)
{
    struct save_job *save = *link;
    job_finish(&save->job);
    const bool written = save->written;
    *message = save->message;
    *link = save->next;
    snapshot_free(save->snapshot);
    free(save);
    return written;
}
