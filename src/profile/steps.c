#include "profile/steps.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"

enum {
    MOST_ENTRIES = 1 << 21
};

bool steps_init(struct steps *steps)
{
    steps->rows = calloc(1, sizeof *steps->rows);
    steps->pairs = calloc(1, sizeof *steps->pairs);
    steps->path_lines = calloc(1, sizeof *steps->path_lines);
    steps->row_count = steps->pair_count = steps->path_line_count = 1;
    return steps->rows && steps->pairs && steps->path_lines && map_init(&steps->rows_by_key) &&
           map_init(&steps->pairs_by_key) && map_init(&steps->path_lines_by_key) &&
           map_init(&steps->open_lines);
}

void steps_free(struct steps *steps)
{
    free(steps->rows);
    free(steps->pairs);
    free(steps->path_lines);
    map_free(&steps->rows_by_key);
    map_free(&steps->pairs_by_key);
    map_free(&steps->path_lines_by_key);
    map_free(&steps->open_lines);
    code_times_free(&steps->code_times);
}

void steps_clear(struct steps *steps)
{
    for (struct step_row *row = steps->rows; row < steps->rows + steps->row_count; row++)
        *row =
            (struct step_row){ row->function, row->key, .open_in = row->open_in,
                               .open_elsewhere = row->open_elsewhere, .is_opcode = row->is_opcode };
    for (size_t i = 0; i < steps->pair_count; i++)
        steps->pairs[i].count = 0;
    steps->path_line_count = 1;
    steps->code_times.count = 0;
    map_clear(&steps->path_lines_by_key);
    steps->incomplete = false;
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

uint32_t steps_find_row(struct steps *steps, uint32_t function, uint32_t key, bool is_opcode)
{
    if (!is_opcode && key == 0)
        return 0; /* stripped code has no lines */
    const uint64_t row_key = (uint64_t)is_opcode << 63 | (uint64_t)function << 32 | key;
    const uint32_t known = map_get(&steps->rows_by_key, row_key);
    if (known || !is_within_limit(steps, steps->row_count) ||
        !admit(steps, has_room(steps->rows, steps->row_capacity, steps->row_count),
               &steps->rows_by_key, row_key, steps->row_count))
        return known;
    steps->rows[steps->row_count] = (struct step_row){ function, key, .is_opcode = is_opcode };
    return (uint32_t)steps->row_count++;
}

uint32_t steps_find_pair(struct steps *steps, uint32_t function, uint16_t first, uint16_t second)
{
    const uint64_t key = (uint64_t)function << 32 | (uint32_t)first << 16 | second;
    const uint32_t known = map_get(&steps->pairs_by_key, key);
    if (known || !is_within_limit(steps, steps->pair_count) ||
        !admit(steps, has_room(steps->pairs, steps->pair_capacity, steps->pair_count),
               &steps->pairs_by_key, key, steps->pair_count))
        return known;
    steps->pairs[steps->pair_count] = (struct opcode_pair){ function, first, second, 0 };
    return (uint32_t)steps->pair_count++;
}

void steps_charge(struct steps *steps, uint32_t row, uint32_t node, uint64_t ns)
{
    steps->rows[row].excl_ns += ns;
    if (steps->rows[row].is_opcode || ns == 0)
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

static uint64_t open_key(uint32_t row, uint32_t thread)
{
    return (uint64_t)thread << 32 | row;
}

bool steps_open(struct steps *steps, uint32_t row, uint32_t thread)
{
    if (!steps->rows[row].open_in)
        steps->rows[row].open_in = thread;
    else if (map_put(&steps->open_lines, open_key(row, thread), 1))
        steps->rows[row].open_elsewhere++;
    else
        return false;
    return true;
}

void steps_close(struct steps *steps, uint32_t row, uint32_t thread)
{
    if (steps->rows[row].open_in == thread) {
        steps->rows[row].open_in = 0;
        return;
    }
    map_remove(&steps->open_lines, open_key(row, thread));
    steps->rows[row].open_elsewhere--;
}

bool steps_is_open_in(const struct steps *steps, uint32_t row, uint32_t thread)
{
    return steps->rows[row].open_in == thread ||
           (steps->rows[row].open_elsewhere && map_get(&steps->open_lines, open_key(row, thread)));
}

/*
 * A coroutine that moves to another resumer may come to run within a call from a line that it has
 * open itself. That time would count twice, so a line is kept within what its function took.
 */
static struct line line_of(const struct step_row *row, const struct function *function)
{
    const uint64_t *figures = function->metrics;
    const uint64_t wait_ns = MIN(row->incl.wait_ns, figures[METRIC_INCL_WAIT]);
    const uint64_t cpu_ns =
        MIN(row->incl.ns - row->incl.wait_ns, figures[METRIC_INCL] - figures[METRIC_INCL_WAIT]);
    return (struct line){
        .function = row->function,
        .line = row->key,
        .hits = row->count,
        .excl_ns = row->excl_ns,
        .fallbacks = row->fallbacks,
        .c_calls = row->c_calls,
        .incl_ns = MAX(cpu_ns + wait_ns, row->excl_ns + row->in_c.ns),
        .incl_wait_ns = MAX(wait_ns, row->in_c.wait_ns),
        .c_ns = row->in_c.ns,
        .c_wait_ns = row->in_c.wait_ns,
    };
}

static void read_row(const struct steps *steps, size_t index, struct snapshot *snapshot)
{
    const struct step_row *row = &steps->rows[index];
    if (row->is_opcode && (row->count || row->excl_ns))
        snapshot->opcodes[snapshot->opcode_count++] =
            (struct opcode){ row->function, row->key, row->count, row->excl_ns };
    if (row->is_opcode ||
        !(row->count || row->excl_ns || row->fallbacks || row->c_calls || row->incl.ns))
        return;
    struct line *line = &snapshot->lines[snapshot->line_count++];
    *line = line_of(row, &snapshot->functions[row->function]);
    for (size_t k = 0; index < steps->code_times.count && k < CODE_TIME_COUNTERS; k++)
        *line_metric(line, code_time_metric(k)) = steps->code_times.items[index].ns[k];
}

bool steps_read(const struct steps *steps, struct snapshot *snapshot)
{
    snapshot->notices |= steps->incomplete ? NOTICE_CODE_FULL : 0;
    snapshot->lines = calloc(steps->row_count, sizeof *snapshot->lines);
    snapshot->opcodes = calloc(steps->row_count, sizeof *snapshot->opcodes);
    snapshot->path_lines = calloc(steps->path_line_count, sizeof *snapshot->path_lines);
    snapshot->pairs = calloc(steps->pair_count, sizeof *snapshot->pairs);
    if (!snapshot->lines || !snapshot->opcodes || !snapshot->path_lines || !snapshot->pairs)
        return false;
    for (size_t i = 1; i < steps->row_count; i++)
        read_row(steps, i, snapshot);
    for (size_t i = 1; i < steps->path_line_count; i++)
        if (snapshot->nodes[steps->path_lines[i].node].function != FUNCTION_OTHER_PATHS)
            snapshot->path_lines[snapshot->path_line_count++] = steps->path_lines[i];
    for (size_t i = 1; i < steps->pair_count; i++)
        if (steps->pairs[i].count)
            snapshot->pairs[snapshot->pair_count++] = steps->pairs[i];
    return true;
}
