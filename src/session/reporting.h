/*
 * reporting.h - decides when a session's outputs are written, and what the user is told.
 *
 * Files are written at once. A pipe may have no reader, or a slow one, so each is written by a job
 * of its own, which holds up neither the other outputs nor the answer to a signal.
 */
#ifndef LUATOP_SESSION_REPORTING_H
#define LUATOP_SESSION_REPORTING_H

#include "session/incoming_signals.h"
#include "session/target.h"

enum write_trigger {
    ON_REQUEST,     /* SIGUSR1 */
    ON_TERMINATION, /* luatop may be killed soon */
    ON_DEADLINE,    /* --duration is over */
    ON_END,
};

/* One thread at a time may use it. */
struct reporting;

/* NULL, with errno, on failure. */
struct reporting *reporting_new(struct target *target);
void reporting_free(struct reporting *reporting);

/* Writes the outputs that the trigger calls for, and tells the user how that went. */
void reporting_write(struct reporting *reporting, enum write_trigger trigger);

/* Whether the latest attempt has written every file. */
bool reporting_has_written(const struct reporting *reporting);

/*
 * After ON_END: waits for the pipes, prints what is left for stdout and stderr, and returns
 * luatop's exit status.
 */
int reporting_finish(struct reporting *reporting, struct incoming_signals *signals,
                     bool print_table);

#endif
