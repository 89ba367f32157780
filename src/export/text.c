/* text.c - a header and the function table, or a comparison, aligned for reading. */
#include "export/grid.h"
#include "export/writers.h"
#include "profile/compare.h"
#include "profile/table.h"

enum {
    SHARE_COLUMN = COLUMN_COUNT
};

static void write_notices(FILE *out, const char *prefix, const struct snapshot *snapshot)
{
    for (unsigned notice = 1; notice < NOTICE_END; notice <<= 1)
        if (snapshot->notices & notice)
            fprintf(out, "%s: %s\n", prefix, snapshot_notice_text(notice));
}

/* Ends the header's last line and writes the rows that the report has room for. */
static void write_rows(FILE *out, const struct report *report, struct grid *grid)
{
    if (grid->row_count > report->max_rows) {
        grid->row_count = report->max_rows;
        fprintf(out, ", first %s shown", units_format(UNIT_COUNT, grid->row_count).text);
    }
    putc('\n', out);
    write_notices(out, "Note", report->snapshot);
    if (report->base)
        write_notices(out, "Note on the base", report->base);
    putc('\n', out);
    grid_write(out, grid);
}

struct listing {
    const struct snapshot *snapshot;
    struct table table;
};

static const char *function_cell(const void *context, size_t row, size_t column,
                                 char buffer[SNAPSHOT_POSITION_SIZE])
{
    const struct listing *listing = context;
    const struct function *function = &listing->snapshot->functions[listing->table.rows[row]];
    if (column != SHARE_COLUMN)
        return column_cell(&columns[column], function, buffer);
    const uint64_t share = units_share(function->excl_ns, listing->snapshot->total_ns);
    snprintf(buffer, SNAPSHOT_POSITION_SIZE, "%6s", units_format(UNIT_SHARE, share).text);
    return buffer;
}

bool text_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct listing listing = { .snapshot = snapshot };
    if (!table_build(&listing.table, snapshot, report->sort, report->reversed))
        return false;
    struct grid grid = { .row_count = listing.table.count,
                         .cell = function_cell,
                         .context = &listing };
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        grid_add_column(&grid, columns[i].title, columns[i].text != NULL, i);
    grid_add_column(&grid, " SHARE", false, SHARE_COLUMN);

    fprintf(out, "luatop profile of %s\n", snapshot->command);
    fprintf(out, "Elapsed %s: %s in functions, %s of overhead subtracted\n",
            units_format(UNIT_TIME, snapshot->elapsed_ns).text,
            units_format(UNIT_TIME, snapshot->total_ns).text,
            units_format(UNIT_TIME, snapshot->overhead_ns).text);
    fprintf(out, "Calls %s, functions %s, Lua heap %s; sorted by %s",
            units_format(UNIT_COUNT, snapshot->calls).text,
            units_format(UNIT_COUNT, listing.table.count).text,
            units_format(UNIT_BYTES, snapshot->heap_bytes).text, report->sort->name);
    write_rows(out, report, &grid);
    table_free(&listing.table);
    return true;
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

bool text_write_comparison(FILE *out, const struct report *report)
{
    const struct snapshot *base = report->base, *now = report->snapshot;
    struct comparison comparison;
    if (!compare_build(&comparison, base, now) ||
        !compare_sort(&comparison, report->sort, report->reversed)) {
        compare_free(&comparison);
        return false;
    }
    struct grid grid = { .row_count = comparison.count,
                         .cell = change_cell,
                         .context = &comparison };
    for (size_t i = 0; i < COMPARE_COLUMN_COUNT; i++) {
        const struct compare_column *column = &compare_columns[i];
        if (compare_column_is_shown(column, report->sort))
            grid_add_column(&grid, column->title,
                            column->aspect == COMPARE_TEXT || column->aspect == COMPARE_MARK, i);
    }

    size_t added = 0, gone = 0;
    for (size_t i = 0; i < comparison.count; i++) {
        added += !comparison.rows[i].base;
        gone += !comparison.rows[i].now;
    }
    fprintf(out, "luatop comparison of %s\nwith the base %s\n", now->command, base->command);
    write_total(out, "Time in functions", UNIT_TIME,
                (struct difference){ base->total_ns, now->total_ns });
    write_total(out, "Calls", UNIT_COUNT, (struct difference){ base->calls, now->calls });
    fprintf(out, "Functions %s, of which %s new and %s gone; sorted by %s%s",
            units_format(UNIT_COUNT, comparison.count).text, units_format(UNIT_COUNT, added).text,
            units_format(UNIT_COUNT, gone).text, report->sort->value ? "the change in " : "",
            report->sort->name);
    write_rows(out, report, &grid);
    compare_free(&comparison);
    return true;
}
