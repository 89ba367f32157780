/* columns.h - the columns of the function table, declared once for screen, sorting and files. */
#ifndef LUATOP_ANALYSIS_COLUMNS_H
#define LUATOP_ANALYSIS_COLUMNS_H

#include "base/error.h"
#include "base/units.h"
#include "profile/snapshot.h"

/* A figure that cannot be known, such as the average of no calls. It sorts last. */
#define COLUMN_ABSENT UINT64_MAX

enum column_id {
    COLUMN_POSITION,
    COLUMN_NAME,
    COLUMN_CALLS,
    COLUMN_AVG_EXCL,
    COLUMN_EXCL,
    COLUMN_AVG_INCL,
    COLUMN_INCL,
    COLUMN_MAX,
    COLUMN_SAMPLES,
    COLUMN_ALLOC,
    COLUMN_ALLOCS,
    COLUMN_LIVE,
    COLUMN_COUNT,
};

/* A column has either `value` and `unit`, or `text`. */
struct column {
    const char *name; /* as --sort takes it */
    const char *title;
    const char *csv_title;
    const char *help;
    unsigned needs;    /* what a snapshot must contain to have the column */
    bool counts_calls; /* so sampling cannot know it */
    enum unit unit;
    uint64_t (*value)(const struct function *function);
    /* The same for one call path, where the figure is a sum over them; else NULL. */
    uint64_t (*of_node)(const struct snapshot *snapshot, size_t node);
    const char *(*text)(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE]);
};

extern const struct column columns[COLUMN_COUNT];

/* NULL if no column has that name. */
const struct column *column_named(const char *name);

/* Whether a snapshot with these contents has the column's figures. */
bool column_is_shown(const struct column *column, unsigned contents);

/* The same, with the reason why one cannot sort by it. */
bool column_check(const struct column *column, unsigned contents, struct error *error);

/* What a flame graph's widths stand for: `sort` if it is a memory column, else exclusive time. */
const struct column *column_weight(const struct column *sort, unsigned contents);

/* Rounded; COLUMN_ABSENT with no count. */
uint64_t column_average(uint64_t total, uint64_t count);

/* A figure as people read it, or "-" if it is absent; the result may point into `buffer`. */
const char *column_figure(enum unit unit, uint64_t value, char buffer[SNAPSHOT_POSITION_SIZE]);

/* A function's cell as people read it; the result may point into `buffer`. */
const char *column_cell(const struct column *column, const struct function *function,
                        char buffer[SNAPSHOT_POSITION_SIZE]);

#endif
