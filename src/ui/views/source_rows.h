/*
 * source_rows.h - the rows of the source view. Each line of the text is followed by a row for each
 * reason for which LuaJIT aborted a trace there, the most frequent first.
 */
#ifndef LUATOP_UI_VIEWS_SOURCE_ROWS_H
#define LUATOP_UI_VIEWS_SOURCE_ROWS_H

#include "profile/snapshot.h"

/* It starts as zeros. */
struct source_rows {
    struct trace_abort *aborts; /* in the order of their rows */
    size_t abort_count, capacity;
};

/* Takes the aborts of a source from `first` to `last` line. False when memory runs out. */
bool source_rows_gather(struct source_rows *rows, const struct snapshot *snapshot,
                        const struct source *source, size_t first, size_t last);

void source_rows_free(struct source_rows *rows);

/* Lines count from 1 and rows from 0. Line 0, which is a chunk's, has the row SIZE_MAX. */
size_t source_rows_find_line(const struct source_rows *rows, size_t line);

/* What a row shows: a line, or else an abort at that line. */
struct source_row {
    size_t line;
    const struct trace_abort *abort;
};

struct source_row source_rows_get(const struct source_rows *rows, size_t row);

#endif
