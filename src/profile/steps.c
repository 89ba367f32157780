#include "profile/steps.h"

#include <stdlib.h>

#include "base/array.h"
#include "ring/records.h"

enum {
    MOST_SITES = 1 << 23,
    MOST_ENTRIES = 1 << 21
};

bool steps_init(struct steps *steps)
{
    steps->rows = calloc(1, sizeof *steps->rows);
    steps->pairs = calloc(1, sizeof *steps->pairs);
    steps->path_lines = calloc(1, sizeof *steps->path_lines);
    steps->row_count = steps->pair_count = steps->path_line_count = 1;
    return steps->rows && steps->pairs && steps->path_lines && map_init(&steps->rows_by_key) &&
           map_init(&steps->pairs_by_key) && map_init(&steps->path_lines_by_key);
}

void steps_free(struct steps *steps)
{
    free(steps->codes);
    free(steps->sites);
    free(steps->rows);
    free(steps->pairs);
    free(steps->path_lines);
    map_free(&steps->rows_by_key);
    map_free(&steps->pairs_by_key);
    map_free(&steps->path_lines_by_key);
}

void steps_clear(struct steps *steps)
{
    for (struct step_row *row = steps->rows; row < steps->rows + steps->row_count; row++)
        *row = (struct step_row){ .function = row->function, .key = row->key };
    for (size_t i = 0; i < steps->pair_count; i++)
        steps->pairs[i].count = 0;
    steps->path_line_count = 1;
    map_clear(&steps->path_lines_by_key);
    steps->previous = 0;
    steps->incomplete = false;
}

bool steps_add_code(struct steps *steps, uint32_t function, const char *bytes, size_t count)
{
    /* A function that has lost some of its code takes no more, which would be out of place. */
    if (steps->site_count + count > MOST_SITES) {
        steps->site_count = MOST_SITES;
        return true;
    }
    if (!array_reserve(steps->codes, steps->code_capacity, (size_t)function + 1) ||
        !array_reserve(steps->sites, steps->site_capacity, steps->site_count + count))
        return false;
    while (steps->code_count <= function)
        steps->codes[steps->code_count++] = (struct step_code){ (uint32_t)steps->site_count, 0 };
    steps->codes[function].count += (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        struct instruction instruction;
        memcpy(&instruction, bytes + i * sizeof instruction, sizeof instruction);
        steps->sites[steps->site_count++] = (struct step_site){
            .key = steps->are_opcodes ? instruction.key % vm_opcodes.count : instruction.key,
            .search = (uint8_t)instruction.search,
            .length = instruction.length,
        };
    }
    return true;
}

static bool is_within_limit(struct steps *steps, size_t count)
{
    steps->incomplete |= count == MOST_ENTRIES;
    return count < MOST_ENTRIES;
}

/* Whether a new entry can be added at `index`, given whether its array could make room. */
static bool admit(struct steps *steps, bool has_room, struct map *map, uint64_t key, size_t index)
{
    const bool admitted = has_room && map_put(map, key, (uint32_t)index);
    steps->out_of_memory |= !admitted;
    return admitted;
}

#define has_room(items, capacity, count) array_reserve(items, capacity, (count) + 1)

void steps_find_row(struct steps *steps, uint32_t function, struct step_site *site)
{
    if (!steps->are_opcodes && site->key == 0)
        return; /* stripped code has no lines */
    const uint64_t key = (uint64_t)function << 32 | site->key;
    site->row = map_get(&steps->rows_by_key, key);
    if (!site->row && is_within_limit(steps, steps->row_count) &&
        admit(steps, has_room(steps->rows, steps->row_capacity, steps->row_count),
              &steps->rows_by_key, key, steps->row_count)) {
        site->row = (uint32_t)steps->row_count++;
        steps->rows[site->row] = (struct step_row){ .function = function, .key = site->key };
    }
}

void steps_find_pair(struct steps *steps, uint32_t function, struct step_site *site)
{
    const uint64_t key = (uint64_t)function << 32 | (uint32_t)steps->previous << 16 | site->key;
    site->after = steps->previous;
    site->pair = map_get(&steps->pairs_by_key, key);
    if (!site->pair && steps->previous && is_within_limit(steps, steps->pair_count) &&
        admit(steps, has_room(steps->pairs, steps->pair_capacity, steps->pair_count),
              &steps->pairs_by_key, key, steps->pair_count)) {
        site->pair = (uint32_t)steps->pair_count++;
        steps->pairs[site->pair] = (struct opcode_pair){ function, (uint16_t)(steps->previous - 1),
                                                         (uint16_t)site->key, 0 };
    }
}

void steps_charge(struct steps *steps, uint32_t row, uint32_t node, uint64_t ns)
{
    steps->rows[row].excl_ns += ns;
    if (steps->are_opcodes || ns == 0)
        return;
    const uint32_t line = steps->rows[row].key;
    const uint64_t key = (uint64_t)node << 32 | line;
    size_t index = map_get(&steps->path_lines_by_key, key);
    /* Past the limit, the time is still the node's and the line's; only the link is lost. */
    if (!index && steps->path_line_count < MOST_ENTRIES &&
        admit(steps, has_room(steps->path_lines, steps->path_line_capacity, steps->path_line_count),
              &steps->path_lines_by_key, key, steps->path_line_count)) {
        index = steps->path_line_count++;
        steps->path_lines[index] = (struct path_line){ node, line, 0 };
    }
    steps->path_lines[index].excl_ns += ns;
}

static bool is_blank(const struct step_row *row)
{
    return !row->count && !row->excl_ns && !row->fallbacks && !row->c_calls;
}

static bool read_lines(const struct steps *steps, struct snapshot *snapshot)
{
    snapshot->lines = calloc(steps->row_count, sizeof *snapshot->lines);
    snapshot->path_lines = calloc(steps->path_line_count, sizeof *snapshot->path_lines);
    if (!snapshot->lines || !snapshot->path_lines)
        return false;
    for (const struct step_row *row = steps->rows + 1; row < steps->rows + steps->row_count; row++)
        if (!is_blank(row))
            snapshot->lines[snapshot->line_count++] =
                (struct line){ row->function, row->key,       row->count,
                               row->excl_ns,  row->fallbacks, row->c_calls };
    for (size_t i = 1; i < steps->path_line_count; i++)
        if (snapshot->nodes[steps->path_lines[i].node].function != FUNCTION_OTHER_PATHS)
            snapshot->path_lines[snapshot->path_line_count++] = steps->path_lines[i];
    return true;
}

static bool read_opcodes(const struct steps *steps, struct snapshot *snapshot)
{
    snapshot->opcodes = calloc(steps->row_count, sizeof *snapshot->opcodes);
    snapshot->pairs = calloc(steps->pair_count, sizeof *snapshot->pairs);
    if (!snapshot->opcodes || !snapshot->pairs)
        return false;
    for (const struct step_row *row = steps->rows + 1; row < steps->rows + steps->row_count; row++)
        if (row->count || row->excl_ns)
            snapshot->opcodes[snapshot->opcode_count++] =
                (struct opcode){ row->function, row->key, row->count, row->excl_ns };
    for (size_t i = 1; i < steps->pair_count; i++)
        if (steps->pairs[i].count)
            snapshot->pairs[snapshot->pair_count++] = steps->pairs[i];
    return true;
}

bool steps_read(const struct steps *steps, struct snapshot *snapshot)
{
    snapshot->notices |= steps->incomplete ? NOTICE_CODE_FULL : 0;
    if (snapshot->contents & CONTENT_LINES)
        return read_lines(steps, snapshot);
    return !(snapshot->contents & CONTENT_OPCODES) || read_opcodes(steps, snapshot);
}
