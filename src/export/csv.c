/* csv.c - the function table as RFC 4180 CSV. */
#include <inttypes.h>
#include <string.h>

#include "export/writers.h"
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

static void write_row(FILE *out, const struct function *function)
{
    write_text(out, function->name);
    putc(',', out);
    write_text(out, function->source->file);
    putc(',', out);
    if (function->kind == FUNCTION_LUA)
        fprintf(out, "%" PRIu32, function->line);
    for (size_t i = 0; i < ARRAY_LENGTH(figures); i++) {
        const uint64_t value = columns[figures[i]].value(function);
        putc(',', out);
        if (value != COLUMN_ABSENT)
            fprintf(out, "%" PRIu64, value);
    }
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
