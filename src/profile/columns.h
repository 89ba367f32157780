/* columns.h - the columns of the function table, declared once for screen, sorting and files. */
#ifndef LUATOP_PROFILE_COLUMNS_H
#define LUATOP_PROFILE_COLUMNS_H

#include "profile/snapshot.h"
#include "util/units.h"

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
    COLUMN_COUNT,
};

/* A column has either `value` and `unit`, or `text`. */
struct column {
    const char *name; /* as --sort takes it */
    const char *title;
    const char *csv_title;
    const char *help;
    enum unit unit;
    uint64_t (*value)(const struct function *function);
    const char *(*text)(const struct function *function, char buffer[SNAPSHOT_POSITION_SIZE]);
};

extern const struct column columns[COLUMN_COUNT];

/* NULL if no column has that name. */
const struct column *column_named(const char *name);

/* A function's cell as people read it; the result may point into `buffer`. */
const char *column_cell(const struct column *column, const struct function *function,
                        char buffer[SNAPSHOT_POSITION_SIZE]);

#endif
