/* tree.c - the call tree, foldable. It may be a million levels deep, so nothing recurses. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "ui/state.h"

enum {
    OPEN = 1 << 0,
    CLOSED = 1 << 1,      /* by the user */
    ABOVE_MATCH = 1 << 2, /* a descendant matches the filter */
    IN_MATCH = 1 << 3,    /* it or an ancestor does */
};

enum {
    FIELD_NAME,
    FIELD_POSITION,
    FIELD_CALLS,
    FIELD_OWN,
    FIELD_TOTAL,
    FIELD_SHARE,
    FIELD_COUNT
};

enum {
    NAME_ROOM = 22 /* cells that indentation leaves to the selected name */
};

static bool is_open(uint8_t flags)
{
    return (flags & (OPEN | ABOVE_MATCH)) && !(flags & CLOSED);
}

static void mark_matches(struct ui *ui, const struct display_node *display_tree)
{
    struct model *model = &ui->model;
    uint8_t *flags = ui->tree.flags;
    const uint32_t count = (uint32_t)model->shown->node_count;
    for (uint32_t node = 1; node < count; node++) {
        flags[node] &= OPEN | CLOSED;
        if (display_tree[node].present && model_matches(model, model->shown->nodes[node].function))
            flags[node] |= IN_MATCH;
    }
    for (uint32_t node = count - 1; node > TREE_ROOT; node--)
        if (flags[node] & (IN_MATCH | ABOVE_MATCH))
            flags[display_tree[node].parent] |= ABOVE_MATCH;
    for (uint32_t node = 1; node < count; node++)
        flags[node] |= flags[display_tree[node].parent] & IN_MATCH;
}

/* Until the user moves or folds, the hottest path is open, wherever it leads now. */
static bool update_flags(struct ui *ui, const struct display_node *display_tree)
{
    struct tree_state *state = &ui->tree;
    const struct model *model = &ui->model;
    const size_t count = model->shown->node_count;
    if (!array_reserve(state->flags, state->flag_capacity, count))
        return false;
    if (state->resets != model->shown->resets || strcmp(state->filter, model->filter) != 0)
        state->touched = false;
    state->resets = model->shown->resets;
    memcpy(state->filter, model->filter, sizeof state->filter);

    const size_t kept = state->touched ? state->flag_count : 0;
    memset(state->flags + kept, 0, count - kept);
    state->flag_count = count;
    if (*model->filter)
        mark_matches(ui, display_tree);
    else if (!state->touched)
        for (uint32_t node = display_tree->first_child; node != TREE_NONE;
             node = display_tree[node].first_child)
            state->flags[node] = OPEN;
    return true;
}

static bool is_shown(const struct tree_state *state, uint32_t node)
{
    return !*state->filter || (state->flags[node] & (IN_MATCH | ABOVE_MATCH));
}

static void forget_rows(struct tree_state *state, const struct display_node *display_tree)
{
    state->count = 0;
    state->unlisted = display_tree[TREE_ROOT].first_child;
}

/* Rows are listed only as far as they are needed. Returns whether there are that many. */
static bool list_rows(struct tree_state *state, const struct display_node *display_tree,
                      size_t wanted)
{
    while (state->count < wanted && state->unlisted != TREE_NONE) {
        const uint32_t node = state->unlisted;
        if (is_shown(state, node))
            state->rows[state->count++] = node;
        state->unlisted = display_tree_next(display_tree, node,
                                            is_shown(state, node) && is_open(state->flags[node]));
    }
    return state->count >= wanted;
}

static void reveal(struct tree_state *state, const struct display_node *display_tree, uint32_t node)
{
    for (node = display_tree[node].parent; node != TREE_ROOT; node = display_tree[node].parent) {
        if (!is_open(state->flags[node]))
            forget_rows(state, display_tree);
        state->flags[node] = (state->flags[node] | OPEN) & ~CLOSED;
    }
}

/* The first row for a node that has none. */
static size_t find_row(struct tree_state *state, const struct display_node *display_tree,
                       uint32_t node)
{
    for (size_t row = 0; is_shown(state, node) && list_rows(state, display_tree, row + 1); row++)
        if (state->rows[row] == node)
            return row;
    return 0;
}

/* Finds the cursor, and lists the rows to a page below it; NULL, with none, when memory runs out.
 */
static const struct display_node *prepare(struct ui *ui, size_t page)
{
    struct tree_state *state = &ui->tree;
    struct model *model = &ui->model;
    const struct display_node *display_tree = model_display_tree(model);
    if (state->version != model->version) {
        if (!display_tree || !update_flags(ui, display_tree) ||
            !array_reserve(state->rows, state->capacity, model->shown->node_count)) {
            model->starved = true;
            state->count = 0;
            return NULL;
        }
        state->version = model->version;
        forget_rows(state, display_tree);
    }
    const uint32_t selected = model_selected_node(model);
    reveal(state, display_tree, selected);
    state->cursor = find_row(state, display_tree, selected);
    list_rows(state, display_tree, state->cursor + 1 + page);
    return display_tree;
}

/* Levels up to `hidden` get no indentation. A row that lacks some of its own tells its depth. */
static void draw_name(struct ui *ui, struct pen cell, const struct display_node *display_node,
                      uint32_t node, uint32_t hidden)
{
    const uint32_t levels = display_node->depth - 1 - MIN(display_node->depth - 1, hidden);
    if (hidden || levels > (uint32_t)MAX(0, pen_room(&cell) - NAME_ROOM / 2 + 1) / 2)
        pen_format(&cell, STYLE_FAINT, "%" PRIu32 " ", display_node->depth);
    for (uint32_t level = 0; level < levels && pen_room(&cell) > NAME_ROOM / 2; level++)
        pen_text(&cell, STYLE_FAINT, "  ");
    const char *mark = is_open(ui->tree.flags[node]) ? "▾ " : "▸ ";
    pen_text(&cell, STYLE_ACCENT, display_node->first_child == TREE_NONE ? "  " : mark);
    ui_draw_name(ui, &cell, ui->model.shown->nodes[node].function);
    if (display_node->recursive && pen_room(&cell) > 1)
        pen_text(&cell, STYLE_FAINT, " (recursive)");
}

static void fit_fields(const struct ui *ui, struct field fields[FIELD_COUNT], int width)
{
    const struct column *weight = ui->model.weight;
    fields[FIELD_NAME] = ui_field(ui, COLUMN_NAME);
    fields[FIELD_POSITION] = ui_field(ui, COLUMN_POSITION);
    fields[FIELD_CALLS] = ui_field(ui, COLUMN_CALLS);
    fields[FIELD_OWN] = (struct field){ .title = weight->title };
    fields[FIELD_TOTAL] = ui_field(ui, COLUMN_INCL);
    fields[FIELD_SHARE] = (struct field){ .title = "SHARE" };
    const struct claim claims[] = {
        { FIELD_NAME, 24 },
        { FIELD_TOTAL, sheet_width(weight->unit) },
        { FIELD_SHARE, SHEET_SHARE_WIDTH },
        { FIELD_CALLS, SHEET_COUNT_WIDTH },
        { FIELD_OWN, sheet_width(weight->unit) },
        { FIELD_NAME, 32 },
        { FIELD_POSITION, MIN(ui->wants.file_and_line, 14) },
        { FIELD_POSITION, MIN(ui->wants.file_and_line, 32) },
        { FIELD_NAME, 44 },
        { FIELD_CALLS, ui->wants.calls },
        { FIELD_SHARE, 20 },
        { FIELD_NAME, 64 },
        { FIELD_POSITION, ui->wants.position },
        { FIELD_NAME, SHEET_ALL },
    };
    sheet_fit(fields, FIELD_COUNT, claims, ARRAY_LENGTH(claims), width);
}

static void draw(struct ui *ui, struct area area)
{
    struct tree_state *state = &ui->tree;
    const size_t last_cursor = state->cursor;
    const struct display_node *display_tree = prepare(ui, (size_t)area.height);
    const struct pen titles = area_next_line(&area);
    /* A selection that comes from elsewhere is shown with what lies on either side of it. */
    if (state->cursor != last_cursor && state->cursor >= state->window.first + (size_t)area.height)
        state->window.first = state->cursor - (size_t)area.height / 2;
    const size_t end = window_follow(&state->window, area, state->cursor, state->count);
    for (size_t row = state->window.first; row < end; row++)
        sheet_measure(&ui->wants, model_node_function(&ui->model, state->rows[row]));
    struct field fields[FIELD_COUNT];
    fit_fields(ui, fields, area.canvas->width);
    sheet_titles(titles, fields, FIELD_COUNT);
    if (!display_tree || state->count == 0) {
        ui_draw_empty(ui, area);
        return;
    }

    const uint32_t levels = (uint32_t)MAX(1, (fields[FIELD_NAME].width - NAME_ROOM) / 2 + 2);
    const uint32_t depth = display_tree[state->rows[state->cursor]].depth - 1;
    const uint32_t hidden = depth > levels ? depth - levels / 2 : 0;
    const enum unit unit = ui->model.weight->unit;
    for (size_t row = state->window.first; row < end; row++) {
        const struct pen line = window_pen(&state->window, row);
        const uint32_t node = state->rows[row];
        const struct display_node *display_node = &display_tree[node];
        draw_name(ui, sheet_cell(line, &fields[FIELD_NAME]), display_node, node, hidden);
        sheet_position(sheet_cell(line, &fields[FIELD_POSITION]),
                       model_node_function(&ui->model, node));
        sheet_figure(sheet_cell(line, &fields[FIELD_CALLS]), UNIT_COUNT, display_node->calls);
        sheet_figure(sheet_cell(line, &fields[FIELD_OWN]), unit, display_node->own);
        sheet_figure(sheet_cell(line, &fields[FIELD_TOTAL]), unit, display_node->total);
        sheet_share(sheet_cell(line, &fields[FIELD_SHARE]), display_node->total,
                    display_tree[TREE_ROOT].total);
    }
    sheet_select(window_pen(&state->window, state->cursor));
}

static void choose(struct ui *ui, size_t row)
{
    ui->tree.cursor = row;
    ui->tree.touched = true;
    model_choose_node(&ui->model, ui->tree.rows[row]);
}

static void enter(struct ui *ui)
{
    struct tree_state *state = &ui->tree;
    if (state->count == 0)
        return;
    choose(ui, state->cursor);
    const uint32_t node = state->rows[state->cursor];
    uint8_t *flags = &state->flags[node];
    *flags = (*flags & ~(OPEN | CLOSED)) | (is_open(*flags) ? CLOSED : OPEN);
    state->count = state->cursor + 1;
    state->unlisted = display_tree_next(model_display_tree(&ui->model), node, is_open(*flags));
}

static void move(struct ui *ui, enum motion motion)
{
    struct tree_state *state = &ui->tree;
    if (state->count == 0)
        return;
    const uint32_t node = state->rows[state->cursor];
    const struct display_node *display_tree = model_display_tree(&ui->model),
                              *display_node = &display_tree[node];
    const bool can_fold = display_node->first_child != TREE_NONE;
    if (can_fold && motion == (is_open(state->flags[node]) ? MOVE_LEFT : MOVE_RIGHT)) {
        enter(ui);
        return;
    }
    if (can_fold && motion == MOVE_RIGHT)
        motion = MOVE_DOWN;
    list_rows(state, display_tree, motion == MOVE_END ? SIZE_MAX : state->cursor + 2);
    choose(ui, window_step(&state->window, state->cursor, state->count, motion));
    if (motion == MOVE_LEFT)
        model_choose_node(&ui->model, display_node->parent);
}

static void click(struct ui *ui, int x, int y)
{
    (void)x;
    const size_t row = window_row_at(&ui->tree.window, y, ui->tree.count);
    if (row == ui->tree.cursor)
        enter(ui);
    else if (row < ui->tree.count)
        choose(ui, row);
}

static void free_state(struct ui *ui)
{
    free(ui->tree.flags);
    free(ui->tree.rows);
}

const struct view view_tree = {
    .title = "Tree",
    .enter_label = "Fold",
    .draw = draw,
    .move = move,
    .enter = enter,
    .sort = ui_sort_weight,
    .click = click,
    .free = free_state,
};
