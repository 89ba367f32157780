/* text.c - a header and the tables, or a comparison, aligned for reading. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/abort_ranking.h"
#include "analysis/jit_split.h"
#include "analysis/line_tables.h"
#include "analysis/table.h"
#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"
#include "export/grid.h"
#include "export/text_slow.h"
#include "export/writers.h"
#include "profile/cpu_clock.h"
#include "profile/snapshot_tracks.h"

enum {
    SHARE_COLUMN = COLUMN_COUNT,
    SOURCE_COLUMN = LINE_TABLE_MOST_COLUMNS,
    MOST_LINE_ROWS = 100, /* the CSV formats have them all */
    MOST_ABORT_ROWS = 20,
    SOURCE_SIZE = 64,
};

static void write_notices(FILE *out, const char *prefix, const struct snapshot *snapshot)
{
    char buffer[SNAPSHOT_NOTICE_SIZE];
    const char *notice;
    for (unsigned place = 0; (notice = snapshot_next_notice(snapshot, &place, buffer));)
        fprintf(out, "%s: %s\n", prefix, notice);
}

/* Ends the line that counts the rows. */
static void limit_rows(FILE *out, struct grid *grid, size_t most)
{
    if (grid->row_count > most) {
        grid->row_count = most;
        fprintf(out, ", first %s shown", units_format(UNIT_COUNT, most).text);
    }
    putc('\n', out);
}

/* Ends the header and writes the rows that the report has room for. */
static void write_rows(FILE *out, const struct report *report, struct grid *grid)
{
    limit_rows(out, grid, report->max_rows);
    write_notices(out, "Note", report->snapshot);
    if (report->base)
        write_notices(out, "Note on the base", report->base);
    putc('\n', out);
    grid_write(out, grid);
}

struct listing {
    const struct snapshot *snapshot;
    struct table table;
    const struct column *weight;
    uint64_t total_weight;
};

static const char *function_cell(const void *context, size_t row, size_t column,
                                 char buffer[SNAPSHOT_POSITION_SIZE])
{
    const struct listing *listing = context;
    const struct function *function = &listing->snapshot->functions[listing->table.rows[row]];
    if (column != SHARE_COLUMN)
        return column_cell(&columns[column], function, buffer);
    const uint64_t share =
        units_share(function->metrics[listing->weight->metric], listing->total_weight);
    snprintf(buffer, SNAPSHOT_POSITION_SIZE, "%6s", units_format(UNIT_SHARE, share).text);
    return buffer;
}

/* The start of a line, without its indentation. */
static void quote_line(char out[SOURCE_SIZE], const char *line, size_t length)
{
    char spaced[2 * SOURCE_SIZE];
    size_t kept = 0;
    for (size_t i = 0; i < length && kept < sizeof spaced; i++)
        if (kept > 0 || (line[i] != ' ' && line[i] != '\t'))
            spaced[kept++] = (char)(line[i] == '\t' ? ' ' : line[i]);
    text_clean(out, SOURCE_SIZE, spaced, kept);
}

struct line_listing {
    const struct line_table_kind *kind;
    struct line_table table;
    size_t total_rows;                        /* 1 if the total comes first */
    char quotes[MOST_LINE_ROWS][SOURCE_SIZE]; /* "" where there is no such text */
};

struct place {
    const struct source *source;
    uint32_t line, row;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    if (a->source != b->source)
        return sort_compare((uintptr_t)a->source, (uintptr_t)b->source);
    return sort_compare(a->line, b->line);
}

/* Goes by source and line, so that each source is read once. */
static void quote_rows(struct line_listing *listing, size_t count)
{
    const struct line_table *table = &listing->table;
    struct place places[MOST_LINE_ROWS];
    for (uint32_t i = 0; i < count; i++)
        places[i] = (struct place){ table->snapshot->functions[table->rows[i].function].source,
                                    table->rows[i].line, i };
    qsort(places, count, sizeof *places, compare_places);

    const char *line = NULL;
    size_t offset = 0, length = 0, number = 0;
    for (const struct place *place = places; place < places + count; place++) {
        if (place > places && place->source != place[-1].source)
            offset = number = 0;
        for (; number < place->line && (number == 0 || line); number++)
            line = source_next_line(place->source, &offset, &length);
        if (number > 0 && line)
            quote_line(listing->quotes[place->row], line, length);
    }
}

static const char *line_cell(const void *context, size_t index, size_t column,
                             char buffer[SNAPSHOT_POSITION_SIZE])
{
    const struct line_listing *listing = context;
    if (column == SOURCE_COLUMN)
        return listing->quotes[index];
    const struct line_table *table = &listing->table;
    const struct line_table_row *row =
        index < listing->total_rows ? &table->total : &table->rows[index - listing->total_rows];
    return line_table_cell(table, listing->kind->columns[column], row, buffer);
}

/*
 * Lines that have no time of their own are listed for their memory: those that allocate, by live
 * bytes unless another such figure was chosen. Returns the column of memory that orders them.
 */
static const struct column *weigh_lines(struct line_table *table, const struct column *sort)
{
    const unsigned contents = table->snapshot->contents;
    const struct column *weight = column_weight(sort, contents);
    if (!contents_have_line_times(contents)) {
        size_t kept = 0;
        for (size_t i = 0; i < table->count; i++)
            if (table->rows[i].allocs || table->rows[i].live_bytes)
                table->rows[kept++] = table->rows[i];
        table->count = kept;
        weight = column_is_of_memory(weight) ? weight : &columns[COLUMN_LIVE];
    }
    line_table_weigh(table, weight);
    return table->weight ? weight : NULL;
}

static bool write_line_table(FILE *out, const struct report *report,
                             const struct line_table_kind *kind)
{
    struct line_listing listing = { .kind = kind, .total_rows = kind == &line_table_of_opcodes };
    if (!line_table_build(&listing.table, kind, report->snapshot, LINE_TABLE_ALL_FUNCTIONS))
        return false;
    const struct column *weight =
        kind == &line_table_of_lines ? weigh_lines(&listing.table, report->sort) : NULL;
    const size_t most = MIN(report->max_rows, MOST_LINE_ROWS);
    struct grid grid = { .row_count = listing.table.count, .cell = line_cell, .context = &listing };
    for (size_t i = 0; i < kind->column_count; i++)
        if (line_table_column_is_shown(kind->columns[i], report->snapshot->contents))
            grid_add_column(&grid, kind->columns[i]->title, kind->columns[i]->text != NULL, i);

    fprintf(out, "\n%s %s", kind->title, units_format(UNIT_COUNT, grid.row_count).text);
    if (weight)
        fprintf(out, ", by %s", weight->name);
    limit_rows(out, &grid, most);
    putc('\n', out);
    if (kind == &line_table_of_lines) {
        grid_add_column(&grid, "SOURCE", true, SOURCE_COLUMN);
        quote_rows(&listing, grid.row_count);
    }
    grid.row_count += listing.total_rows;
    grid_write(out, &grid);
    line_table_free(&listing.table);
    return true;
}

enum abort_column {
    ABORT_POSITION,
    ABORT_FUNCTION,
    ABORT_INTERPRETED,
    ABORT_COUNT,
    ABORT_REASON,
};

static const char *abort_cell(const void *context, size_t index, size_t column,
                              char buffer[SNAPSHOT_POSITION_SIZE])
{
    const struct ranked_abort *row = (const struct ranked_abort *)context + index;
    switch (column) {
    case ABORT_POSITION:
        snprintf(buffer, SNAPSHOT_POSITION_SIZE, "%s:%" PRIu32, row->abort->file, row->abort->line);
        return buffer;
    case ABORT_FUNCTION:
        return row->function ? row->function->name : "-";
    case ABORT_INTERPRETED:
        return column_figure(UNIT_TIME, row->interpreted_ns, buffer);
    case ABORT_COUNT:
        return column_figure(UNIT_COUNT, row->abort->count, buffer);
    default:
        return row->abort->reason;
    }
}

static bool write_aborts(FILE *out, const struct report *report)
{
    struct ranked_abort *rows = abort_ranking_build(report->snapshot);
    if (!rows)
        return false;
    struct grid grid = { .row_count = report->snapshot->abort_count,
                         .cell = abort_cell,
                         .context = rows };
    grid_add_column(&grid, "POSITION", true, ABORT_POSITION);
    grid_add_column(&grid, "FUNCTION", true, ABORT_FUNCTION);
    grid_add_column(&grid, columns[COLUMN_INTERPRETED].title, false, ABORT_INTERPRETED);
    grid_add_column(&grid, "ABORTS", false, ABORT_COUNT);
    grid_add_column(&grid, "REASON", true, ABORT_REASON);
    fprintf(out, "\nReasons for aborted traces %s, by the function's interpreted time",
            units_format(UNIT_COUNT, grid.row_count).text);
    limit_rows(out, &grid, MIN(report->max_rows, MOST_ABORT_ROWS));
    putc('\n', out);
    grid_write(out, &grid);
    free(rows);
    return true;
}

static void write_jit_split(FILE *out, const struct snapshot *snapshot)
{
    const struct jit_split split = jit_split_find(snapshot);
    for (enum jit_part part = 0; part < JIT_PART_COUNT; part++)
        fprintf(out, "%s%s %s", part ? ", " : "", jit_part_titles[part],
                units_format(UNIT_SHARE, units_share(split.ns[part], snapshot->total_ns)).text);
    putc('\n', out);
}

static void write_memory(FILE *out, const struct snapshot *snapshot)
{
    fprintf(out, "Allocated %s in %s blocks; %s live",
            units_format(UNIT_BYTES, snapshot_node_total(snapshot, METRIC_ALLOC)).text,
            units_format(UNIT_COUNT, snapshot_node_total(snapshot, METRIC_ALLOCS)).text,
            units_format(UNIT_BYTES, snapshot_node_total(snapshot, METRIC_LIVE)).text);
    if (snapshot->contents & CONTENT_GROWTH)
        fprintf(out, ", %s at the peak, %s of recent growth",
                units_format(UNIT_BYTES, snapshot_node_total(snapshot, METRIC_PEAK)).text,
                units_format(UNIT_BYTES, snapshot_node_total(snapshot, METRIC_GROWTH)).text);
    putc('\n', out);
}

static void write_waiting(FILE *out, const struct snapshot *snapshot)
{
    fprintf(
        out, "On the %s, %s %s of waiting; CPU use %s, preempted %s\n",
        clock_titles[snapshot->clock], snapshot_includes_waits(snapshot) ? "with" : "without",
        units_format(UNIT_TIME, snapshot_node_total(snapshot, METRIC_WAIT)).text,
        units_format(UNIT_SHARE, units_share(snapshot->cpu_ns, snapshot->elapsed_ns)).text,
        units_format(UNIT_SHARE, units_share(snapshot->preempted_ns, snapshot_gross_ns(snapshot)))
            .text);
}

static void write_gc(FILE *out, const struct snapshot *snapshot)
{
    const double seconds = (double)MAX(snapshot->elapsed_ns, 1) / (double)NS_PER_SECOND;
    const uint64_t tenths =
        (uint64_t)MIN((double)snapshot->gc_cycles * 10 / seconds + 0.5, (double)UINT32_MAX);
    fprintf(out, "Garbage collector %s, %" PRIu64 ".%" PRIu64 " cycles/s",
            units_format(UNIT_SHARE, units_share(snapshot->gc_ns, snapshot->total_ns)).text,
            tenths / 10, tenths % 10);
    const struct function *gc = &snapshot->functions[snapshot->gc_function];
    char buffer[SNAPSHOT_POSITION_SIZE];
    if (function_has_row(gc) && column_is_shown(&columns[COLUMN_MAX], snapshot->contents) &&
        column_value(&columns[COLUMN_MAX], gc) != COLUMN_ABSENT)
        fprintf(out, ", longest pause %s", column_cell(&columns[COLUMN_MAX], gc, buffer));
    putc('\n', out);
}

static void write_census(FILE *out, const struct track_census *census)
{
    fprintf(out, "Sum of %s Lua states", units_format(UNIT_COUNT, census->states).text);
    if (census->processes > (census->has_more_processes ? 1 : 0))
        fprintf(out, " in %s%s process%s", census->has_more_processes ? "at least " : "",
                units_format(UNIT_COUNT, census->processes).text,
                census->processes > 1 ? "es" : "");
    if (census->runs > 1)
        fprintf(out, " from %s%s profiles", census->has_more_runs ? "at least " : "",
                units_format(UNIT_COUNT, census->runs).text);
    fputs("; totals can exceed the elapsed time\n", out);
}

/* Starts a line. With samples the gc's cycles are not known, and its share is here or in the JIT's
 * line. */
static void write_counts(FILE *out, const struct snapshot *snapshot)
{
    const struct figure calls = units_format(UNIT_COUNT, snapshot->calls);
    if (!(snapshot->contents & CONTENT_SAMPLES)) {
        fprintf(out, "Calls %s", calls.text);
        return;
    }
    if (snapshot->contents & CONTENT_MIXED)
        fprintf(out, "Traced calls %s, samples", calls.text);
    else
        fputs("Samples", out);
    fprintf(out, " %s (%s discarded)", units_format(UNIT_COUNT, snapshot->samples).text,
            units_format(UNIT_COUNT, snapshot->samples_discarded).text);
    if (contents_have_gc_row(snapshot->contents) && !(snapshot->contents & CONTENT_JIT))
        fprintf(out, ", garbage collector %s",
                units_format(UNIT_SHARE, units_share(snapshot->gc_ns, snapshot->total_ns)).text);
}

static void write_header(FILE *out, const struct report *report, const struct track_census *census,
                         size_t rows)
{
    const struct snapshot *snapshot = report->snapshot;
    fprintf(out, "luatop profile of %s\n", snapshot->command);
    fprintf(out, "Elapsed %s: %s in functions, %s of overhead subtracted\n",
            units_format(UNIT_TIME, snapshot->elapsed_ns).text,
            units_format(UNIT_TIME, snapshot->total_ns).text,
            units_format(UNIT_TIME, snapshot->overhead_ns).text);
    if (census->states > 1)
        write_census(out, census);
    if (snapshot->contents & CONTENT_WAITING)
        write_waiting(out, snapshot);
    else if (report->clock == PROFILE_CLOCK_CPU)
        fputs("On the wall clock, since waits were not recorded\n", out);
    if (contents_have_gc_cycles(snapshot->contents))
        write_gc(out, snapshot);
    if (snapshot->contents & CONTENT_JIT)
        write_jit_split(out, snapshot);
    if (snapshot->contents & CONTENT_MEMORY)
        write_memory(out, snapshot);
    write_counts(out, snapshot);
    fprintf(out, ", functions %s, Lua heap %s", units_format(UNIT_COUNT, rows).text,
            units_format(UNIT_BYTES, snapshot->heap_bytes).text);
    const uint64_t resident_bytes = snapshot_resident_bytes(snapshot);
    if (resident_bytes)
        fprintf(out, ", resident %s", units_format(UNIT_BYTES, resident_bytes).text);
    fprintf(out, "; sorted by %s", report->sort->name);
}

bool text_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    const struct column *weight = column_weight(report->sort, snapshot->contents);
    struct listing listing = { .snapshot = snapshot,
                               .weight = weight,
                               .total_weight = column_total(weight, snapshot) };
    struct track_census census;
    if (!snapshot_count_tracks(snapshot, &census) ||
        !table_build(&listing.table, snapshot, report->sort, report->reversed))
        return false;
    struct grid grid = { .row_count = listing.table.count,
                         .cell = function_cell,
                         .context = &listing };
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (column_is_shown(&columns[i], snapshot->contents))
            grid_add_column(&grid, columns[i].title, columns[i].text != NULL, i);
        /* The share follows the last column of its kind. */
        if (i == (column_is_of_memory(weight) ? COLUMN_COUNT - 1 : COLUMN_SAMPLES))
            grid_add_column(&grid, " SHARE", false, SHARE_COLUMN);
    }
    write_header(out, report, &census, listing.table.count);
    write_rows(out, report, &grid);
    table_free(&listing.table);

    if ((contents_have_line_times(snapshot->contents) || (snapshot->contents & CONTENT_GROWTH)) &&
        (snapshot->contents & line_table_of_lines.needs) &&
        !write_line_table(out, report, &line_table_of_lines))
        return false;
    if (snapshot->abort_count > 0 && !write_aborts(out, report))
        return false;
    if ((snapshot->contents & CONTENT_OPCODES) &&
        !(write_line_table(out, report, &line_table_of_opcodes) &&
          write_line_table(out, report, &line_table_of_pairs)))
        return false;
    return text_slow_write(out, report);
}

static const char *change_cell(const void *context, size_t row, size_t column,
                               char buffer[SNAPSHOT_POSITION_SIZE])
{
    const struct comparison *comparison = context;
    return compare_cell(&compare_columns[column], &comparison->rows[row], buffer);
}

static void write_total(FILE *out, const char *title, enum unit unit, struct difference total)
{
    fprintf(out, "%s %s, was %s: %s", title, units_format(unit, total.now).text,
            units_format(unit, total.base).text, difference_format(total, unit).text);
    if (total.base)
        fprintf(out, " (%s)", difference_format_share(total).text);
    putc('\n', out);
}

void text_write_comparison(FILE *out, const struct report *report,
                           const struct comparison *comparison)
{
    const struct snapshot *base = report->base, *now = report->snapshot;
    struct grid grid = { .row_count = comparison->count,
                         .cell = change_cell,
                         .context = comparison };
    for (size_t i = 0; i < COMPARE_COLUMN_COUNT; i++) {
        const struct compare_column *column = &compare_columns[i];
        if (compare_column_is_shown(column, report->sort) &&
            (!column->column || compare_has(comparison, column->column)))
            grid_add_column(&grid, column->title,
                            column->aspect == COMPARE_TEXT || column->aspect == COMPARE_MARK, i);
    }

    size_t added = 0, gone = 0;
    for (size_t i = 0; i < comparison->count; i++) {
        added += !comparison->rows[i].base;
        gone += !comparison->rows[i].now;
    }
    fprintf(out, "luatop comparison of %s\nwith the base %s\n", now->command, base->command);
    if (compare_caveat(comparison))
        fprintf(out, "Note: %s\n", compare_caveat(comparison));
    const bool has_waits = compare_has(comparison, &columns[COLUMN_WAIT]);
    if (has_waits)
        fprintf(out, "On the %s\n", clock_titles[now->clock]);
    write_total(out, "Time in functions", UNIT_TIME,
                (struct difference){ base->total_ns, now->total_ns });
    if (has_waits)
        write_total(out, "Waiting", UNIT_TIME,
                    (struct difference){ snapshot_node_total(base, METRIC_WAIT),
                                         snapshot_node_total(now, METRIC_WAIT) });
    if (compare_has(comparison, &columns[COLUMN_COMPILED])) {
        const struct jit_split before = jit_split_find(base), after = jit_split_find(now);
        for (enum jit_part part = 0; part <= JIT_PART_COMPILER; part++)
            write_total(out, jit_part_titles[part], UNIT_TIME,
                        (struct difference){ before.ns[part], after.ns[part] });
    }
    if (compare_has_gc(comparison))
        write_total(out, "Garbage collector", UNIT_TIME,
                    (struct difference){ base->gc_ns, now->gc_ns });
    if (!((base->contents | now->contents) & CONTENT_SAMPLES))
        write_total(out, "Calls", UNIT_COUNT, (struct difference){ base->calls, now->calls });
    if (column_is_of_memory(report->sort) && compare_has(comparison, report->sort))
        write_total(out, metrics[report->sort->metric].callgrind_title, column_unit(report->sort),
                    (struct difference){ snapshot_node_total(base, report->sort->metric),
                                         snapshot_node_total(now, report->sort->metric) });
    fprintf(out, "Functions %s, of which %s new and %s gone; sorted by %s%s",
            units_format(UNIT_COUNT, comparison->count).text, units_format(UNIT_COUNT, added).text,
            units_format(UNIT_COUNT, gone).text, report->sort->text ? "" : "the change in ",
            report->sort->name);
    write_rows(out, report, &grid);
}
