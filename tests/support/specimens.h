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

/*
 * A game's 100 frames in two seconds, and two requests beside them. A usual frame takes 5 ms:
 * physics 2 > vector 1, and think 0 > pathfind 2. These take longer:
 *
 *     frame 20   45 ms   autosave 10 > string.format 30
 *     frame 40   35 ms   pathfind 32
 *     frame 70   25 ms   the gc, 9 beneath vector, 8 beneath physics and 3 beneath pathfind
 *     frame 90   15 ms   preempted for 10
 *     request    201 and 200 ms: query 1, and the rest suspended in loop.sleep beneath it
 *
 * Three more requests are suspended now. With `is_sampled`, it is all from samples.
 */
struct snapshot *specimen_slow(bool is_sampled);

enum slow_function {
    SLOW_MAIN = FUNCTION_FIRST_REAL,
    SLOW_FRAME,
    SLOW_PHYSICS,
    SLOW_VECTOR,
    SLOW_THINK,
    SLOW_PATHFIND,
    SLOW_AUTOSAVE,
    SLOW_FORMAT,
    SLOW_REQUEST,
    SLOW_QUERY,
    SLOW_SLEEP,
    SLOW_YIELD,
    SLOW_GC,
};

/* Reads a saved profile, which the caller frees. */
struct snapshot *read_snapshot(const char *path);

#endif
