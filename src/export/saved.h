/* saved.h - luatop's own format, which docs/saved-format.md describes. */
#ifndef LUATOP_EXPORT_SAVED_H
#define LUATOP_EXPORT_SAVED_H

#include <stdio.h>

#include "export/saved_sections.h"

#define SAVED_MAGIC "\x89luatop\n"

enum {
    SAVED_VERSION = 1,

    SAVED_MAGIC_SIZE = sizeof SAVED_MAGIC - 1,
    SAVED_VERSION_SIZE = 4,
    SAVED_LENGTH_SIZE = 8,
    SAVED_HEADER_SIZE = SAVED_MAGIC_SIZE + SAVED_VERSION_SIZE + SAVED_LENGTH_SIZE,
};

/*
 * Reads a saved profile, trusting nothing in it; `name` is what an error calls the stream. The
 * snapshot owns all that it points to. NULL on failure.
 */
struct snapshot *saved_read(FILE *in, const char *name, struct error *error);

/* The same for a file; "-" is stdin. */
struct snapshot *saved_read_file(const char *path, struct error *error);

#endif
