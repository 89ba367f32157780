/*
 * steps.h - the figures of lines and opcodes. A step is one run of a line or of an instruction, and
 * there is one row for each line and for each opcode of a function.
 */
#ifndef LUATOP_PROFILE_STEPS_H
#define LUATOP_PROFILE_STEPS_H

#include "base/map.h"
#include "profile/code_times.h"
#include "profile/duration.h"
#include "profile/snapshot.h"

struct step_row {
    uint32_t function, key; /* the key is a line or an opcode */
    uint64_t count, excl_ns;
    uint64_t fallbacks, c_calls;
    struct duration incl, in_c; /* as in struct line */
    /* By their serials, the threads in which a call from this line is open: one of them or 0, and
     * how many more. */
    uint32_t open_in, open_elsewhere;
    bool is_opcode;
};

/*
 * Entry 0 of rows, pairs and path_lines is a dummy that is never read. It takes the figures for
 * which no entry could be added, so callers need no check.
 */
struct steps {
    struct step_row *rows;
    size_t row_count, row_capacity;
    struct opcode_pair *pairs;
    size_t pair_count, pair_capacity;
    struct path_line *path_lines;
    size_t path_line_count, path_line_capacity;
    struct map rows_by_key, pairs_by_key, path_lines_by_key;
    struct map open_lines; /* has a row and a thread for each that `open_elsewhere` counts */
    bool incomplete;       /* a limit was reached */
    bool out_of_memory;
    struct code_times code_times; /* by row */
};

/* `steps` must be zeroed. Call steps_free afterwards, whatever the result. */
bool steps_init(struct steps *steps);
void steps_free(struct steps *steps);

/* Zeroes the figures; rows and pairs keep their indexes. */
void steps_clear(struct steps *steps);

/* These return an index, adding the entry if it is new. */
uint32_t steps_find_row(struct steps *steps, uint32_t function, uint32_t key, bool is_opcode);
uint32_t steps_find_pair(struct steps *steps, uint32_t function, uint16_t first, uint16_t second);

void steps_charge(struct steps *steps, uint32_t row, uint32_t node, uint64_t ns);

/* Notes that a call from a line is open in a thread that had none. False without memory. */
bool steps_open(struct steps *steps, uint32_t row, uint32_t thread);
void steps_close(struct steps *steps, uint32_t row, uint32_t thread);
bool steps_is_open_in(const struct steps *steps, uint32_t row, uint32_t thread);

static inline bool steps_is_open(const struct steps *steps, uint32_t row)
{
    return steps->rows[row].open_in || steps->rows[row].open_elsewhere;
}

/*
 * Fills in the lines and opcodes of a snapshot that has its nodes and its functions' figures. False
 * without memory.
 */
bool steps_read(const struct steps *steps, struct snapshot *snapshot);

#endif
