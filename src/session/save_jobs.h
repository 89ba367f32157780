/* save_jobs.h - writes the files that keys ask for as jobs, so that keys are still answered. */
#ifndef LUATOP_SESSION_SAVE_JOBS_H
#define LUATOP_SESSION_SAVE_JOBS_H

#include <limits.h>

#include "session/job.h"
#include "session/settings.h"

struct save_job {
    struct save_job *next;
    struct job job;
    const struct settings *settings;
    struct snapshot *snapshot;
    struct report report;
    char path[PATH_MAX];
    bool written;
    struct error message; /* says what was written, or why not */
};

/* Adds a job that writes a copy of the report; with no path, to a new dated file. */
bool save_jobs_add(struct save_job **jobs, const struct settings *settings,
                   const struct report *report, const char *path, int done_fd, struct error *error);

/* Waits for a job and unlinks it. Returns whether the file was written. */
bool save_jobs_remove(struct save_job **link, struct error *message);

#endif
