/* outputs.h - writes what the command line asked for: files, stdout and the batch table. */
#ifndef LUATOP_SESSION_OUTPUTS_H
#define LUATOP_SESSION_OUTPUTS_H

#include "session/settings.h"

/* Refuses outputs that cannot be written or filled, or that would replace an input. */
bool outputs_check(const struct settings *settings, struct error *error);

/* The report for files: in the chosen order, with all rows unless --rows was given. */
struct report outputs_report(const struct settings *settings, const struct snapshot *snapshot);

/* Writes one file, unless that would replace an input or the profiled code. */
bool outputs_write_file(const struct settings *settings, const struct output *output,
                        const struct report *report, struct error *error);

/* Tries every -o file, and reports the first that failed. */
bool outputs_write_files(const struct settings *settings, const struct report *report,
                         struct error *error);

/* Writes each `-o -`. */
bool outputs_write_stdout(const struct settings *settings, const struct report *report,
                          struct error *error);

bool outputs_print_table(const struct settings *settings, const struct report *report, FILE *out,
                         struct error *error);

#endif
