#include "holders/compare.h"

#include <stdlib.h>

#include "holders/draft.h"

bool holders_match(const struct holders *holders, const struct holders *earlier, uint32_t *rows)
{
    struct map earlier_rows;
    bool has_memory = map_init(&earlier_rows);
    for (uint32_t row = 0; has_memory && row < earlier->row_count; row++)
        has_memory =
            map_put(&earlier_rows,
                    draft_key(earlier->rows[row].parent, holders_label(earlier, row)), row + 1);
    for (uint32_t row = 0; has_memory && row < holders->row_count; row++) {
        const uint32_t parent = row == 0 ? 0 : rows[holders->rows[row].parent];
        const uint32_t found =
            map_get(&earlier_rows, draft_key(parent, holders_label(holders, row)));
        rows[row] = found ? found - 1 : HOLDERS_NO_ROW;
    }
    map_free(&earlier_rows);
    return has_memory;
}

bool holders_growth(const struct holders *holders, const struct holders *earlier, int64_t *growth)
{
    uint32_t *rows = calloc(holders->row_count + 1, sizeof *rows);
    const bool is_done = rows && holders_match(holders, earlier, rows);
    for (size_t row = 0; is_done && row < holders->row_count; row++)
        growth[row] = (int64_t)(holders->rows[row].bytes -
                                (rows[row] == HOLDERS_NO_ROW ? 0 : earlier->rows[rows[row]].bytes));
    free(rows);
    return is_done;
}

static bool add_to_draft(struct tree_draft *draft, const struct holders *holders)
{
    uint32_t *rows = calloc(holders->row_count + 1, sizeof *rows);
    bool is_done = rows != NULL;
    for (uint32_t row = 0; is_done && row < holders->row_count; row++) {
        const struct holder *holder = &holders->rows[row];
        const uint32_t parent = rows[holder->parent];
        is_done = draft_row(draft, parent, holders_label(holders, row), holder->kind, &rows[row]);
        if (!is_done)
            break;
        draft->tree.rows[rows[row]].bytes += holder->bytes;
        draft->tree.rows[rows[row]].objects += holder->objects;
        if (row > 0) {
            draft->tree.rows[parent].bytes -= holder->bytes;
            draft->tree.rows[parent].objects -= holder->objects;
        }
    }
    for (size_t i = 0; is_done && i < holders->share_count; i++) {
        struct holder_share share = holders->shares[i];
        share.row = rows[share.row];
        is_done = draft_add_share(draft, share);
    }
    free(rows);
    return is_done;
}

static bool can_add(const struct holders *sum, const struct holders *holders)
{
    return sum->row_count == 0 || (sum->rows[0].bytes + holders->rows[0].bytes <= INT64_MAX &&
                                   sum->rows[0].objects + holders->rows[0].objects <= INT64_MAX);
}

bool holders_add(struct holders *sum, const struct holders *holders)
{
    if (holders->row_count == 0)
        return true;
    struct tree_draft draft = { 0 };
    struct holders added;
    const bool is_done = can_add(sum, holders) && add_to_draft(&draft, sum) &&
                         add_to_draft(&draft, holders) && draft_finish(&draft, &added);
    draft_free(&draft);
    if (is_done) {
        holders_free(sum);
        *sum = added;
    }
    return is_done;
}
