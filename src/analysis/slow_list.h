/* slow_list.h - which slow calls a list shows, and its columns, for the screen and the report. */
#ifndef LUATOP_ANALYSIS_SLOW_LIST_H
#define LUATOP_ANALYSIS_SLOW_LIST_H

#include "analysis/table.h"

/* In place of a function: the calls of all of them. */
#define SLOW_LIST_ALL ((uint32_t)FUNCTION_ROOT)

/* What precedes a time that is from samples, wherever people read it. */
#define ESTIMATE_MARK "~"

enum {
    SLOW_LIST_MOST_OF_ONE = 5
};

/*
 * The rows are indexes into the snapshot's slow calls, the longest first. So that no one cause
 * crowds the list of all functions, it has one call of each chain of callers, at most
 * SLOW_LIST_MOST_OF_ONE of each function, and no call that is the program itself, such as that of
 * its main loop. False when memory runs out.
 */
bool slow_list_build(struct table *list, const struct snapshot *snapshot, uint32_t function);

/* Whether another of the snapshot's slow calls stands for the chain of callers that this one is in.
 */
bool slow_list_is_repeat(const struct snapshot *snapshot, const struct slow_call *call);

/* Whether a part is worth a column: a listed call has over a fiftieth of its time there. */
bool slow_list_part_matters(const struct table *list, const struct snapshot *snapshot,
                            enum call_part part);

enum slow_column_id {
    SLOW_COLUMN_CALL,
    SLOW_COLUMN_BEGAN,
    SLOW_COLUMN_ELAPSED,
    SLOW_COLUMN_FIRST_PART, /* one for each enum call_part */
    SLOW_COLUMN_COUNT = SLOW_COLUMN_FIRST_PART + PART_COUNT,
};

struct slow_column {
    const char *title, *help;
};

extern const struct slow_column slow_columns[SLOW_COLUMN_COUNT];

/* Empty for a part that the call does not have. */
struct figure slow_list_cell(const struct slow_call *call, enum slow_column_id column);

/* A time, with ESTIMATE_MARK if that applies; "-" for COLUMN_ABSENT. */
struct figure slow_list_time(uint64_t ns, bool is_estimate);

/* A moment of the run, to the millisecond: "2.314 s", and from 100 seconds on "0:01:42.314". */
struct figure slow_list_moment(uint64_t ns);

#endif
