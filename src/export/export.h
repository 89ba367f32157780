/* export.h - the output formats, and writing a snapshot in one of them. */
#ifndef LUATOP_EXPORT_EXPORT_H
#define LUATOP_EXPORT_EXPORT_H

#include <stdio.h>

#include "base/error.h"
#include "export/writers.h"

struct format {
    const char *name;
    const char *patterns[3]; /* file names that pick it, as fnmatch takes them; ends with NULL */
    const char *help;
    unsigned needs; /* a snapshot must contain one of these, unless it is 0 */
    /* False only when memory runs out; the caller looks for errors on the stream. */
    bool (*write)(FILE *out, const struct report *report);
    /* For a report with a base; NULL if the format cannot hold a comparison. */
    void (*write_comparison)(FILE *out, const struct report *report,
                             const struct comparison *comparison);
};

/* The first is text; the last entry has no name. */
extern const struct format formats[];

/* Whether the heaps must be walked before the format is written. */
static inline bool format_has_holders(const struct format *format)
{
    return format && format->write == csv_write_holders;
}

/* NULL if no format has that name. */
const struct format *format_named(const char *name);

/* The format that a file's name picks: text if no other. */
const struct format *format_of_path(const char *path);

/* Whether a snapshot with these contents can fill the format; `name` is the output's. */
bool format_check(const char *name, const struct format *format, unsigned contents,
                  struct error *error);

/* Whether the format can hold the report; `name` is what an error calls the output. */
bool export_check(const char *name, const struct format *format, const struct report *report,
                  struct error *error);

/* Writes and flushes; `name` is what an error calls the stream. */
bool export_stream(FILE *out, const char *name, const struct format *format,
                   const struct report *report, struct error *error);

/* Writes a file whole or not at all, over any that is there. */
bool export_file(const char *path, const struct format *format, const struct report *report,
                 struct error *error);

enum {
    EXPORT_DATED_NAME_SIZE = 64
};

/* Writes the text table to a new luatop-DATE-TIME.txt in the working directory. */
bool export_dated(const struct report *report, char name[EXPORT_DATED_NAME_SIZE],
                  struct error *error);

#endif
