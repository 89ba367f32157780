/*
 * digest.h - all figures of a snapshot that add up, each times a hash of what it is a figure of.
 *
 * The digest of a sum is the sum of the digests, whatever the order of functions, paths and lines.
 * A function is told by its name and first line.
 */
#ifndef LUATOP_TESTS_DIGEST_H
#define LUATOP_TESTS_DIGEST_H

#include "profile/snapshot.h"

enum digest_part {
    IN_TABLE,
    IN_TREE,
    IN_LISTS, /* but for the lines of call paths */
    IN_HEADER,
    IN_LIVE_BYTES, /* with their growth */
    IN_PEAK_BYTES,
    DIGEST_PARTS,
};

void digest_add(const struct snapshot *snapshot, uint64_t digest[DIGEST_PARTS]);

/* The snapshot passes snapshot_verify. */
void assert_verified(const struct snapshot *snapshot);

/* It does, and the first `parts` of its digest are these. */
void assert_digest(const struct snapshot *snapshot, const uint64_t *expected, size_t parts);

#endif
