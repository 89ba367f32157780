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
    COLUMN_ELAPSED,
    COLUMN_P50,
    COLUMN_P99,
    COLUMN_WAIT,
    COLUMN_COMPILED,
    COLUMN_INTERPRETED,
    COLUMN_SAMPLES,
    COLUMN_ALLOC,
    COLUMN_ALLOCS,
    COLUMN_LIVE,
    COLUMN_PEAK,
    COLUMN_GROWTH,
    COLUMN_COUNT,
};

/* A column with a `csv_title` shows `metric`. Any other has `text`, or is drawn by the screen. */
struct column {
    const char *name; /* as --sort takes it */
    const char *title;
    const char *csv_title;
    const char *help;
    const char *(*text)(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE]);
    unsigned csv_place; /* among the figures of the CSV; below COLUMN_MOST_FIELDS */
    enum metric metric;
    bool per_call; /* the metric is divided by the calls */
    bool is_part;  /* of EXCL; most functions have none of it, so the screen leaves 0 blank */
    bool always_compared; /* a comparison shows it even when it is sorted by another */
};

extern const struct column columns[COLUMN_COUNT];

/* The figures of a row in the CSV and in the module: the columns that have one, and two more. */
enum {
    COLUMN_MOST_FIELDS = COLUMN_COUNT + 2
};

struct column_fields {
    const struct column *columns[COLUMN_MOST_FIELDS];
    size_t count;
};

/* In the CSV's order. Counts and averages keep their place under sampling, but are not shown. */
struct column_fields column_select_fields(unsigned contents);

/* What a snapshot must contain to have the column. */
static inline unsigned column_needs(const struct column *column)
{
    return metrics[column->metric].needs;
}

/* Whether it is one of the figures of elapsed time, which short calls do not have. */
static inline bool column_is_elapsed(const struct column *column)
{
    return column_needs(column) == CONTENT_ELAPSED;
}

static inline enum unit column_unit(const struct column *column)
{
    return metrics[column->metric].unit;
}

/* A function's figure in a column without `text`; it may be COLUMN_ABSENT. */
uint64_t column_value(const struct column *column, const struct function *function);

/*
 * If the function's figure in this column is too small to be known, what it lies below; otherwise
 * COLUMN_ABSENT. Only the longest call has a bound. Its column_value is then the longest seen.
 */
uint64_t column_bound(const struct column *column, const struct function *function);

/* "<120 us". It is rounded up, and no wider than a time. */
struct figure column_format_bound(uint64_t bound_ns);

/*
 * Calls of a function, such as those on one call path, and a total for each of them. Either is
 * COLUMN_ABSENT where the function has run without being counted, or has sampled time.
 */
uint64_t column_calls(const struct function *function, uint64_t calls);
uint64_t column_per_call(const struct function *function, uint64_t total, uint64_t calls);

/* NULL if no column has that name. */
const struct column *column_named(const char *name);

/* Whether a snapshot with these contents has the column's figures. */
bool column_is_shown(const struct column *column, unsigned contents);

/* The same, with the reason why one cannot sort by it. */
bool column_check(const struct column *column, unsigned contents, struct error *error);

/* What shares and a flame graph's widths show: `sort` if its metric has a caption, else EXCL. */
const struct column *column_weight(const struct column *sort, unsigned contents);

/* The sum of such a column over all functions, which its shares are parts of. */
uint64_t column_total(const struct column *weight, const struct snapshot *snapshot);

static inline bool column_is_of_memory(const struct column *column)
{
    return column_needs(column) & (CONTENT_MEMORY | CONTENT_GROWTH);
}

/* Rounded; COLUMN_ABSENT with no count. */
uint64_t column_average(uint64_t total, uint64_t count);

/* A figure as people read it, or "-" if it is absent; the result may point into `buffer`. */
const char *column_figure(enum unit unit, uint64_t value, char buffer[SNAPSHOT_POSITION_SIZE]);

/* A function's name, with INLINED_MARK if that applies; the result may point into `buffer`. */
const char *column_marked_name(const struct function *function,
                               char buffer[SNAPSHOT_POSITION_SIZE]);

/* A function's cell as people read it; the result may point into `buffer`. */
const char *column_cell(const struct column *column, const struct function *function,
                        char buffer[SNAPSHOT_POSITION_SIZE]);

#endif
