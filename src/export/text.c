/* text.c - a header and the function table, aligned for reading. */
#include "util/text.h"

#include "export/writers.h"
#include "profile/table.h"

/* A longer cell is printed whole and pushes only its own row out of line. */
enum {
    WIDEST_COLUMN = 72
};

static void write_header(FILE *out, const struct report *report, size_t shown, size_t rows)
{
    const struct snapshot *snapshot = report->snapshot;
    fprintf(out, "luatop profile of %s\n", snapshot->command);
    fprintf(out, "Elapsed %s: %s in functions, %s of overhead subtracted\n",
            units_format(UNIT_TIME, snapshot->elapsed_ns).text,
            units_format(UNIT_TIME, snapshot->total_ns).text,
            units_format(UNIT_TIME, snapshot->overhead_ns).text);
    fprintf(out, "Calls %s, functions %s, Lua heap %s; sorted by %s",
            units_format(UNIT_COUNT, snapshot->calls).text, units_format(UNIT_COUNT, rows).text,
            units_format(UNIT_BYTES, snapshot->heap_bytes).text, report->sort->name);
    if (shown < rows)
        fprintf(out, ", first %s shown", units_format(UNIT_COUNT, shown).text);
    putc('\n', out);
    for (unsigned notice = 1; notice < NOTICE_END; notice <<= 1)
        if (snapshot->notices & notice)
            fprintf(out, "Note: %s\n", snapshot_notice_text(notice));
    putc('\n', out);
}

/* With no function, the title. */
static const char *cell(const struct column *column, const struct function *function,
                        char buffer[SNAPSHOT_POSITION_SIZE])
{
    return function ? column_cell(column, function, buffer) : column->title;
}

static void widen(size_t widths[COLUMN_COUNT], const struct function *function)
{
    char buffer[SNAPSHOT_POSITION_SIZE];
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const size_t width = text_width(cell(&columns[i], function, buffer));
        if (width > widths[i] && width <= WIDEST_COLUMN)
            widths[i] = width;
    }
}

static void write_row(FILE *out, const size_t widths[COLUMN_COUNT], const struct function *function,
                      const char *share)
{
    char buffer[SNAPSHOT_POSITION_SIZE];
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const char *text = cell(&columns[i], function, buffer);
        const size_t width = text_width(text);
        const int padding = width < widths[i] ? (int)(widths[i] - width) : 0;
        if (columns[i].text)
            fprintf(out, "%s%*s  ", text, padding, "");
        else
            fprintf(out, "%*s%s  ", padding, "", text);
    }
    fprintf(out, "%6s\n", share);
}

bool text_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct table table;
    if (!table_build(&table, snapshot, report->sort, report->reversed))
        return false;
    const size_t shown = table.count < report->max_rows ? table.count : report->max_rows;
    write_header(out, report, shown, table.count);

    size_t widths[COLUMN_COUNT] = { 0 };
    widen(widths, NULL);
    for (size_t i = 0; i < shown; i++)
        widen(widths, &snapshot->functions[table.rows[i]]);

    write_row(out, widths, NULL, "SHARE");
    for (size_t i = 0; i < shown; i++) {
        const struct function *function = &snapshot->functions[table.rows[i]];
        const uint64_t share = units_share(function->excl_ns, snapshot->total_ns);
        write_row(out, widths, function, units_format(UNIT_SHARE, share).text);
    }
    table_free(&table);
    return true;
}
