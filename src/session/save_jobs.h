/* save_jobs.h - writes the files that keys ask for, each on a thread, so that keys are still
 * answered.
 */
#ifndef LUATOP_SESSION_SAVE_JOBS_H
#define LUATOP_SESSION_SAVE_JOBS_H

#include "export/export.h"

struct saver {
    int done_fd; /* readable when a file is finished */
    struct saving *jobs;
};

bool saver_open(struct saver *saver, struct error *error);

/* Waits for the files still being written, and prints a line for each that fails. */
void saver_close(struct saver *saver);

/* Writes a copy of the report's snapshot; with no path, to a new dated file. */
bool saver_start(struct saver *saver, const struct report *report, const char *path,
                 struct error *error);

struct saved {
    bool written;
    struct error message; /* says what was written, or why not */
};

/* Takes the outcome of a finished file; false if there is none. */
bool saver_collect(struct saver *saver, struct saved *saved);

#endif
