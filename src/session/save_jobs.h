/* save_jobs.h - writes the files that keys ask for as jobs, so that keys are still answered. */
#ifndef LUATOP_SESSION_SAVE_JOBS_H
#define LUATOP_SESSION_SAVE_JOBS_H

#include <limits.h>

#include "session/session.h"
#include "ui/track_set.h"

/* What a job needs to have the heaps walked first. */
struct save_walk {
    struct session *session; /* NULL if the report is to be written as it is */
    struct track_set tracks;
};

struct save_job {
    struct save_job *next;
    struct job job;
    const struct settings *settings;
    struct snapshot *snapshot;
    struct report report;
    struct save_walk walk;
    char path[PATH_MAX];
    bool written;
    struct error message; /* says what was written, or why not */
};

/* Adds a job that writes a copy of the report; with no path, to a new dated file. */
bool save_jobs_add(struct save_job **jobs, const struct settings *settings,
                   const struct report *report, const char *path, const struct save_walk *walk,
                   int done_fd, struct error *error);

/* Waits for a job and unlinks it. Returns whether the file was written. */
bool save_jobs_remove(struct save_job **link, struct error *message);

#endif
