/* callers.c - one function, the subject, with a list of its callers and one of its callees. */
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/callers.h"
#include "base/array.h"
#include "ui/function_list.h"
#include "ui/view.h"

/* What Esc goes back to: an earlier subject, and the list that was left with Enter. */
struct earlier_subject {
    uint32_t subject;
    enum side side;
};

struct callers_state {
    uint32_t subject;
    enum side side; /* the list with the cursor */
    bool moved;     /* the cursor follows the chosen function */
    struct earlier_subject *earlier;
    size_t earlier_count, earlier_capacity;
    struct call_edge *edges[SIDE_COUNT];
    struct call_edge *waits[SIDE_COUNT]; /* the same edges by their waiting time; may be NULL */
    size_t wait_counts[SIDE_COUNT];
    struct viewport lists[SIDE_COUNT];
    uint64_t inclusive; /* the subject's, of the figure that the model weighs by */
    uint32_t listed;    /* the function that the edges are of, at this version of the model */
    unsigned version;
};

static void restart(struct ui *ui)
{
    struct callers_state *state = ui->view_state;
    state->subject = ui->model.chosen;
    state->side = SIDE_CALLERS;
    state->moved = false;
    state->earlier_count = 0;
}

static void list_waits(struct callers_state *state, struct model *model)
{
    struct inclusive waits = { 0 };
    const bool is_wanted = model->waits_matter && model_weighs_waits(model);
    const bool is_built = is_wanted && inclusive_build(&waits, model->shown, METRIC_WAIT);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        free(state->waits[side]);
        state->waits[side] = is_built ? callers_find(model->shown, &waits, state->subject, side,
                                                     &state->wait_counts[side])
                                      : NULL;
        model->out_of_memory |= is_wanted && !state->waits[side];
    }
    if (is_built)
        inclusive_free(&waits);
}

/* The edges that wait come first in their list, and are few. */
static uint64_t wait_of(const struct callers_state *state, enum side side, uint32_t function)
{
    const struct call_edge *waits = state->waits[side];
    for (size_t i = 0; waits && i < state->wait_counts[side] && waits[i].inclusive > 0; i++)
        if (waits[i].function == function)
            return waits[i].inclusive;
    return 0;
}

static uint64_t inclusive_cost_of(const struct snapshot *snapshot, const struct inclusive *costs,
                                  uint32_t function)
{
    uint64_t sum = 0;
    for (size_t i = TREE_ROOT + 1; i < snapshot->node_count; i++)
        sum += snapshot->nodes[i].function == function ? inclusive_cost(costs, i) : 0;
    return sum;
}

static void list_edges(struct callers_state *state, struct model *model)
{
    if (state->listed == state->subject && state->version == model->version)
        return;
    state->listed = state->subject;
    state->version = model->version;
    const struct inclusive *costs = model_path_weights(model);
    state->inclusive = model->shown->functions[state->subject].metrics[METRIC_INCL];
    if (costs && model->weight != &columns[COLUMN_EXCL])
        state->inclusive = inclusive_cost_of(model->shown, costs, state->subject);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        size_t count = 0;
        free(state->edges[side]);
        state->edges[side] =
            costs ? callers_find(model->shown, costs, state->subject, side, &count) : NULL;
        state->lists[side].count = state->edges[side] ? count : 0;
        model->out_of_memory |= !state->edges[side];
    }
    list_waits(state, model);
}

/* The cursor is on the chosen function if the list has it, and otherwise on the costliest. */
static void find_cursor(struct callers_state *state, uint32_t chosen)
{
    if (state->lists[state->side].count == 0 && state->lists[!state->side].count > 0)
        state->side = !state->side;
    state->lists[SIDE_CALLERS].cursor = state->lists[SIDE_CALLEES].cursor = 0;
    for (size_t row = 0; state->moved && row < state->lists[state->side].count; row++)
        if (state->edges[state->side][row].function == chosen)
            state->lists[state->side].cursor = row;
}

static void draw_row(struct ui *ui, const struct layout *layout, struct pen line, enum side side,
                     const struct call_edge *edge)
{
    const struct callers_state *state = ui->view_state;
    const struct function *functions = ui->model.shown->functions;
    const struct function *callee =
        &functions[side == SIDE_CALLEES ? edge->function : state->subject];
    widget_running_mark(line, &functions[edge->function]);
    function_list_draw_call(ui, layout, line, edge->function);
    layout_draw_figure(layout, line, CALL_COUNT, column_calls(callee, edge->calls));
    struct pen share = layout_cell(layout, line, CALL_SHARE);
    if (edge->function == state->subject) {
        pen_right(&share, STYLE_FAINT, "itself");
        return;
    }
    layout_draw_figure(layout, line, CALL_AVERAGE,
                       column_per_call(callee, edge->inclusive, edge->calls));
    layout_draw_figure(layout, line, CALL_INCL, edge->inclusive);
    widget_time_share(share, edge->inclusive, wait_of(state, side, edge->function),
                      state->inclusive);
}

static void draw_side(struct ui *ui, enum side side, struct pen titles)
{
    const struct callers_state *state = ui->view_state;
    struct layout layout = function_list_call_layout(ui);
    layout.fields[CALL_NAME].title = side == SIDE_CALLERS ? "CALLERS" : "CALLEES";
    layout.fields[CALL_INCL].unit = layout.fields[CALL_AVERAGE].unit =
        column_unit(ui->model.weight);
    layout_claim(&layout, CALL_NAME, 14);
    layout_claim_figure(&layout, CALL_INCL);
    layout_claim_figure(&layout, CALL_COUNT);
    layout_claim(&layout, CALL_SHARE, SHARE_WIDTH);
    layout_claim(&layout, CALL_POSITION, MIN(ui->widest.file_and_line, 32));
    layout_claim_figure(&layout, CALL_AVERAGE);
    layout_claim(&layout, CALL_NAME, MIN(ui->widest.name, 32));
    layout_claim(&layout, CALL_COUNT, ui->widest.calls);
    layout_claim(&layout, CALL_SHARE, 20);
    layout_claim(&layout, CALL_POSITION, ui->widest.position);
    layout_claim(&layout, CALL_NAME, PEN_REST);
    layout_finish(&layout, titles);

    const struct viewport *list = &state->lists[side];
    for (size_t row = list->first; row < list->end; row++)
        draw_row(ui, &layout, viewport_pen(list, row), side, &state->edges[side][row]);
    struct pen cursor = viewport_pen(list, list->cursor);
    if (list->count == 0)
        pen_text(&cursor, STYLE_FAINT, " none");
    else if (side == state->side)
        widget_highlight(cursor);
}

static void draw(struct ui *ui, struct area area)
{
    struct callers_state *state = ui->view_state;
    list_edges(state, &ui->model);
    find_cursor(state, ui->model.chosen);
    widget_summary(&area, ui->model.shown, state->subject);

    /* The callers get half of the rows, and any more that the callees do not need. */
    const int callers = (int)MAX(1, state->lists[SIDE_CALLERS].count) + 2;
    const int callees = (int)MAX(1, state->lists[SIDE_CALLEES].count) + 1;
    struct area upper =
        area_take_top(&area, MIN(callers, MAX(area.height / 2, area.height - callees)));

    struct pen titles[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct viewport *list = &state->lists[side];
        struct area *part = side == SIDE_CALLERS ? &upper : &area;
        titles[side] = area_next_line(part);
        viewport_follow(list, *part, list->count);
        for (size_t row = list->first; row < list->end; row++)
            function_list_measure(ui,
                                  &ui->model.shown->functions[state->edges[side][row].function]);
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        draw_side(ui, side, titles[side]);
}

static void select_edge(struct ui *ui, enum side side, size_t row)
{
    struct callers_state *state = ui->view_state;
    if (row >= state->lists[side].count)
        return;
    state->side = side;
    state->lists[side].cursor = row;
    state->moved = true;
    ui->model.chosen = state->edges[side][row].function;
}

/* Up and down treat the two lists as one. */
static void move(struct ui *ui, enum motion motion)
{
    const struct callers_state *state = ui->view_state;
    const struct viewport *list = &state->lists[state->side];
    const size_t callers = state->lists[SIDE_CALLERS].count;
    const size_t row =
        viewport_step(list, list->cursor + (state->side == SIDE_CALLEES ? callers : 0),
                      callers + state->lists[SIDE_CALLEES].count, motion);
    if (motion == MOVE_LEFT || motion == MOVE_RIGHT)
        select_edge(ui, motion == MOVE_LEFT ? SIDE_CALLERS : SIDE_CALLEES, 0);
    else if (row < callers)
        select_edge(ui, SIDE_CALLERS, row);
    else
        select_edge(ui, SIDE_CALLEES, row - callers);
}

static void enter(struct ui *ui)
{
    struct callers_state *state = ui->view_state;
    const struct viewport *list = &state->lists[state->side];
    if (list->count == 0 || state->edges[state->side][list->cursor].function == state->subject)
        return;
    if (!array_reserve(state->earlier, state->earlier_capacity, state->earlier_count + 1)) {
        ui->model.out_of_memory = true;
        return;
    }
    state->earlier[state->earlier_count++] =
        (struct earlier_subject){ state->subject, state->side };
    ui->model.chosen = state->subject = state->edges[state->side][list->cursor].function;
    state->moved = false;
}

static bool back(struct ui *ui)
{
    struct callers_state *state = ui->view_state;
    ui->model.chosen = state->subject;
    if (state->earlier_count == 0)
        return false;
    state->subject = state->earlier[--state->earlier_count].subject;
    state->side = state->earlier[state->earlier_count].side;
    state->moved = true;
    return true;
}

static void click(struct ui *ui, int x, int y)
{
    (void)x;
    const struct callers_state *state = ui->view_state;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const size_t row = viewport_row_at(&state->lists[side], y);
        if (side == state->side && row == state->lists[side].cursor)
            enter(ui);
        else
            select_edge(ui, side, row);
    }
}

static void free_state(void *memory)
{
    struct callers_state *state = memory;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        free(state->edges[side]);
        free(state->waits[side]);
    }
    free(state->earlier);
}

const struct view view_callers = {
    .title = "Callers and callees",
    .enter_label = "Walk",
    .is_overlay = true,
    .follows_weight = true,
    .state_size = sizeof(struct callers_state),
    .draw = draw,
    .restart = restart,
    .move = move,
    .enter = enter,
    .back = back,
    .click = click,
    .sort = view_sort_by_weight,
    .free = free_state,
};
