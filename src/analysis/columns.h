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

/* A column with a `csv_title` shows `metric`. Any other has `text`, or is drawn by the screen. */
struct column {
    const char *name; /* as --sort takes it */
    const char *title;
    const char *csv_title;
    const char *help;
    const char *(*text)(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE]);
    unsigned csv_place; /* among the figures of the CSV; below COLUMN_COUNT */
    enum metric metric;
    bool per_call;        /* the metric is divided by the calls */
    bool always_compared; /* a comparison shows it even when it is sorted by another */
};

extern const struct column columns[COLUMN_COUNT];

/* What a snapshot must contain to have the column. */
static inline unsigned column_needs(const struct column *column)
{
    return metrics[column->metric].needs;
}

static inline enum unit column_unit(const struct column *column)
{
    return metrics[column->metric].unit;
}

/* A function's figure in a column without `text`; it may be COLUMN_ABSENT. */
uint64_t column_value(const struct column *column, const struct function *function);

/* NULL if no column has that name. */
const struct column *column_named(const char *name);

/* Whether a snapshot with these contents has the column's figures. */
bool column_is_shown(const struct column *column, unsigned contents);

/* The same, with the reason why one cannot sort by it. */
bool column_check(const struct column *column, unsigned contents, struct error *error);

/* What a flame graph's widths show: `sort` if its metric has a caption, else exclusive time. */
const struct column *column_weight(const struct column *sort, unsigned contents);

/* Rounded; COLUMN_ABSENT with no count. */
uint64_t column_average(uint64_t total, uint64_t count);

/* A figure as people read it, or "-" if it is absent; the result may point into `buffer`. */
const char *column_figure(enum unit unit, uint64_t value, char buffer[SNAPSHOT_POSITION_SIZE]);

/* A function's cell as people read it; the result may point into `buffer`. */
const char *column_cell(const struct column *column, const struct function *function,
                        char buffer[SNAPSHOT_POSITION_SIZE]);

#endif
