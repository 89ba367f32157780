/*
 * compare.h - what changed between two profiles, function by function.
 *
 * Screen, text and CSV share the rows, their order and the columns.
 */
#ifndef LUATOP_ANALYSIS_COMPARE_H
#define LUATOP_ANALYSIS_COMPARE_H

#include "analysis/columns.h"
#include "analysis/match.h"

/* It points into both snapshots, which must outlive it. */
struct comparison {
    const struct snapshot *base, *now;
    struct change *rows;
    size_t count;
    struct change *unsorted; /* the same rows, in the order that breaks ties */
    /* If only one side has the gc's row: that side, with the functions of without_gc.h. */
    struct snapshot *without_gc;
};

/* Gives every row of either profile one row here, in no order yet. False when memory runs out. */
bool compare_build(struct comparison *comparison, const struct snapshot *base,
                   const struct snapshot *now);

void compare_free(struct comparison *comparison);

/*
 * Figures go by the size of their change, largest first, and text rises, unless reversed. False,
 * with the order unchanged, when memory runs out.
 */
bool compare_sort(struct comparison *comparison, const struct column *sort, bool reversed);

/* Whether both profiles have the column's figures. */
bool compare_has(const struct comparison *comparison, const struct column *column);

/* Whether both profiles tell the time of the gc apart. */
bool compare_has_gc(const struct comparison *comparison);

/* What a reader must know to judge the changes; NULL if there is nothing. */
const char *compare_caveat(const struct comparison *comparison);

/* The function that gives a row its name and position: `now`, unless it vanished. */
const struct function *change_function(const struct change *change);

/* "new", "gone" or "". */
const char *change_mark(const struct change *change);

/* A figure on both sides. A missing function has totals of 0; either may be COLUMN_ABSENT. */
struct difference {
    uint64_t base, now;
};

struct difference change_difference(const struct change *change, const struct column *column);

/* How far the figure moved either way; COLUMN_ABSENT if either side is. */
uint64_t difference_size(struct difference difference);

/* "+1.20 ms", "-300", "0 ns"; "-" if either side is absent. */
struct figure difference_format(struct difference difference, enum unit unit);

/* "+12.5%"; "-" if either side is absent or the base is 0. */
struct figure difference_format_share(struct difference difference);

enum compare_aspect {
    COMPARE_TEXT, /* aligned left, like the mark */
    COMPARE_MARK,
    COMPARE_NOW,
    COMPARE_DIFFERENCE,
    COMPARE_SHARE,
};

/* One aspect of a column of the function table. */
struct compare_column {
    char title[24];
    const struct column *column; /* what to sort by for this title; NULL for the mark */
    enum compare_aspect aspect;
};

/* A column of figures gives two. The two of text give one each, and MARK and EXCL% are added. */
enum {
    COMPARE_COLUMN_COUNT = 2 * COLUMN_COUNT
};

/* Derived from `columns` by the first compare_build, and constant from then on. */
extern struct compare_column compare_columns[COMPARE_COLUMN_COUNT];

bool compare_column_is_shown(const struct compare_column *column, const struct column *sort);

/* A row's cell as people read it; the result may point into `buffer`. */
const char *compare_cell(const struct compare_column *column, const struct change *change,
                         char buffer[SNAPSHOT_POSITION_SIZE]);

#endif
