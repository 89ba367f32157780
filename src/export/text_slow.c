#include "export/text_slow.h"

#include <string.h>
#include <sys/param.h>

#include "analysis/slow_cause.h"
#include "analysis/slow_list.h"
#include "export/grid.h"

enum {
    MOST_ROWS = 10,
    POSITION_COLUMN = SLOW_COLUMN_COUNT,
    NAME_COLUMN,
    CAUSE_COLUMN,
};

struct slow_listing {
    const struct snapshot *snapshot;
    const struct slow_call *calls[MOST_ROWS];
    struct slow_cause causes[MOST_ROWS];
};

static const char *cell(const void *context, size_t row, size_t column,
                        char buffer[SNAPSHOT_POSITION_SIZE])
{
    const struct slow_listing *listing = context;
    const struct slow_call *call = listing->calls[row];
    const struct function *function = &listing->snapshot->functions[call->function];
    if (column == POSITION_COLUMN)
        return function_position(function, buffer);
    if (column == NAME_COLUMN)
        return function->name;
    if (column == CAUSE_COLUMN)
        return slow_cause_name(listing->causes[row], listing->snapshot);
    const struct figure figure = slow_list_cell(call, (enum slow_column_id)column);
    return *figure.text ? memcpy(buffer, figure.text, sizeof figure.text) : "-";
}

static void write_listing(FILE *out, const struct slow_listing *listing, const struct table *list)
{
    const size_t count = list->count;
    struct grid grid = { .row_count = count, .cell = cell, .context = listing };
    grid_add_column(&grid, columns[COLUMN_POSITION].title, true, POSITION_COLUMN);
    grid_add_column(&grid, columns[COLUMN_NAME].title, true, NAME_COLUMN);
    for (size_t id = 0; id < SLOW_COLUMN_COUNT; id++)
        if (id < SLOW_COLUMN_FIRST_PART ||
            slow_list_part_matters(list, listing->snapshot, id - SLOW_COLUMN_FIRST_PART))
            grid_add_column(&grid, slow_columns[id].title, false, id);
    grid_add_column(&grid, "CAUSE", true, CAUSE_COLUMN);
    bool has_estimates = false;
    for (size_t row = 0; row < count; row++)
        has_estimates |= listing->calls[row]->is_estimate;
    fprintf(out, "\nSlowest calls, by the wall clock%s\n\n",
            has_estimates ? "; " ESTIMATE_MARK " marks an estimate from samples" : "");
    grid_write(out, &grid);
}

bool text_slow_write(FILE *out, const struct report *report)
{
    struct slow_listing listing = { .snapshot = report->snapshot };
    struct usual_index index = { 0 };
    struct table list;
    if (!slow_list_build(&list, report->snapshot, SLOW_LIST_ALL))
        return false;
    const size_t count = list.count = MIN(list.count, MIN(report->max_rows, MOST_ROWS));
    bool found = count == 0 || usual_index_build(&index, report->snapshot);
    for (size_t row = 0; found && row < count; row++) {
        listing.calls[row] = &report->snapshot->slow_calls[list.rows[row]];
        found = slow_cause_find(&listing.causes[row], &index, listing.calls[row]);
    }
    if (found && count > 0)
        write_listing(out, &listing, &list);
    usual_index_free(&index);
    table_free(&list);
    return found;
}
