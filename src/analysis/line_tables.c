#include "analysis/line_tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/sort.h"

static bool is_chosen(uint32_t function, uint32_t chosen)
{
    return chosen == LINE_TABLE_ALL_FUNCTIONS || function == chosen;
}

static struct line_table_row *gather_lines(const struct snapshot *snapshot, uint32_t function,
                                           size_t *count)
{
    struct line_table_row *rows = calloc(snapshot->line_count + 1, sizeof *rows);
    for (size_t i = 0; rows && i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        if (is_chosen(line->function, function))
            rows[(*count)++] = (struct line_table_row){
                .function = line->function,
                .line = line->line,
                .count = line->hits,
                .excl_ns = line->excl_ns,
                .fallbacks = line->fallbacks,
                .c_calls = line->c_calls,
            };
    }
    return rows;
}

static struct line_table_row *gather_opcodes(const struct snapshot *snapshot, uint32_t function,
                                             size_t *count)
{
    *count = snapshot->opcode_set.count;
    struct line_table_row *rows = calloc(*count, sizeof *rows);
    for (size_t i = 0; rows && i < snapshot->opcode_count; i++) {
        const struct opcode *opcode = &snapshot->opcodes[i];
        if (!is_chosen(opcode->function, function))
            continue;
        struct line_table_row *row = &rows[opcode->opcode];
        row->opcode = (uint16_t)opcode->opcode;
        row->count += opcode->count;
        row->excl_ns += opcode->excl_ns;
    }
    return rows;
}

static struct line_table_row *gather_pairs(const struct snapshot *snapshot, uint32_t function,
                                           size_t *count)
{
    *count = (size_t)snapshot->opcode_set.count * snapshot->opcode_set.count;
    struct line_table_row *rows = calloc(*count, sizeof *rows);
    for (size_t i = 0; rows && i < snapshot->pair_count; i++) {
        const struct opcode_pair *pair = &snapshot->pairs[i];
        if (!is_chosen(pair->function, function))
            continue;
        struct line_table_row *row = &rows[pair->first * snapshot->opcode_set.count + pair->second];
        row->opcode = pair->first;
        row->next_opcode = pair->second;
        row->count += pair->count;
    }
    return rows;
}

static const struct function *function_of(const struct line_table *line_table,
                                          const struct line_table_row *row)
{
    return &line_table->snapshot->functions[row->function];
}

static const char *position_text(const struct line_table *line_table,
                                 const struct line_table_row *row,
                                 char buffer[SNAPSHOT_POSITION_SIZE])
{
    snprintf(buffer, SNAPSHOT_POSITION_SIZE, "%s:%" PRIu32,
             function_of(line_table, row)->source->file, row->line);
    return buffer;
}

static int compare_positions(const struct line_table *line_table, const struct line_table_row *a,
                             const struct line_table_row *b)
{
    const int by_file =
        strcmp(function_of(line_table, a)->source->file, function_of(line_table, b)->source->file);
    return by_file ? by_file : sort_compare(a->line, b->line);
}

/* NOLINTBEGIN(readability-non-const-parameter): the signature is that of line_table_column.text */
static const char *function_text(const struct line_table *line_table,
                                 const struct line_table_row *row,
                                 char buffer[SNAPSHOT_POSITION_SIZE])
{
    (void)buffer;
    return function_of(line_table, row)->name;
}

static const char *opcode_text(const struct line_table *line_table,
                               const struct line_table_row *row,
                               char buffer[SNAPSHOT_POSITION_SIZE])
{
    (void)buffer;
    return row == &line_table->total ? "TOTAL" : line_table_opcode(line_table, row->opcode);
}

static const char *next_opcode_text(const struct line_table *line_table,
                                    const struct line_table_row *row,
                                    char buffer[SNAPSHOT_POSITION_SIZE])
{
    (void)buffer;
    return row == &line_table->total ? "" : line_table_opcode(line_table, row->next_opcode);
}
/* NOLINTEND(readability-non-const-parameter) */

static int compare_functions(const struct line_table *line_table, const struct line_table_row *a,
                             const struct line_table_row *b)
{
    return strcmp(function_of(line_table, a)->name, function_of(line_table, b)->name);
}

static int compare_opcodes(const struct line_table *line_table, const struct line_table_row *a,
                           const struct line_table_row *b)
{
    return strcmp(line_table_opcode(line_table, a->opcode),
                  line_table_opcode(line_table, b->opcode));
}

static int compare_next_opcodes(const struct line_table *line_table, const struct line_table_row *a,
                                const struct line_table_row *b)
{
    return strcmp(line_table_opcode(line_table, a->next_opcode),
                  line_table_opcode(line_table, b->next_opcode));
}

static uint64_t count_of(const struct line_table *line_table, const struct line_table_row *row)
{
    (void)line_table;
    return row->count;
}

static uint64_t time_of(const struct line_table *line_table, const struct line_table_row *row)
{
    (void)line_table;
    return row->excl_ns;
}

static uint64_t fallbacks_of(const struct line_table *line_table, const struct line_table_row *row)
{
    (void)line_table;
    return row->fallbacks;
}

static uint64_t c_calls_of(const struct line_table *line_table, const struct line_table_row *row)
{
    (void)line_table;
    return row->c_calls;
}

static uint64_t average_of(const struct line_table *line_table, const struct line_table_row *row)
{
    (void)line_table;
    return column_average(row->excl_ns, row->count);
}

static uint64_t share_of_count(const struct line_table *line_table,
                               const struct line_table_row *row)
{
    return units_share(row->count, line_table->total.count);
}

static uint64_t share_of_run(const struct line_table *line_table, const struct line_table_row *row)
{
    return units_share(row->excl_ns, line_table->snapshot->total_ns);
}

/* clang-format off */
static const struct line_table_column
    position = { "POSITION", "file and line", .text = position_text, .compare = compare_positions },
    function_name = { "FUNCTION", "the function that the line belongs to",
        .text = function_text, .compare = compare_functions },
    hits = { "HITS", "how often the line was entered", UNIT_COUNT, .value = count_of },
    line_time = { "EXCL", "time in the line's own code", UNIT_TIME, .value = time_of },
    line_share = { "SHARE", "that time as a part of the total", UNIT_SHARE, .value = share_of_run },
    fallbacks = { "FALLBACKS", "instructions that called a metamethod",
        UNIT_COUNT, .value = fallbacks_of },
    c_calls = { "C-CALLS", "calls into a C function", UNIT_COUNT, .value = c_calls_of },
    opcode_name = { "OPCODE", "as luac -l names it",
        .text = opcode_text, .compare = compare_opcodes },
    first = { "FIRST", "an opcode", .text = opcode_text, .compare = compare_opcodes },
    second = { "SECOND", "the opcode that ran next",
        .text = next_opcode_text, .compare = compare_next_opcodes },
    runs = { "COUNT", "how often it ran", UNIT_COUNT, .value = count_of },
    run_share = { "SHARE", "that count as a part of all", UNIT_SHARE, .value = share_of_count },
    opcode_time = { "TIME", "its time, without the functions it calls",
        UNIT_TIME, .value = time_of },
    average = { "AVG", "that time per run", UNIT_TIME, .value = average_of };

const struct line_table_kind
    line_table_of_lines = { "Lines", CONTENT_LINES, &line_time,
        7, { &position, &function_name, &hits, &line_time, &line_share, &fallbacks, &c_calls },
        gather_lines },
    line_table_of_opcodes = { "Opcodes", CONTENT_OPCODES, &runs,
        5, { &opcode_name, &runs, &run_share, &opcode_time, &average }, gather_opcodes },
    line_table_of_pairs = { "Opcode pairs", CONTENT_OPCODES, &runs,
        4, { &first, &second, &runs, &run_share }, gather_pairs };
/* clang-format on */

bool line_table_build(struct line_table *line_table, const struct line_table_kind *kind,
                      const struct snapshot *snapshot, uint32_t function)
{
    size_t gathered = 0;
    *line_table = (struct line_table){ .snapshot = snapshot,
                                       .rows = kind->gather(snapshot, function, &gathered) };
    if (!line_table->rows)
        return false;
    for (const struct line_table_row *row = line_table->rows; row < line_table->rows + gathered;
         row++) {
        if (!row->count && !row->excl_ns && !row->fallbacks && !row->c_calls)
            continue;
        line_table->total.count += row->count;
        line_table->total.excl_ns += row->excl_ns;
        line_table->total.fallbacks += row->fallbacks;
        line_table->total.c_calls += row->c_calls;
        line_table->rows[line_table->count++] = *row;
    }
    line_table_sort(line_table, kind->sort, false);
    return true;
}

void line_table_free(struct line_table *line_table)
{
    free(line_table->rows);
    *line_table = (struct line_table){ 0 };
}

struct order {
    const struct line_table *line_table;
    const struct line_table_column *column;
    int direction;
};

static int compare_cells(const struct order *order, const struct line_table_row *a,
                         const struct line_table_row *b)
{
    const struct line_table_column *column = order->column;
    if (!column->value)
        return order->direction * column->compare(order->line_table, a, b);
    const uint64_t left = column->value(order->line_table, a),
                   right = column->value(order->line_table, b);
    const bool absent = left == COLUMN_ABSENT || right == COLUMN_ABSENT;
    return sort_compare(left, right) * (absent ? 1 : -order->direction);
}

/* Shares are rounded, so the figures behind them break ties before anything else does. */
static int compare_rows(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct line_table_row *a = left, *b = right;
    int result = compare_cells(order, a, b);
    if (!result && order->column == &line_share)
        result = order->direction * sort_compare(b->excl_ns, a->excl_ns);
    if (!result)
        result = order->direction * sort_compare(b->count, a->count);
    if (!result)
        result = sort_compare(a->function, b->function);
    if (!result)
        result = sort_compare(a->line, b->line);
    if (!result)
        result = sort_compare(a->opcode, b->opcode);
    return result ? result : sort_compare(a->next_opcode, b->next_opcode);
}

void line_table_sort(struct line_table *line_table, const struct line_table_column *sort,
                     bool reversed)
{
    struct order order = { line_table, sort, reversed ? -1 : 1 };
    qsort_r(line_table->rows, line_table->count, sizeof *line_table->rows, compare_rows, &order);
}

const char *line_table_cell(const struct line_table *line_table,
                            const struct line_table_column *column,
                            const struct line_table_row *row, char buffer[SNAPSHOT_POSITION_SIZE])
{
    return column->text ? column->text(line_table, row, buffer)
                        : column_figure(column->unit, column->value(line_table, row), buffer);
}
