/*
 * line_tables.h - the tables of lines, opcodes and opcode pairs, declared once for screen and
 * files.
 *
 * Each covers the whole program or one function.
 */
#ifndef LUATOP_ANALYSIS_LINE_TABLES_H
#define LUATOP_ANALYSIS_LINE_TABLES_H

#include "analysis/columns.h"

#define TALLY_ALL_FUNCTIONS UINT32_MAX

/* What a kind of tally does not have is 0. */
struct tally_row {
    uint32_t function, line;
    uint16_t opcode, next_opcode;
    uint64_t count; /* of a line, its hits */
    uint64_t excl_ns;
    uint64_t fallbacks, c_calls;
};

struct tally {
    const struct snapshot *snapshot;
    struct tally_row *rows; /* only those with a count or a time */
    size_t count;
    struct tally_row total;
};

/* A column has either `value` and `unit`, or `text` and `compare`. */
struct tally_column {
    const char *title;
    const char *help;
    enum unit unit;
    uint64_t (*value)(const struct tally *tally,
                      const struct tally_row *row); /* or COLUMN_ABSENT */
    const char *(*text)(const struct tally *tally, const struct tally_row *row,
                        char buffer[SNAPSHOT_POSITION_SIZE]);
    int (*compare)(const struct tally *tally, const struct tally_row *a, const struct tally_row *b);
};

enum {
    TALLY_MOST_COLUMNS = 7
};

struct tally_kind {
    const char *title;
    unsigned needs;
    const struct tally_column *sort; /* the order that tally_build gives */
    size_t column_count;
    const struct tally_column *columns[TALLY_MOST_COLUMNS];
    /* Lists the rows unsorted; NULL when memory runs out. */
    struct tally_row *(*gather)(const struct snapshot *snapshot, uint32_t function, size_t *count);
};

extern const struct tally_kind tally_lines, tally_opcodes, tally_pairs;

/* False when memory runs out. Free the tally either way. */
bool tally_build(struct tally *tally, const struct tally_kind *kind,
                 const struct snapshot *snapshot, uint32_t function);

void tally_free(struct tally *tally);

/* Figures fall and text rises, unless reversed. */
void tally_sort(struct tally *tally, const struct tally_column *sort, bool reversed);

/* A row's cell as people read it; the result may point into `buffer`. */
const char *tally_cell(const struct tally *tally, const struct tally_column *column,
                       const struct tally_row *row, char buffer[SNAPSHOT_POSITION_SIZE]);

/* As `luac -l` prints them. */
extern const char *const opcode_names[SNAPSHOT_OPCODES];

#endif
