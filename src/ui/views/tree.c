/* tree.c - the call tree, foldable. It may be a million levels deep, so nothing recurses. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "ui/function_list.h"
#include "ui/view.h"

enum {
    OPEN = 1 << 0,
    CLOSED = 1 << 1,      /* by the user */
    ABOVE_MATCH = 1 << 2, /* a descendant matches the filter */
    IN_MATCH = 1 << 3,    /* the node or an ancestor matches */
};

enum {
    NAME_ROOM = 22 /* cells that indentation leaves to the selected name */
};

struct tree_state {
    uint8_t *flags; /* by node */
    size_t flag_count, flag_capacity;
    uint32_t *rows; /* the nodes that are listed so far */
    size_t count, capacity;
    uint32_t unlisted; /* the node after the last row; TREE_NONE once all are listed */
    bool touched;      /* the user has moved or folded */
    unsigned version;  /* of the model that the flags are for, as are the next two */
    unsigned numbering;
    char filter[FILTER_SIZE];
};

static bool is_open(uint8_t flags)
{
    return (flags & (OPEN | ABOVE_MATCH)) && !(flags & CLOSED);
}

static void mark_matches(struct model *model, uint8_t *flags, const struct tree_node *tree)
{
    const uint32_t count = model_paths(model).count;
    for (uint32_t node = 1; node < count; node++) {
        flags[node] &= OPEN | CLOSED;
        if (tree[node].present && model_matches(model, tree[node].function))
            flags[node] |= IN_MATCH;
    }
    for (uint32_t node = count - 1; node > TREE_ROOT; node--)
        if (flags[node] & (IN_MATCH | ABOVE_MATCH))
            flags[tree[node].parent] |= ABOVE_MATCH;
    for (uint32_t node = 1; node < count; node++)
        flags[node] |= flags[tree[node].parent] & IN_MATCH;
}

/* Until the user moves or folds, the hottest path is open, wherever it leads now. */
static bool update_flags(struct tree_state *state, struct model *model,
                         const struct tree_node *tree)
{
    const size_t count = model_paths(model).count;
    if (!array_reserve(state->flags, state->flag_capacity, count))
        return false;
    if (state->numbering != model->numbering || strcmp(state->filter, model->filter) != 0)
        state->touched = false;
    state->numbering = model->numbering;
    memcpy(state->filter, model->filter, sizeof state->filter);

    const size_t kept = state->touched ? state->flag_count : 0;
    memset(state->flags + kept, 0, count - kept);
    state->flag_count = count;
    if (*model->filter)
        mark_matches(model, state->flags, tree);
    else if (!state->touched)
        for (uint32_t node = tree->first_child; node != TREE_NONE; node = tree[node].first_child)
            state->flags[node] = OPEN;
    return true;
}

static bool is_shown(const struct tree_state *state, uint32_t node)
{
    return !*state->filter || (state->flags[node] & (IN_MATCH | ABOVE_MATCH));
}

static void forget_rows(struct tree_state *state, const struct tree_node *tree)
{
    state->count = 0;
    state->unlisted = tree[TREE_ROOT].first_child;
}

/* Rows are listed only as far as they are needed. Returns whether there are that many. */
static bool list_rows(struct tree_state *state, const struct tree_node *tree, size_t wanted)
{
    while (state->count < wanted && state->unlisted != TREE_NONE) {
        const uint32_t node = state->unlisted;
        if (is_shown(state, node))
            state->rows[state->count++] = node;
        state->unlisted =
            tree_next(tree, node, is_shown(state, node) && is_open(state->flags[node]));
    }
    return state->count >= wanted;
}

static void reveal(struct tree_state *state, const struct tree_node *tree, uint32_t node)
{
    for (node = tree[node].parent; node != TREE_ROOT; node = tree[node].parent) {
        if (!is_open(state->flags[node]))
            forget_rows(state, tree);
        state->flags[node] = (state->flags[node] | OPEN) & ~CLOSED;
    }
}

/* The row of a node; 0 if it has none. */
static size_t find_row(struct tree_state *state, const struct tree_node *tree, uint32_t node)
{
    for (size_t row = 0; is_shown(state, node) && list_rows(state, tree, row + 1); row++)
        if (state->rows[row] == node)
            return row;
    return 0;
}

/* Finds the cursor, and lists the rows to a page below it. NULL when memory runs out. */
static const struct tree_node *prepare(struct ui *ui, size_t page)
{
    struct tree_state *state = ui->view_state;
    struct model *model = &ui->model;
    const struct tree_node *tree = model_tree(model);
    if (state->numbering != model->numbering)
        ui->viewport->first = 0;
    if (state->version != model->version) {
        if (!tree || !update_flags(state, model, tree) ||
            !array_reserve(state->rows, state->capacity, model_paths(model).count)) {
            model->out_of_memory = true;
            state->count = 0;
            return NULL;
        }
        state->version = model->version;
        forget_rows(state, tree);
    }
    const uint32_t selected = model_selected_node(model);
    reveal(state, tree, selected);
    ui->viewport->cursor = find_row(state, tree, selected);
    list_rows(state, tree, ui->viewport->cursor + 1 + page);
    return tree;
}

/* The top `hidden` levels are not indented. A row not fully indented shows its depth. */
static void draw_name(struct ui *ui, struct pen cell, const struct tree_node *shown, uint32_t node,
                      uint32_t hidden)
{
    const struct tree_state *state = ui->view_state;
    const uint32_t levels = shown->depth - 1 - MIN(shown->depth - 1, hidden);
    if (hidden || levels > (uint32_t)MAX(0, pen_room(&cell) - NAME_ROOM / 2 + 1) / 2)
        pen_format(&cell, STYLE_FAINT, "%" PRIu32 " ", shown->depth);
    for (uint32_t level = 0; level < levels && pen_room(&cell) > NAME_ROOM / 2; level++)
        pen_text(&cell, STYLE_FAINT, "  ");
    const char *mark = is_open(state->flags[node]) ? "▾ " : "▸ ";
    pen_text(&cell, STYLE_ACCENT, shown->first_child == TREE_NONE ? "  " : mark);
    function_list_draw_name(ui, &cell, shown->function);
    if (shown->recursive && pen_room(&cell) > 1)
        pen_text(&cell, STYLE_FAINT, " (recursive)");
    if (ui->model.call && open_call_is_suspended_at(ui->model.call, node) && pen_room(&cell) > 1)
        pen_text(&cell, STYLE_FAINT, " (suspended)");
}

static struct layout fit_fields(const struct ui *ui)
{
    struct layout layout = function_list_call_layout(ui);
    layout.fields[CALL_INCL].unit = column_unit(model_paths(&ui->model).weight);
    layout_claim(&layout, CALL_NAME, 24);
    layout_claim_figure(&layout, CALL_INCL);
    /* A slow call's paths have no counts. */
    layout.fields[CALL_COUNT].is_absent |= ui->model.call != NULL;
    if (ui->model.call && usual_call_is_known(&ui->model.call->compared)) {
        layout_claim_figure(&layout, CALL_USUAL);
        layout_claim(&layout, CALL_GROWTH, TIME_WIDTH + 1);
    }
    layout_claim(&layout, CALL_SHARE, SHARE_WIDTH);
    layout_claim_figure(&layout, CALL_COUNT);
    layout_claim_figure(&layout, CALL_EXCL);
    layout_claim(&layout, CALL_NAME, 32);
    layout_claim(&layout, CALL_POSITION, MIN(ui->widest.file_and_line, 14));
    layout_claim(&layout, CALL_POSITION, MIN(ui->widest.file_and_line, 32));
    layout_claim(&layout, CALL_NAME, 44);
    layout_claim(&layout, CALL_COUNT, ui->widest.calls);
    layout_claim(&layout, CALL_SHARE, 20);
    layout_claim(&layout, CALL_NAME, 64);
    layout_claim(&layout, CALL_POSITION, ui->widest.position);
    layout_claim(&layout, CALL_NAME, PEN_REST);
    return layout;
}

static void draw_usual(const struct open_call *call, const struct layout *layout, struct pen line,
                       uint32_t node)
{
    const struct difference times = { call->usual_tree[node].total, call->tree[node].total };
    struct pen cell = layout_cell(layout, line, CALL_GROWTH);
    layout_draw_figure(layout, line, CALL_USUAL, times.base);
    pen_right(&cell, node == call->cause_node ? STYLE_WARNING : STYLE_PLAIN,
              difference_format(times, UNIT_TIME).text);
}

static void draw(struct ui *ui, struct area area)
{
    const struct tree_state *state = ui->view_state;
    struct viewport *viewport = ui->viewport;
    const size_t last_cursor = viewport->cursor;
    const struct tree_node *tree = prepare(ui, (size_t)area.height);
    const struct pen titles = area_next_line(&area);
    /* A selection that another view made below this page is centred. */
    if (viewport->cursor != last_cursor &&
        viewport->cursor >= viewport->first + (size_t)area.height)
        viewport->first = viewport->cursor - (size_t)area.height / 2;
    viewport_follow(viewport, area, state->count);
    for (size_t row = viewport->first; row < viewport->end; row++)
        function_list_measure(ui, model_node_function(&ui->model, state->rows[row]));
    struct layout layout = fit_fields(ui);
    layout_finish(&layout, titles);
    if (!tree || state->count == 0) {
        function_list_draw_empty(ui, area);
        return;
    }

    const uint32_t levels = (uint32_t)MAX(1, (layout.fields[CALL_NAME].width - NAME_ROOM) / 2 + 2);
    const uint32_t depth = tree[state->rows[viewport->cursor]].depth - 1;
    const uint32_t hidden = depth > levels ? depth - levels / 2 : 0;
    for (size_t row = viewport->first; row < viewport->end; row++) {
        const struct pen line = viewport_pen(viewport, row);
        const uint32_t node = state->rows[row];
        const struct tree_node *shown = &tree[node];
        const struct function *function = model_node_function(&ui->model, node);
        draw_name(ui, layout_cell(&layout, line, CALL_NAME), shown, node, hidden);
        widget_position(layout_cell(&layout, line, CALL_POSITION), function);
        layout_draw_figure(&layout, line, CALL_COUNT, column_calls(function, shown->calls));
        layout_draw_figure(&layout, line, CALL_EXCL, shown->own);
        layout_draw_figure(&layout, line, CALL_INCL, shown->total);
        if (ui->model.call)
            draw_usual(ui->model.call, &layout, line, node);
        widget_time_share(layout_cell(&layout, line, CALL_SHARE), shown->total,
                          model_node_wait(&ui->model, node), tree[TREE_ROOT].total);
    }
    function_list_draw_cursor(ui);
}

static void select_row(struct ui *ui, size_t row)
{
    struct tree_state *state = ui->view_state;
    state->touched = true;
    model_choose_node(&ui->model, state->rows[row]);
}

static void toggle_fold(struct ui *ui)
{
    struct tree_state *state = ui->view_state;
    const size_t cursor = ui->viewport->cursor;
    if (state->count == 0)
        return;
    select_row(ui, cursor);
    const uint32_t node = state->rows[cursor];
    uint8_t *flags = &state->flags[node];
    *flags = (*flags & ~(OPEN | CLOSED)) | (is_open(*flags) ? CLOSED : OPEN);
    state->count = cursor + 1;
    state->unlisted = tree_next(model_tree(&ui->model), node, is_open(*flags));
}

static void move(struct ui *ui, enum motion motion)
{
    struct tree_state *state = ui->view_state;
    struct viewport *viewport = ui->viewport;
    if (state->count == 0)
        return;
    const uint32_t node = state->rows[viewport->cursor];
    const struct tree_node *tree = model_tree(&ui->model);
    const bool can_fold = tree[node].first_child != TREE_NONE;
    if (can_fold && motion == (is_open(state->flags[node]) ? MOVE_LEFT : MOVE_RIGHT)) {
        toggle_fold(ui);
        return;
    }
    if (can_fold && motion == MOVE_RIGHT)
        motion = MOVE_DOWN;
    list_rows(state, tree, motion == MOVE_END ? SIZE_MAX : viewport->cursor + 2);
    viewport->cursor = viewport_step(viewport, viewport->cursor, state->count, motion);
    select_row(ui, viewport->cursor);
    if (motion == MOVE_LEFT)
        model_choose_node(&ui->model, tree[node].parent);
}

static void free_state(void *memory)
{
    struct tree_state *state = memory;
    free(state->flags);
    free(state->rows);
}

const struct view view_tree = {
    .title = "Tree",
    .enter_label = "Fold",
    .click_enters = true,
    .follows_weight = true,
    .state_size = sizeof(struct tree_state),
    .draw = draw,
    .move = move,
    .select = select_row,
    .enter = toggle_fold,
    .sort = view_sort_by_weight,
    .free = free_state,
};
