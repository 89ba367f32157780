/* reporting.h - decides when a session's outputs are written, and what the user is told. */
#ifndef LUATOP_SESSION_REPORTING_H
#define LUATOP_SESSION_REPORTING_H

#include "session/target.h"

/* The supervisor's thread uses it until that ends, and then the thread that finishes. */
struct reporting {
    struct target *target;
    bool streams_are_final;
    bool failed; /* to write an output, for this reason */
    struct error failure;
    struct error shortfall; /* why nothing was profiled; its text is empty if something was */
};

enum write_trigger {
    ON_REQUEST,
    ON_TERMINATION, /* luatop may be killed soon */
    ON_DEADLINE,
    ON_END,
};

/* Writes the outputs that the trigger calls for, and tells the user how that went. */
void reporting_write(struct reporting *reporting, enum write_trigger trigger);

/* Prints what is left for stdout and stderr, and returns luatop's exit status. */
int reporting_finish(struct reporting *reporting, bool print_table);

#endif
