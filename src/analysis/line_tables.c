#include "analysis/line_tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/line_heat.h"
#include "base/sort.h"

static bool is_chosen(uint32_t function, uint32_t chosen)
{
    return chosen == LINE_TABLE_ALL_FUNCTIONS || function == chosen;
}

struct line_table_row line_table_row_of(const struct line *line, uint64_t heat)
{
    return (struct line_table_row){
        .function = line->function,
        .line = line->line,
        .count = line->hits,
        .excl_ns = line->excl_ns,
        .fallbacks = line->fallbacks,
        .c_calls = line->c_calls,
        .incl_ns = line->incl_ns,
        .c_ns = line->c_ns,
        .compiled_ns = line->compiled_ns,
        .interpreted_ns = line->interpreted_ns,
        .with_inlined_ns = line->with_inlined_ns,
        .alloc_bytes = line->alloc_bytes,
        .allocs = line->allocs,
        .live_bytes = line->live_bytes,
        .peak_bytes = line->peak_bytes,
        .growth_bytes = line->growth_bytes,
        .heat = heat,
    };
}

bool line_table_row_is_empty(const struct line_table_row *row)
{
    return !(row->count || row->excl_ns || row->fallbacks || row->c_calls || row->incl_ns ||
             row->allocs || row->live_bytes || row->peak_bytes || row->growth_bytes);
}

void line_table_add_row(struct line_table_row *sum, const struct line_table_row *row)
{
    sum->count += row->count;
    sum->excl_ns += row->excl_ns;
    sum->fallbacks += row->fallbacks;
    sum->c_calls += row->c_calls;
    sum->incl_ns += row->incl_ns;
    sum->c_ns += row->c_ns;
    sum->compiled_ns += row->compiled_ns;
    sum->interpreted_ns += row->interpreted_ns;
    sum->with_inlined_ns += row->with_inlined_ns;
    sum->alloc_bytes += row->alloc_bytes;
    sum->allocs += row->allocs;
    sum->live_bytes += row->live_bytes;
    sum->peak_bytes += row->peak_bytes;
    sum->growth_bytes += row->growth_bytes;
    sum->heat += row->heat;
}

static struct line_table_row *gather_lines(const struct snapshot *snapshot, uint32_t function,
                                           size_t *count)
{
    uint64_t *heats = line_heat_find(snapshot);
    struct line_table_row *rows = heats ? calloc(snapshot->line_count + 1, sizeof *rows) : NULL;
    for (size_t i = 0; rows && i < snapshot->line_count; i++)
        if (is_chosen(snapshot->lines[i].function, function))
            rows[(*count)++] = line_table_row_of(&snapshot->lines[i], heats[i]);
    free(heats);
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

static const char *file_text(const struct line_table *table, const struct line_table_row *row)
{
    return table->snapshot->functions[row->function].source->file;
}

static const char *function_text(const struct line_table *table, const struct line_table_row *row)
{
    return table->snapshot->functions[row->function].name;
}

static const char *opcode_text(const struct line_table *table, const struct line_table_row *row)
{
    return row == &table->total ? "TOTAL" : line_table_opcode(table, row->opcode);
}

static const char *next_opcode_text(const struct line_table *table,
                                    const struct line_table_row *row)
{
    return row == &table->total ? "" : line_table_opcode(table, row->next_opcode);
}

#define FIGURE(member) .figure = offsetof(struct line_table_row, member)

/* clang-format off */
static const struct line_table_column
    position = { "POSITION", "file and line", .text = file_text, .with_line = true },
    function_name = { "FUNCTION", "the function that the line belongs to", .text = function_text },
    hits = { "HITS", "how often the line was entered",
        UNIT_COUNT, FIGURE(count), .needs = CONTENT_LINES },
    line_time = { "EXCL", "time in the line's own code",
        UNIT_TIME, FIGURE(excl_ns), .needs = CONTENT_LINES | CONTENT_JIT },
    compiled = { "COMPILED", "the part of that in compiled code",
        UNIT_TIME, FIGURE(compiled_ns), .needs = CONTENT_JIT },
    interpreted = { "INTERP", "the part of that in the interpreter",
        UNIT_TIME, FIGURE(interpreted_ns), .needs = CONTENT_JIT },
    line_share = { "SHARE", "that time as a part of the total",
        UNIT_SHARE, FIGURE(excl_ns), .needs = CONTENT_LINES | CONTENT_JIT },
    c_time = { "C-TIME", "time in the C functions that it calls",
        UNIT_TIME, FIGURE(c_ns), .needs = CONTENT_CALL_SITES },
    inclusive = { "INCL", "time in the line and all that it calls",
        UNIT_TIME, FIGURE(incl_ns), .needs = CONTENT_CALL_SITES },
    line_heat = { .unit = UNIT_TIME, FIGURE(heat) },
    fallbacks = { "FALLBACKS", "instructions that called a metamethod",
        UNIT_COUNT, FIGURE(fallbacks), .needs = CONTENT_LINES },
    c_calls = { "C-CALLS", "calls into a C function",
        UNIT_COUNT, FIGURE(c_calls), .needs = CONTENT_LINES },
    alloc = { "ALLOC", "bytes allocated by it and the C functions that it calls",
        UNIT_BYTES, FIGURE(alloc_bytes), .needs = CONTENT_GROWTH },
    allocs = { "ALLOCS", "number of those allocations",
        UNIT_COUNT, FIGURE(allocs), .needs = CONTENT_GROWTH },
    live = { "LIVE", "those bytes that are live",
        UNIT_BYTES, FIGURE(live_bytes), .needs = CONTENT_GROWTH },
    peak = { "PEAK", "those that were when the heap's were highest",
        UNIT_BYTES, FIGURE(peak_bytes), .needs = CONTENT_GROWTH },
    growth = { "GROWTH", "their rise over recent collections",
        UNIT_BYTES, FIGURE(growth_bytes), .needs = CONTENT_GROWTH },
    opcode_name = { "OPCODE", "as luac -l names it", .text = opcode_text },
    first = { "FIRST", "an opcode", .text = opcode_text },
    second = { "SECOND", "the opcode that ran next", .text = next_opcode_text },
    runs = { "COUNT", "how often it ran", UNIT_COUNT, FIGURE(count) },
    run_share = { "SHARE", "that count as a part of all", UNIT_SHARE, FIGURE(count) },
    opcode_time = { "TIME", "its time, without the functions it calls",
        UNIT_TIME, FIGURE(excl_ns) },
    average = { "AVG", "that time per run", UNIT_TIME, FIGURE(excl_ns), .per_count = true };

const struct line_table_kind
    line_table_of_lines = { "Lines", CONTENT_LINES | CONTENT_CALL_SITES, &line_heat,
        16, { &position, &function_name, &hits, &line_time, &compiled, &interpreted, &line_share,
              &c_time, &inclusive, &fallbacks, &c_calls, &alloc, &allocs, &live, &peak, &growth },
        gather_lines },
    line_table_of_opcodes = { "Opcodes", CONTENT_OPCODES, &runs,
        5, { &opcode_name, &runs, &run_share, &opcode_time, &average }, gather_opcodes },
    line_table_of_pairs = { "Opcode pairs", CONTENT_OPCODES, &runs,
        4, { &first, &second, &runs, &run_share }, gather_pairs };
/* clang-format on */

bool line_table_build(struct line_table *table, const struct line_table_kind *kind,
                      const struct snapshot *snapshot, uint32_t function)
{
    size_t gathered = 0;
    *table = (struct line_table){ .snapshot = snapshot,
                                  .rows = kind->gather(snapshot, function, &gathered) };
    if (!table->rows)
        return false;
    for (const struct line_table_row *row = table->rows; row < table->rows + gathered; row++) {
        if (line_table_row_is_empty(row))
            continue;
        line_table_add_row(&table->total, row);
        table->rows[table->count++] = *row;
    }
    line_table_sort(table, kind->sort, false);
    return true;
}

void line_table_free(struct line_table *table)
{
    free(table->rows);
    *table = (struct line_table){ 0 };
}

/* A share is sorted by this too, since rounding would tie rows that differ. */
static uint64_t figure_of(const struct line_table_column *column, const struct line_table_row *row)
{
    const uint64_t figure = *(const uint64_t *)((const char *)row + column->figure);
    return column->per_count ? column_average(figure, row->count) : figure;
}

/* Unless lines were traced, only LuaJIT says which lines a function's own time is on. */
static bool lacks_own_time(const struct line_table *table, const struct line_table_row *row)
{
    const uint64_t *figures = table->snapshot->functions[row->function].metrics;
    return !(table->snapshot->contents & CONTENT_LINES) && row->excl_ns == 0 &&
           figures[METRIC_EXCL] > 0 && !figures[METRIC_COMPILED] && !figures[METRIC_INTERPRETED];
}

uint64_t line_table_value(const struct line_table *table, const struct line_table_column *column,
                          const struct line_table_row *row)
{
    if (!line_table_column_is_shown(column, table->snapshot->contents) ||
        ((column->needs & CONTENT_JIT) && lacks_own_time(table, row)))
        return COLUMN_ABSENT;
    if (column == &line_share && table->weight)
        return units_share(figure_of(table->weight, row), table->total_weight);
    const uint64_t whole = column == &line_share ? table->snapshot->total_ns : table->total.count;
    return column->unit == UNIT_SHARE ? units_share(figure_of(column, row), whole)
                                      : figure_of(column, row);
}

struct row_order {
    const struct line_table *table;
    const struct line_table_column *column;
    int direction;
};

static int compare_cells(const struct row_order *order, const struct line_table_row *a,
                         const struct line_table_row *b)
{
    const struct line_table_column *column = order->column;
    if (column->text) {
        const int result = strcmp(column->text(order->table, a), column->text(order->table, b));
        return order->direction *
               (result || !column->with_line ? result : sort_compare(a->line, b->line));
    }
    const uint64_t left = figure_of(column, a), right = figure_of(column, b);
    const bool absent = left == COLUMN_ABSENT || right == COLUMN_ABSENT;
    return sort_compare(left, right) * (absent ? 1 : -order->direction);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct row_order *order = context;
    const struct line_table_row *a = left, *b = right;
    int result = compare_cells(order, a, b);
    if (!result)
        result = order->direction * sort_compare(b->incl_ns, a->incl_ns);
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

void line_table_sort(struct line_table *table, const struct line_table_column *sort, bool reversed)
{
    struct row_order order = { table, sort, reversed ? -1 : 1 };
    qsort_r(table->rows, table->count, sizeof *table->rows, compare_rows, &order);
}

void line_table_weigh(struct line_table *table, const struct column *weight)
{
    if (!column_is_of_memory(weight) || !(table->snapshot->contents & CONTENT_GROWTH))
        return;
    table->weight = line_table_of_lines.columns[line_column_like(weight)];
    table->total_weight = column_total(weight, table->snapshot);
    if (table->count > 0)
        line_table_sort(table, table->weight, false);
}

const char *line_table_cell(const struct line_table *table, const struct line_table_column *column,
                            const struct line_table_row *row, char buffer[SNAPSHOT_POSITION_SIZE])
{
    if (!column->text)
        return column_figure(column->unit, line_table_value(table, column, row), buffer);
    if (column == &function_name && row->with_inlined_ns)
        return column_marked_name(&table->snapshot->functions[row->function], buffer);
    if (!column->with_line)
        return column->text(table, row);
    snprintf(buffer, SNAPSHOT_POSITION_SIZE, "%s:%" PRIu32, column->text(table, row), row->line);
    return buffer;
}
