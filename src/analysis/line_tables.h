/*
 * line_tables.h - the tables of lines, opcodes and opcode pairs, for the whole program or for one
 * function. The screen and the files share their columns.
 */
#ifndef LUATOP_ANALYSIS_LINE_TABLES_H
#define LUATOP_ANALYSIS_LINE_TABLES_H

#include "analysis/columns.h"

#define LINE_TABLE_ALL_FUNCTIONS UINT32_MAX

/* Members that a kind of table does not use are 0. */
struct line_table_row {
    uint32_t function, line;
    uint16_t opcode, next_opcode;
    uint64_t count; /* of a line, its hits */
    uint64_t excl_ns;
    uint64_t fallbacks, c_calls;
    uint64_t incl_ns, c_ns; /* as in struct line */
    uint64_t compiled_ns, interpreted_ns, with_inlined_ns;
    uint64_t alloc_bytes, allocs, live_bytes, peak_bytes, growth_bytes;
    uint64_t heat; /* see line_heat.h */
};

struct line_table {
    const struct snapshot *snapshot;
    struct line_table_row *rows; /* only those with a figure */
    size_t count;
    struct line_table_row total; /* inclusive times overlap, so their sum means little */
    /* Of lines: what their shares are of. NULL for their own time. */
    const struct line_table_column *weight;
    uint64_t total_weight;
};

/* A column has either `text`, or a `unit` and a `figure`. */
struct line_table_column {
    const char *title;
    const char *help;
    enum unit unit; /* with UNIT_SHARE, the figure is shown as a part of the whole */
    size_t figure;  /* its offset in a row */
    bool per_count; /* the figure is divided by the row's count */
    unsigned needs; /* a snapshot has the column if it contains any of these; 0 for all */
    bool with_line; /* the text is followed by the line's number */
    const char *(*text)(const struct line_table *table, const struct line_table_row *row);
};

/* The places in line_table_of_lines.columns. */
enum line_column_id {
    LINE_COLUMN_POSITION,
    LINE_COLUMN_FUNCTION,
    LINE_COLUMN_HITS,
    LINE_COLUMN_EXCL,
    LINE_COLUMN_COMPILED,
    LINE_COLUMN_INTERPRETED,
    LINE_COLUMN_SHARE,
    LINE_COLUMN_C_TIME,
    LINE_COLUMN_INCL,
    LINE_COLUMN_FALLBACKS,
    LINE_COLUMN_C_CALLS,
    LINE_COLUMN_ALLOC, /* from here on in the order of enum column_id */
    LINE_COLUMN_ALLOCS,
    LINE_COLUMN_LIVE,
    LINE_COLUMN_PEAK,
    LINE_COLUMN_GROWTH,
    LINE_TABLE_MOST_COLUMNS,
};

struct line_table_kind {
    const char *title;
    unsigned needs; /* a snapshot has the table if it contains any of these */
    const struct line_table_column
        *sort; /* the order that line_table_build gives; for lines, heat */
    size_t column_count;
    const struct line_table_column *columns[LINE_TABLE_MOST_COLUMNS];
    /* Lists the rows unsorted; NULL when memory runs out. */
    struct line_table_row *(*gather)(const struct snapshot *snapshot, uint32_t function,
                                     size_t *count);
};

extern const struct line_table_kind line_table_of_lines, line_table_of_opcodes, line_table_of_pairs;

/* Whether a snapshot with these contents has the column's figures. */
static inline bool line_table_column_is_shown(const struct line_table_column *column,
                                              unsigned contents)
{
    return !column->needs || (column->needs & contents);
}

/* The place of the column that has the same figure as a function's column of memory. */
static inline enum line_column_id line_column_like(const struct column *of_memory)
{
    return (enum line_column_id)(LINE_COLUMN_ALLOC + (of_memory - &columns[COLUMN_ALLOC]));
}

bool line_table_row_is_empty(const struct line_table_row *row);

/* Adds the figures of `row` to those of `sum`. */
void line_table_add_row(struct line_table_row *sum, const struct line_table_row *row);

/* The row of one line, with its heat from line_heat_find. */
struct line_table_row line_table_row_of(const struct line *line, uint64_t heat);

/* False when memory runs out. Free the table either way. */
bool line_table_build(struct line_table *table, const struct line_table_kind *kind,
                      const struct snapshot *snapshot, uint32_t function);

void line_table_free(struct line_table *table);

/* If `weight` is a figure of memory that lines have, their shares and their order follow it. */
void line_table_weigh(struct line_table *table, const struct column *weight);

/* Figures fall and text rises, unless reversed. */
void line_table_sort(struct line_table *table, const struct line_table_column *sort, bool reversed);

/* A row's figure in a column without `text`; COLUMN_ABSENT if it is not known. */
uint64_t line_table_value(const struct line_table *table, const struct line_table_column *column,
                          const struct line_table_row *row);

/* A row's cell as people read it; the result may point into `buffer`. */
const char *line_table_cell(const struct line_table *table, const struct line_table_column *column,
                            const struct line_table_row *row, char buffer[SNAPSHOT_POSITION_SIZE]);

static inline const char *line_table_opcode(const struct line_table *table, uint16_t opcode)
{
    return table->snapshot->opcode_set.names[opcode];
}

#endif
