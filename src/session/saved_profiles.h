/* saved_profiles.h - the sum of the profiles of --read, and that of --base to compare with. */
#ifndef LUATOP_SESSION_SAVED_PROFILES_H
#define LUATOP_SESSION_SAVED_PROFILES_H

#include "analysis/merge.h"
#include "session/settings.h"

struct saved_profiles {
    struct snapshot *snapshot;
    struct snapshot *base; /* NULL without --base */
    struct merge *merge;   /* owns the strings of a sum; NULL for a single profile */
};

/*
 * Reads the profiles, and refuses any output that could not hold them or would overwrite one of
 * them. Call saved_profiles_close afterwards, whatever the result.
 */
bool saved_profiles_open(struct saved_profiles *profiles, const struct settings *settings,
                         struct error *error);

/* Writes the outputs, or with none the batch table to stdout. Tries all, and reports the first
 * failure. */
bool saved_profiles_write(const struct saved_profiles *profiles, const struct settings *settings,
                          struct error *error);

void saved_profiles_close(struct saved_profiles *profiles);

#endif
