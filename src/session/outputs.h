/* outputs.h - writes what the command line asked for: files, stdout and the batch table. */
#ifndef LUATOP_SESSION_OUTPUTS_H
#define LUATOP_SESSION_OUTPUTS_H

#include "cli/options.h"

/* Refuses outputs that cannot be written, that the mode cannot fill, or that would replace the
 * input. */
bool outputs_check(const struct options *options, struct error *error);

/* The report for files: in the chosen order, with all rows unless --rows was given. */
struct report outputs_report(const struct options *options, const struct snapshot *snapshot);

/* Tries every -o file, and reports the first that failed. */
bool outputs_write_files(const struct options *options, const struct report *report,
                         struct error *error);

/* Writes each `-o -`. */
bool outputs_write_stdout(const struct options *options, const struct report *report,
                          struct error *error);

bool outputs_print_table(const struct options *options, const struct report *report, FILE *out,
                         struct error *error);

#endif
