/* verify.h - checks that a snapshot keeps the promises of snapshot.h, on which views rely. */
#ifndef LUATOP_PROFILE_VERIFY_H
#define LUATOP_PROFILE_VERIFY_H

#include "profile/snapshot.h"

/*
 * Sets `fault` to the first broken promise, in a few words, or to NULL. It trusts only that the
 * arrays and strings are there. False when memory runs out.
 */
bool snapshot_verify(const struct snapshot *snapshot, const char **fault);

#endif
