#include "ui/holder_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/sort.h"
#include "holders/compare.h"
#include "profile/snapshot_walks.h"

enum {
    LEAST_OPEN_PART = 20, /* a row opens by itself if it has at least 1/N of the whole */
    MOST_ORIGINS = 64,    /* that are searched for one that fits the focus */
};

static void free_tree(struct holder_list *list)
{
    holders_free(&list->holders);
    free(list->growth);
    free(list->focused_bytes);
    free(list->items);
    free(list->rows);
}

void holder_list_free(struct holder_list *list)
{
    free_tree(list);
    *list = (struct holder_list){ .order = list->order, .focus = list->focus };
}

static bool find_growth(struct holder_list *list, const struct snapshot *snapshot)
{
    bool has_earlier = false;
    for (size_t i = 0; i < snapshot->walk_count; i++)
        has_earlier |= snapshot->walks[i].earlier != NULL;
    if (!has_earlier)
        return true;
    struct holders earlier;
    list->growth = calloc(list->holders.row_count, sizeof *list->growth);
    const bool is_found = snapshot_sum_holders(snapshot, true, &earlier) && list->growth &&
                          holders_growth(&list->holders, &earlier, list->growth);
    holders_free(&earlier);
    return is_found;
}

/* `rows` is not yet in use, so it takes the matches meanwhile. */
static bool keep_folds(struct holder_list *list, const struct holder_list *old)
{
    if (!old->is_touched || !old->items)
        return true;
    if (!holders_match(&list->holders, &old->holders, list->rows))
        return false;
    for (uint32_t row = 0; row < list->holders.row_count; row++) {
        const uint32_t match = list->rows[row];
        list->items[row].is_open = match != HOLDERS_NO_ROW && old->items[match].is_open;
        list->selected = match == old->selected ? row : list->selected;
    }
    list->is_touched = true;
    return true;
}

static bool add_up(struct holder_list *list, const struct snapshot *snapshot)
{
    if (snapshot->walk_count == 0)
        return true;
    if (!snapshot_sum_holders(snapshot, false, &list->holders))
        return false;
    const size_t count = list->holders.row_count;
    list->focused_bytes = calloc(count, sizeof *list->focused_bytes);
    list->items = calloc(count, sizeof *list->items);
    list->rows = calloc(count, sizeof *list->rows);
    return list->focused_bytes && list->items && list->rows && find_growth(list, snapshot);
}

static int64_t weight_of(const struct holder_list *list, uint32_t row)
{
    const struct holder *holder = &list->holders.rows[row];
    if (list->order == HOLDER_ORDER_GROWTH && list->growth)
        return list->growth[row];
    if (list->order == HOLDER_ORDER_OBJECTS)
        return (int64_t)holder->objects;
    return (int64_t)(holder_list_has_focus(list) ? list->focused_bytes[row] : holder->bytes);
}

/* A row is shown if its path has the filter in it, or a path beneath it has. */
static void find_shown(const struct holder_list *list, const struct model *model, bool *is_shown)
{
    const struct holder *rows = list->holders.rows;
    char path[HOLDERS_PATH_SIZE] = "";
    for (uint32_t row = (uint32_t)list->holders.row_count - 1; row > 0; row--) {
        if (holder_list_has_focus(list) && list->focused_bytes[row] == 0)
            continue;
        if (*model->filter && !is_shown[row])
            holders_path(&list->holders, row, path);
        is_shown[row] = is_shown[row] || model_filter_is_in(model, path);
        is_shown[rows[row].parent] |= is_shown[row];
    }
}

/* The lightest rows are linked first, so that each list of children begins with the heaviest. */
static void link_rows(struct holder_list *list, const bool *is_shown, struct keyed *order)
{
    size_t count = 0;
    for (uint32_t row = (uint32_t)list->holders.row_count - 1; row > 0; row--)
        if (is_shown[row])
            order[count++] =
                (struct keyed){ (uint64_t)weight_of(list, row) ^ UINT64_C(1) << 63, row };
    sort_keyed(order, count, order + count);
    for (uint32_t row = 0; row < list->holders.row_count; row++) {
        const uint8_t depth = row ? list->items[list->holders.rows[row].parent].depth + 1 : 0;
        list->items[row] =
            (struct listed_holder){ .depth = depth, .is_open = list->items[row].is_open };
    }
    for (size_t i = 0; i < count; i++) {
        struct listed_holder *parent = &list->items[list->holders.rows[order[i].index].parent];
        list->items[order[i].index].next_sibling = parent->first_child;
        parent->first_child = order[i].index;
    }
}

/*
 * A large row opens if most of it is in one child that has a name, since that is the better answer.
 * So does a row that is shown only because the filter matches beneath it.
 */
static void open_by_weight(struct holder_list *list, const struct model *model)
{
    char path[HOLDERS_PATH_SIZE] = "";
    const int64_t least = weight_of(list, list->items[0].first_child) / LEAST_OPEN_PART;
    for (uint32_t row = 1; row < list->holders.row_count; row++) {
        const uint32_t child = list->items[row].first_child;
        const int64_t weight = weight_of(list, row);
        if (child && *model->filter)
            holders_path(&list->holders, row, path);
        list->items[row].is_open =
            child &&
            (!model_filter_is_in(model, path) ||
             (weight > least && weight_of(list, child) > weight / 2 &&
              (holder_list_has_focus(list) || list->holders.rows[child].kind != HOLDER_ELEMENTS)));
    }
    list->selected = list->items[0].first_child;
}

static void list_rows(struct holder_list *list)
{
    const struct listed_holder *items = list->items;
    list->count = 0;
    for (uint32_t row = items[0].first_child; row;) {
        list->rows[list->count++] = row;
        if (items[row].is_open && items[row].first_child) {
            row = items[row].first_child;
            continue;
        }
        while (row && !items[row].next_sibling)
            row = list->holders.rows[row].parent;
        row = items[row].next_sibling;
    }
}

static bool arrange(struct holder_list *list, const struct model *model)
{
    bool *is_shown = calloc(list->holders.row_count, sizeof *is_shown);
    struct keyed *order = sort_allocate(list->holders.row_count);
    list->is_arranged = is_shown && order;
    if (list->is_arranged) {
        if (holder_list_has_focus(list))
            holders_bytes_from(&list->holders, origin_pack(list->focus), origin_mask(list->focus),
                               list->focused_bytes);
        find_shown(list, model, is_shown);
        link_rows(list, is_shown, order);
        if (!list->is_touched)
            open_by_weight(list, model);
        list_rows(list);
    }
    free(is_shown);
    free(order);
    return list->is_arranged;
}

void holder_list_update(struct holder_list *list, struct model *model)
{
    const struct snapshot *snapshot = model->shown;
    uint64_t trees = 0;
    for (size_t i = 0; i < snapshot->walk_count; i++)
        trees = hash_word(trees, snapshot->walks[i].latest->serial);
    bool has_memory = true;
    if (trees != list->trees) {
        struct holder_list old = *list;
        *list = (struct holder_list){ .order = old.order, .focus = old.focus, .trees = trees };
        memcpy(list->filter, old.filter, sizeof list->filter);
        has_memory = add_up(list, snapshot) && (!list->items || keep_folds(list, &old));
        free_tree(&old);
    }
    if (strcmp(list->filter, model->filter) != 0) {
        memcpy(list->filter, model->filter, sizeof list->filter);
        list->is_touched = list->is_arranged = false;
    }
    if (!has_memory || (list->items && !list->is_arranged && !arrange(list, model))) {
        holder_list_free(list);
        model->out_of_memory = true;
    }
}

void holder_list_toggle_fold(struct holder_list *list, uint32_t row)
{
    list->items[row].is_open = !list->items[row].is_open;
    list->is_touched = true;
    list_rows(list);
}

struct block_origin holder_list_origin(struct holder_list *list, uint32_t row)
{
    struct listed_holder *item = &list->items[row];
    if (item->has_origin)
        return item->origin;
    const uint64_t focus = origin_pack(list->focus), focus_mask = origin_mask(list->focus);
    const uint64_t mask = origin_mask((struct block_origin){ .lua_function = 1, .line = 1 });
    struct holder_share origins[MOST_ORIGINS];
    const size_t count = holders_origins(&list->holders, row, mask | focus_mask, origins,
                                         focus_mask ? MOST_ORIGINS : 1);
    size_t best = 0;
    while (best < count && (origins[best].origin & focus_mask) != focus)
        best++;
    item->origin = best < count ? origin_unpack(origins[best].origin) : list->focus;
    item->has_origin = true;
    return item->origin;
}
