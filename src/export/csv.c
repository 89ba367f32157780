/* csv.c - the function table, or a comparison, as RFC 4180 CSV. */
#include <inttypes.h>
#include <string.h>

#include "export/writers.h"
#include "profile/compare.h"
#include "profile/table.h"
#include "util/array.h"

static const enum column_id figures[] = {
    COLUMN_CALLS, COLUMN_EXCL, COLUMN_INCL, COLUMN_AVG_EXCL, COLUMN_AVG_INCL, COLUMN_MAX,
};

/* An apostrophe keeps a spreadsheet from reading the text as a formula. */
static void write_text(FILE *out, const char *text)
{
    const bool quoted = strpbrk(text, ",\"") != NULL;
    if (quoted)
        putc('"', out);
    if (strspn(text, "=+-@") > 0)
        putc('\'', out);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', out);
        putc(*text, out);
    }
    if (quoted)
        putc('"', out);
}

/* Writes the comma before it too. An absent figure is an empty field. */
static void write_figure(FILE *out, uint64_t value)
{
    putc(',', out);
    if (value != COLUMN_ABSENT)
        fprintf(out, "%" PRIu64, value);
}

static void write_line(FILE *out, const struct function *function)
{
    write_figure(out, function && function->kind == FUNCTION_LUA ? function->line : COLUMN_ABSENT);
}

static void write_name_and_file(FILE *out, const struct function *function)
{
    write_text(out, function->name);
    putc(',', out);
    write_text(out, function->source->file);
}

static void write_row(FILE *out, const struct function *function)
{
    write_name_and_file(out, function);
    write_line(out, function);
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++)
        write_figure(out, columns[figures[i]].value(function));
    fputs("\r\n", out);
}

bool csv_write(FILE *out, const struct report *report)
{
    struct table table;
    if (!table_build(&table, report->snapshot, report->sort, report->reversed))
        return false;
    fputs("function,file,line", out);
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++)
        fprintf(out, ",%s", columns[figures[i]].csv_title);
    fputs("\r\n", out);
    for (size_t i = 0; i < table.count && i < report->max_rows; i++)
        write_row(out, &report->snapshot->functions[table.rows[i]]);
    table_free(&table);
    return true;
}

static void write_change(FILE *out, const struct change *change)
{
    write_name_and_file(out, change_function(change));
    write_line(out, change->now);
    write_line(out, change->base);
    fprintf(out, ",%s", change_mark(change));
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++) {
        const struct difference difference = change_difference(change, &columns[figures[i]]);
        const uint64_t size = difference_size(difference);
        write_figure(out, difference.now);
        write_figure(out, difference.base);
        putc(',', out);
        if (size != COLUMN_ABSENT)
            fprintf(out, "%s%" PRIu64, difference.now < difference.base ? "-" : "", size);
    }
    fputs("\r\n", out);
}

bool csv_write_comparison(FILE *out, const struct report *report)
{
    struct comparison comparison;
    if (!compare_build(&comparison, report->base, report->snapshot) ||
        !compare_sort(&comparison, report->sort, report->reversed)) {
        compare_free(&comparison);
        return false;
    }
    fputs("function,file,line,base_line,mark", out);
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++) {
        const char *title = columns[figures[i]].csv_title;
        fprintf(out, ",%s,base_%s,change_%s", title, title, title);
    }
    fputs("\r\n", out);
    for (size_t i = 0; i < comparison.count && i < report->max_rows; i++)
        write_change(out, &comparison.rows[i]);
    compare_free(&comparison);
    return true;
}
