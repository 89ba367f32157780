/* source_names.h - reads the names of the functions that one line of Lua defines. */
#ifndef LUATOP_PROFILE_SOURCE_NAMES_H
#define LUATOP_PROFILE_SOURCE_NAMES_H

#include "profile/snapshot.h"

struct source_names {
    const char *next, *end; /* what is left of the line; any bytes are safe */
};

/* Finds the next `function` keyword. Its name is "" if the line gives it none. */
bool source_names_next(struct source_names *line, char name[SNAPSHOT_NAME_SIZE]);

#endif
