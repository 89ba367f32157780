#include "holders/build.h"

#include <stdlib.h>

#include "holders/grouping.h"

/* About how much of the time has passed after each part. */
enum {
    PERCENT_AFTER_DOMINATORS = 35,
    PERCENT_AFTER_ROUTES = 75,
    PERCENT_AFTER_ROWS = 90,
    PERCENT_DONE = 100,
};

/* False if it is cancelled. */
static bool report(struct holders_progress *progress, unsigned percent)
{
    if (progress)
        progress->percent = percent;
    return !progress || !progress->is_cancelled;
}

/* Neighbouring objects often have one row and one origin, so their bytes wait in `pending`. */
static bool add_share(struct tree_draft *draft, struct holder_share *pending,
                      struct holder_share share)
{
    if (share.row == pending->row && share.origin == pending->origin) {
        pending->bytes += share.bytes;
        return true;
    }
    const bool is_added = draft_add_share(draft, *pending);
    *pending = share;
    return is_added;
}

static bool add_figures(struct tree_draft *draft, const struct graph *graph, const uint32_t *rows)
{
    struct holder_share pending = { 0 };
    size_t next_part = 0;
    for (uint32_t number = 1; number < graph->object_count; number++) {
        const struct graph_object *object = &graph->objects[number];
        const uint32_t row = rows[number];
        struct holder_share rest = { graph->origins[object->origin], object->bytes, row };
        for (; next_part < graph->part_count && graph->parts[next_part].object == number;
             next_part++) {
            const struct graph_part *part = &graph->parts[next_part];
            const struct holder_share share = { graph->origins[part->origin], part->bytes, row };
            rest.bytes -= part->bytes;
            if (row != HOLDERS_NO_ROW && !draft_add_share(draft, share))
                return false;
        }
        if (row == HOLDERS_NO_ROW)
            continue;
        draft->tree.rows[row].bytes += object->bytes;
        draft->tree.rows[row].objects++;
        if (!add_share(draft, &pending, rest))
            return false;
    }
    return draft_add_share(draft, pending);
}

/* Gives the row of each object, as grouping_make_rows does. */
static uint32_t *make_rows(struct tree_draft *draft, const struct graph *graph,
                           struct holders_progress *progress)
{
    struct retention retention;
    struct routes routes = { 0 };
    uint32_t *rows = NULL;
    if (retention_find(&retention, graph) && report(progress, PERCENT_AFTER_DOMINATORS)) {
        retention_fold_fields(&retention);
        if (routes_find(&routes, &retention) && report(progress, PERCENT_AFTER_ROUTES))
            rows = grouping_make_rows(draft, &retention, &routes);
    }
    routes_free(&routes);
    retention_free(&retention);
    return rows;
}

bool holders_build(struct holders *holders, struct graph *graph, struct holders_progress *progress)
{
    struct tree_draft draft = { 0 };
    *holders = (struct holders){ 0 };
    uint32_t *rows =
        graph->is_complete && report(progress, 0) ? make_rows(&draft, graph, progress) : NULL;
    const bool is_done = rows && report(progress, PERCENT_AFTER_ROWS) &&
                         add_figures(&draft, graph, rows) && draft_finish(&draft, holders);
    free(rows);
    draft_free(&draft);
    graph_free(graph);
    report(progress, PERCENT_DONE);
    return is_done;
}
