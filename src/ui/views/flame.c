/*
 * flame.c - the flame graph, with callers above their callees and the widest on the left.
 *
 * A frame is drawn if it is at least one cell wide, so a row has no more frames than the screen
 * has columns, however wide the tree is. An open slow call has a usual call on its right, drawn to
 * the same scale.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "ui/function_list.h"
#include "ui/view.h"

enum {
    FIGURE_ROWS = 3,
    USUAL_LEAST_WIDTH = 12,
    CLOSE_UP_PARTS = 4 /* a selection too narrow to draw is zoomed to at least 1/4 of the width */
};

struct flame_frame {
    uint32_t node;
    int x, width;
    double start; /* x before rounding */
};

struct flame_state {
    uint32_t zoom;
    unsigned numbering;
    uint64_t matched; /* the weight that the filter matches, at this version of the model */
    unsigned version;
    struct flame_frame *frames; /* those on screen, by row and then from the left */
    size_t count, capacity;
};

static bool is_within(const struct tree_node *tree, uint32_t node, uint32_t ancestor)
{
    while (tree[node].depth > tree[ancestor].depth)
        node = tree[node].parent;
    return node == ancestor;
}

/* The user's zoom, or a closer one if the selection would not be drawn. */
static uint32_t effective_zoom(struct ui *ui, const struct tree_node *tree, uint32_t selected,
                               int width)
{
    struct flame_state *state = ui->view_state;
    if (state->numbering != ui->model.numbering || !tree[state->zoom].present)
        state->zoom = TREE_ROOT;
    state->numbering = ui->model.numbering;
    if (!is_within(tree, selected, state->zoom))
        state->zoom = is_within(tree, state->zoom, selected) ? selected : TREE_ROOT;

    if ((double)tree[selected].total * width >= (double)tree[state->zoom].total)
        return state->zoom;
    const double reach = (double)tree[selected].total * CLOSE_UP_PARTS;
    uint32_t zoom = selected;
    while (zoom != state->zoom && reach > 0 && (double)tree[tree[zoom].parent].total <= reach)
        zoom = tree[zoom].parent;
    return zoom;
}

static bool add_frame(struct flame_state *state, uint32_t node, double start, double width)
{
    if (!array_reserve(state->frames, state->capacity, state->count + 1))
        return false;
    const int x = (int)(start + 0.5);
    state->frames[state->count++] =
        (struct flame_frame){ node, x, (int)(start + width + 0.5) - x, start };
    return true;
}

/* Lays out the levels from the zoomed frame down to depth `last`. */
static bool lay_out(struct flame_state *state, const struct tree_node *tree, uint32_t zoom, int x,
                    double width, size_t last)
{
    state->count = 0;
    const double whole = (double)MAX(1, tree[zoom].total);
    bool fits = add_frame(state, zoom, x, width);
    for (size_t i = 0; fits && i < state->count && tree[state->frames[i].node].depth < last; i++) {
        double start = state->frames[i].start;
        for (uint32_t child = tree[state->frames[i].node].first_child; fits && child != TREE_NONE;
             child = tree[child].next_sibling) {
            const double cells = (double)tree[child].total * width / whole;
            if (cells < 1)
                break;
            fits = add_frame(state, child, start, cells);
            start += cells;
        }
    }
    return fits;
}

static enum style style_of(struct ui *ui, uint32_t node)
{
    const uint32_t function = model_paths(&ui->model).nodes[node].function;
    if (node == TREE_ROOT)
        return STYLE_FLAME_OUTER;
    if (*ui->model.filter && model_matches(&ui->model, function))
        return STYLE_MATCH;
    if (model_node_function(&ui->model, node)->kind != FUNCTION_LUA)
        return STYLE_FLAME_C;
    return STYLE_FLAME_LUA + function % FLAME_SHADES;
}

/* The bar on the left edge separates frames on a terminal without colours. */
static void draw_frame(struct ui *ui, const struct tree_node *tree, struct flame_frame frame,
                       enum style style)
{
    struct pen pen =
        pen_part(viewport_pen(ui->viewport, tree[frame.node].depth), frame.x, frame.width);
    char label[SNAPSHOT_POSITION_SIZE];
    pen_repeat(&pen, style, U'▏', 1);
    pen_restyle(pen, style);
    if (pen_room(&pen) <= 1)
        return;
    const struct function *function = model_node_function(&ui->model, frame.node);
    const char *root = ui->model.call ? "this call" : "all";
    pen_text(&pen, style, frame.node == TREE_ROOT ? root : widget_label(function, label));
    if (function_has_inlined_calls(function) && pen_room(&pen) > 1)
        pen_text(&pen, style, " " INLINED_MARK);
}

/* The weight of the paths that pass through a match, each counted once. */
static uint64_t matched_weight(struct ui *ui, const struct tree_node *tree)
{
    struct flame_state *state = ui->view_state;
    struct model *model = &ui->model;
    if (state->version == model->version)
        return state->matched;
    state->version = model->version;
    state->matched = 0;
    const struct call_paths paths = model_paths(model);
    bool *within = model_allocate(model, paths.count, sizeof *within);
    for (uint32_t node = 1; within && node < paths.count; node++) {
        within[node] =
            within[tree[node].parent] || model_matches(model, paths.nodes[node].function);
        state->matched += within[node] ? tree[node].own : 0;
    }
    free(within);
    return state->matched;
}

static void draw_figures(struct ui *ui, struct area area, const struct tree_node *tree,
                         uint32_t selected, uint32_t zoom)
{
    const struct column *weight = model_paths(&ui->model).weight;
    const struct open_call *call = ui->model.call;
    const uint64_t whole = tree[TREE_ROOT].total;
    char hint[64] = "";
    if (*ui->model.filter)
        snprintf(hint, sizeof hint, "%s matches",
                 units_format(UNIT_SHARE, units_share(matched_weight(ui, tree), whole)).text);
    else if (zoom != TREE_ROOT)
        snprintf(hint, sizeof hint, "zoomed to %s",
                 units_format(UNIT_SHARE, units_share(tree[zoom].total, whole)).text);
    widget_rule(area_next_line(&area), "This path", hint);

    const struct tree_node *shown = &tree[selected];
    const struct function *function = model_node_function(&ui->model, selected);
    widget_heading(area_next_line(&area), function);
    struct pen line = pen_part(area_next_line(&area), 1, PEN_REST);
    const struct column *calls = &columns[COLUMN_CALLS];
    if (!call && state_has_column(ui, calls))
        widget_labelled(&line, calls->name, column_unit(calls),
                        column_calls(function, shown->calls), 0);
    widget_labelled(&line, weight->name, column_unit(weight), shown->own, whole);
    widget_labelled(&line, columns[COLUMN_INCL].name, column_unit(weight), shown->total, whole);
    if (call && usual_call_is_known(&call->compared))
        widget_labelled(&line, "usual", UNIT_TIME, call->usual_tree[selected].total, 0);
    const uint64_t wait_ns = model_node_wait(&ui->model, selected);
    if (wait_ns > 0)
        widget_labelled(&line, "of which wait", UNIT_TIME, wait_ns, 0);
    if (shown->recursive)
        pen_text(&line, STYLE_FAINT, "recursive");
}

/* Draws the frames that are laid out, and above them the zoomed frame's callers at its width. */
static void draw_graph(struct ui *ui, const struct tree_node *tree, uint32_t selected)
{
    const struct flame_state *state = ui->view_state;
    if (state->count == 0)
        return;
    struct flame_frame outer = state->frames[0];
    while (outer.node != TREE_ROOT && tree[outer.node].depth > ui->viewport->first) {
        outer.node = tree[outer.node].parent;
        draw_frame(ui, tree, outer, STYLE_FLAME_OUTER);
    }
    for (size_t i = state->count; i-- > 0;) {
        const struct flame_frame frame = state->frames[i];
        if (tree[frame.node].depth < ui->viewport->first)
            break;
        draw_frame(ui, tree, frame,
                   frame.node == selected ? STYLE_FLAME_SELECTED : style_of(ui, frame.node));
    }
}

/* Draws an open call's usual call on the right. Returns the width that is left for the call. */
static int draw_usual(struct ui *ui, uint32_t zoom, uint32_t selected, size_t last)
{
    const struct open_call *call = ui->model.call;
    const int room = ui->canvas->width - 1;
    if (!call || !usual_call_is_known(&call->compared) || room < 2 * USUAL_LEAST_WIDTH)
        return ui->canvas->width;
    const double ratio =
        (double)call->usual_tree[zoom].total / (double)MAX(1, call->tree[zoom].total);
    const int width = MAX(1, MIN((int)(room / (1 + ratio)), room - USUAL_LEAST_WIDTH));
    ui->model.out_of_memory |=
        !lay_out(ui->view_state, call->usual_tree, zoom, width + 1, width * ratio, last);
    draw_graph(ui, call->usual_tree, selected);
    struct pen title = pen_part(viewport_pen(ui->viewport, 0), width + 1, PEN_REST);
    pen_text(&title, STYLE_FLAME_OUTER, "▏usual call");
    pen_repeat(&title, STYLE_FLAME_OUTER, ' ', pen_room(&title));
    return width;
}

static void draw(struct ui *ui, struct area area)
{
    struct flame_state *state = ui->view_state;
    const struct tree_node *tree = model_tree(&ui->model);
    const uint32_t selected = model_selected_node(&ui->model);
    state->count = 0;
    if (selected == TREE_NONE) {
        function_list_draw_empty(ui, area);
        return;
    }
    const uint32_t zoom = effective_zoom(ui, tree, selected, area.canvas->width);
    if (area.height > FIGURE_ROWS)
        draw_figures(ui, area_take_bottom(&area, FIGURE_ROWS), tree, selected, zoom);

    /* A few of the selection's callees stay in sight, and then as many callers as fit. */
    const size_t depth = tree[selected].depth, below = (size_t)area.height / 3;
    ui->viewport->cursor = depth + below;
    viewport_follow(ui->viewport, area, depth + below + 1);
    const size_t last = MAX(ui->viewport->end, (size_t)area.height);
    const int width = draw_usual(ui, zoom, selected, last);
    ui->model.out_of_memory |= !lay_out(state, tree, zoom, 0, width, last);
    draw_graph(ui, tree, selected);
}

/* The frame drawn beside the selection; past the last of them, a sibling too narrow to be drawn. */
static uint32_t beside(const struct flame_state *state, const struct tree_node *tree, uint32_t node,
                       int step)
{
    for (size_t i = 0; i < state->count; i++) {
        const size_t other = i + (size_t)step;
        if (state->frames[i].node == node && other < state->count &&
            tree[state->frames[other].node].depth == tree[node].depth)
            return state->frames[other].node;
    }
    if (step > 0)
        return tree[node].next_sibling;
    uint32_t sibling = tree[tree[node].parent].first_child;
    while (sibling != TREE_NONE && tree[sibling].next_sibling != node)
        sibling = tree[sibling].next_sibling;
    return sibling;
}

static void move(struct ui *ui, enum motion motion)
{
    const struct tree_node *tree = model_tree(&ui->model);
    uint32_t node = model_selected_node(&ui->model);
    if (node == TREE_NONE)
        return;
    if (motion == MOVE_LEFT || motion == MOVE_RIGHT) {
        node = beside(ui->view_state, tree, node, motion == MOVE_LEFT ? -1 : 1);
    } else {
        const size_t depth = viewport_step(ui->viewport, tree[node].depth, SIZE_MAX, motion);
        while (tree[node].depth > MAX(depth, 1))
            node = tree[node].parent;
        while (tree[node].depth < depth && tree[node].first_child != TREE_NONE)
            node = tree[node].first_child;
    }
    model_choose_node(&ui->model, node);
}

static void enter(struct ui *ui)
{
    struct flame_state *state = ui->view_state;
    const uint32_t node = model_selected_node(&ui->model);
    model_choose_node(&ui->model, node);
    state->zoom = state->zoom == node ? TREE_ROOT : node;
}

static bool back(struct ui *ui)
{
    struct flame_state *state = ui->view_state;
    const bool was_zoomed = state->zoom != TREE_ROOT;
    state->zoom = TREE_ROOT;
    return was_zoomed;
}

static void click(struct ui *ui, int x, int y)
{
    struct flame_state *state = ui->view_state;
    const size_t depth = viewport_row_at(ui->viewport, y);
    if (state->count == 0)
        return;
    const struct tree_node *tree = model_tree(&ui->model);
    uint32_t node = state->frames[0].node;
    if (depth < tree[node].depth) {
        while (tree[node].depth > depth)
            node = tree[node].parent;
        state->zoom = node;
        model_choose_node(&ui->model, node);
    }
    for (const struct flame_frame *frame = state->frames; frame < state->frames + state->count;
         frame++) {
        if (tree[frame->node].depth != depth || x < frame->x || x >= frame->x + frame->width)
            continue;
        if (frame->node == model_selected_node(&ui->model))
            enter(ui);
        model_choose_node(&ui->model, frame->node);
    }
}

static void free_state(void *memory)
{
    struct flame_state *state = memory;
    free(state->frames);
}

const struct view view_flame = {
    .title = "Flame",
    .enter_label = "Zoom",
    .follows_weight = true,
    .state_size = sizeof(struct flame_state),
    .draw = draw,
    .move = move,
    .enter = enter,
    .back = back,
    .sort = view_sort_by_weight,
    .click = click,
    .free = free_state,
};
