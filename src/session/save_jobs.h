/* save_jobs.h - writes the files that keys ask for, each on a thread, so that keys are still
 * answered.
 */
#ifndef LUATOP_SESSION_SAVE_JOBS_H
#define LUATOP_SESSION_SAVE_JOBS_H

#include "export/export.h"

struct save_jobs {
    int done_fd; /* readable when a file is finished */
    struct saving *jobs;
};

bool save_jobs_open(struct save_jobs *save_jobs, struct error *error);

/* Waits for the files still being written, and prints a line for each that fails. */
void save_jobs_close(struct save_jobs *save_jobs);

/* Writes a copy of the report's snapshot; with no path, to a new dated file. */
bool save_jobs_start(struct save_jobs *save_jobs, const struct report *report, const char *path,
                     struct error *error);

struct saved {
    bool written;
    struct error message; /* says what was written, or why not */
};

/* Takes the outcome of a finished file; false if there is none. */
bool save_jobs_collect(struct save_jobs *save_jobs, struct saved *saved);

#endif
