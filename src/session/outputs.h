/* outputs.h - writes what the command line asked for: files, stdout and the batch table. */
#ifndef LUATOP_SESSION_OUTPUTS_H
#define LUATOP_SESSION_OUTPUTS_H

#include "session/settings.h"

/* Refuses outputs that cannot be written or filled, or that would replace an input. */
bool outputs_check(const struct settings *settings, struct error *error);

/* Refuses a format or a column that no mode can fill on LuaJIT. */
bool outputs_suit_luajit(const struct settings *settings, struct error *error);

/* The report for files: in the chosen order, with all rows unless --rows was given. */
struct report outputs_report(const struct settings *settings, const struct snapshot *snapshot);

/* Writes one file, unless that would replace an input or the profiled code. */
bool outputs_write_file(const struct settings *settings, const struct output *output,
                        const struct report *report, struct error *error);

/*
 * A destination is a group of outputs that are written in turn. A named pipe's destination is
 * DESTINATION_FIRST_PIPE plus the index of the first output that names it.
 */
enum {
    DESTINATION_FILES = -1, /* all that is written without waiting for a reader */
    DESTINATION_STDOUT,
    DESTINATION_FIRST_PIPE,
};

/* The first output with that destination, or NULL. */
const struct output *outputs_first_for(const struct settings *settings, int destination);

/*
 * Tries every output with that destination, and reports the first that failed. Without
 * `may_replace`, it passes over the files that hold something already.
 */
bool outputs_write(const struct settings *settings, int destination, const struct report *report,
                   bool may_replace, struct error *error);

bool outputs_print_table(const struct settings *settings, const struct report *report, FILE *out,
                         struct error *error);

#endif
