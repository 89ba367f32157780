#include "ui/views/source_rows.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/sort.h"

static int compare_aborts(const void *left, const void *right)
{
    const struct trace_abort *a = left, *b = right;
    if (a->line != b->line)
        return sort_compare(a->line, b->line);
    return a->count != b->count ? sort_compare(b->count, a->count) : strcmp(a->reason, b->reason);
}

bool source_rows_gather(struct source_rows *rows, const struct snapshot *snapshot,
                        const struct source *source, size_t first, size_t last)
{
    rows->abort_count = 0;
    for (size_t i = 0; i < snapshot->abort_count; i++) {
        const struct trace_abort *item = &snapshot->aborts[i];
        if (item->line < first || item->line > last || strcmp(item->file, source->file) != 0)
            continue;
        if (!array_reserve(rows->aborts, rows->capacity, rows->abort_count + 1)) {
            rows->abort_count = 0;
            return false;
        }
        rows->aborts[rows->abort_count++] = *item;
    }
    if (rows->abort_count > 0)
        qsort(rows->aborts, rows->abort_count, sizeof *rows->aborts, compare_aborts);
    return true;
}

void source_rows_free(struct source_rows *rows)
{
    free(rows->aborts);
}

/* How many aborts have a line, or with `by_row` a row, below the limit. Abort i has row line + i.
 */
static size_t count_before(const struct source_rows *rows, size_t limit, bool by_row)
{
    size_t low = 0;
    for (size_t high = rows->abort_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (rows->aborts[middle].line + (by_row ? middle : 0) < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t source_rows_find_line(const struct source_rows *rows, size_t line)
{
    return line ? line - 1 + count_before(rows, line, false) : SIZE_MAX;
}

struct source_row source_rows_get(const struct source_rows *rows, size_t row)
{
    const size_t before = count_before(rows, row, true);
    if (before < rows->abort_count && rows->aborts[before].line + before == row)
        return (struct source_row){ rows->aborts[before].line, &rows->aborts[before] };
    return (struct source_row){ row - before + 1, NULL };
}
