/* specimens.h - the profiles that every format is tested with. */
#ifndef LUATOP_TESTS_SPECIMENS_H
#define LUATOP_TESTS_SPECIMENS_H

#include "export/export.h"

enum specimen {
    SPECIMEN_SMALL,
    SPECIMEN_ODD_NAMES,
    SPECIMEN_EMPTY,
    SPECIMEN_DEEP,
    SPECIMEN_TANGLED,
    SPECIMEN_DETAILED, /* deep, with lines, opcodes and memory */
    SPECIMEN_SAMPLED,
    SPECIMEN_MADE_UP_COUNT,
    SPECIMEN_COUNT = SPECIMEN_MADE_UP_COUNT + 6, /* the rest are runs of scripts in tests/cases */
};

/*
 * SPECIMEN_SMALL, with each path's calls and exclusive milliseconds:
 *
 *     <main> 1 10
 *         walk 1 20 > walk 2 30 > string.rep 4 40
 *         start 1 0 > worker 1 60
 *         continue 1 5 > worker 0 35    (the same coroutine, resumed from elsewhere)
 */
struct snapshot *specimen_made_up(enum specimen specimen);

/* Writes a specimen in the format that `path` picks, and returns its profile. */
const struct snapshot *specimen_write(enum specimen specimen, const char *path);

/* The snapshot with the table that its call paths add up to, which differs if the tree was full. */
const struct snapshot *as_traced(const struct snapshot *snapshot);

/* Writes a snapshot likewise, sorted by exclusive time. */
void write_snapshot(const struct snapshot *snapshot, const char *path);

/* The same in the order of any column; returns the file's text. */
const char *written_by(const struct snapshot *snapshot, enum column_id sort, const char *path);

/* The same on either clock. */
const char *written_on(const struct snapshot *snapshot, enum profile_clock clock, const char *path);

/*
 * SPECIMEN_SMALL with these contents, as sketch_detail makes them up. CONTENT_GC adds
 * (garbage collector) 0 30 > release 0 20 beneath the outer walk.
 */
struct snapshot *small_with(unsigned contents);

/* Reads a saved profile, which the caller frees. */
struct snapshot *read_snapshot(const char *path);

#endif
