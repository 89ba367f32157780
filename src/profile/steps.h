/*
 * steps.h - the figures below the function: one row per line, or per opcode, of each function.
 *
 * Both modes report a step as the index of an instruction, and each instruction remembers its row.
 */
#ifndef LUATOP_PROFILE_STEPS_H
#define LUATOP_PROFILE_STEPS_H

#include "base/map.h"
#include "profile/snapshot.h"

struct step_row {
    uint32_t function, key;
    uint64_t count, excl_ns;
    uint64_t pending_overhead; /* as in struct function_totals */
    uint64_t fallbacks, c_calls;
};

struct step_site {
    uint32_t key;
    uint32_t row;  /* 0 until it has run */
    uint32_t pair; /* the one that it ended last time, whose first opcode is `after` */
    uint8_t after;
    uint8_t search;
    uint16_t length;
};

/* A function's instructions. */
struct step_code {
    uint32_t first, count;
};

/* Entry 0 of rows, pairs and path_lines takes what has no place of its own, and is never read. */
struct steps {
    struct step_code *codes; /* by function */
    size_t code_count, code_capacity;
    struct step_site *sites;
    size_t site_count, site_capacity;
    struct step_row *rows;
    size_t row_count, row_capacity;
    struct opcode_pair *pairs;
    size_t pair_count, pair_capacity;
    struct path_line *path_lines;
    size_t path_line_count, path_line_capacity;
    struct map rows_by_key, pairs_by_key, path_lines_by_key;
    uint8_t previous; /* the latest opcode plus 1; 0 for none */
    bool are_opcodes;
    bool incomplete; /* a limit was reached */
    bool out_of_memory;
};

/* `steps` must be zeroed. Call steps_free afterwards, whatever the result. */
bool steps_init(struct steps *steps);
void steps_free(struct steps *steps);

/* Zeroes the figures; rows keep their indexes. */
void steps_clear(struct steps *steps);

/*
 * Appends to the code of the newest function; the bytes hold `count` struct instruction. False when
 * memory runs out.
 */
bool steps_add_code(struct steps *steps, uint32_t function, const char *bytes, size_t count);

void steps_find_row(struct steps *steps, uint32_t function, struct step_site *site);
void steps_find_pair(struct steps *steps, uint32_t function, struct step_site *site);

/* Counts a step. NULL where the code is not known. */
static inline const struct step_site *steps_take(struct steps *steps, uint32_t function,
                                                 uint32_t position)
{
    if (__builtin_expect(function >= steps->code_count || position >= steps->codes[function].count,
                         0)) {
        steps->incomplete = true;
        return NULL;
    }
    struct step_site *site = &steps->sites[steps->codes[function].first + position];
    if (__builtin_expect(!site->row, 0))
        steps_find_row(steps, function, site);
    steps->rows[site->row].count++;
    if (steps->are_opcodes) {
        if (__builtin_expect(site->after != steps->previous, 0))
            steps_find_pair(steps, function, site);
        steps->pairs[site->pair].count++;
        steps->previous = (uint8_t)(site->key + 1);
    }
    return site;
}

void steps_charge(struct steps *steps, uint32_t row, uint32_t node, uint64_t ns);

/* Fills in what the snapshot's contents ask for. False when memory runs out. */
bool steps_read(const struct steps *steps, struct snapshot *snapshot);

#endif
