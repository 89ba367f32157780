/*
 * stack.c - every frame that is running now, innermost first, and the suspended coroutines.
 *
 * The view's cursor runs through both lists as if they were one.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "ui/function_list.h"
#include "ui/view.h"
#include "ui/views/suspended.h"

struct stack_state {
    struct call_stack stack;
    struct viewport frames, suspended;
};

static uint32_t frame_function(const struct ui *ui, size_t row)
{
    const struct call_stack *stack = &((const struct stack_state *)ui->view_state)->stack;
    const struct snapshot *snapshot = ui->model.shown;
    if (row < stack->depth)
        return stack->functions[stack->depth - 1 - row];
    return slow_cause_of_suspension(snapshot, &snapshot->suspensions[row - stack->depth])->function;
}

static void draw_owner(const struct track_summary *track, struct pen line)
{
    const struct track_set state = { TRACK_SET_STATE, *track };
    pen_format(&line, STYLE_STRONG, " In %s", track_set_name(&state).text);
    if (track->tid != track->pid && track->count == 1)
        pen_format(&line, STYLE_STRONG, ", on thread %" PRId32, track->tid);
    pen_repeat(&line, STYLE_PLAIN, ' ', 2);
    widget_command(&line, STYLE_FAINT, track->command);
}

static void draw_frames(struct ui *ui, struct area area, struct viewport *viewport, size_t depth)
{
    const struct pen titles = area_next_line(&area);
    viewport_follow(viewport, area, depth);
    for (size_t row = viewport->first; row < viewport->end; row++)
        function_list_measure(ui, &ui->model.shown->functions[frame_function(ui, row)]);

    struct layout layout = function_list_call_layout(ui);
    layout_claim(&layout, CALL_NAME, 14);
    layout_claim(&layout, CALL_POSITION, MIN(ui->widest.file_and_line, 32));
    layout_claim(&layout, CALL_DEPTH, 7);
    layout_claim(&layout, CALL_NAME, MIN(ui->widest.name, 40));
    layout_claim(&layout, CALL_POSITION, PEN_REST);
    layout_finish(&layout, titles);

    for (size_t row = viewport->first; row < viewport->end; row++) {
        const struct pen line = viewport_pen(viewport, row);
        layout_draw_figure(&layout, line, CALL_DEPTH, viewport->count - row);
        function_list_draw_call(ui, &layout, line, frame_function(ui, row));
    }
    struct pen note = area_pen(area, area.height > 1);
    if (depth == 0)
        pen_text(&note, STYLE_FAINT, " No function is known to be running.");
}

static void draw(struct ui *ui, struct area area)
{
    struct stack_state *state = ui->view_state;
    const struct track_summary *owner = state_stack_track(ui);
    if (owner)
        draw_owner(owner, area_next_line(&area));
    /* The stack changes with every refresh, and must not push the cursor off a coroutine. */
    const size_t places = ui->model.shown->suspension_count, last_depth = state->stack.depth;
    state->stack = state_stack(ui);
    const size_t depth = state->stack.depth;
    if (ui->viewport->cursor > 0 && ui->viewport->cursor >= last_depth)
        ui->viewport->cursor = ui->viewport->cursor - last_depth + depth;
    struct area rows = area;
    area_next_line(&rows);
    viewport_follow(ui->viewport, rows, depth + places);
    const size_t cursor = state->frames.cursor = ui->viewport->cursor;
    state->suspended =
        (struct viewport){ .cursor = cursor - MIN(cursor, depth), .first = state->suspended.first };
    /* The running frames keep a third of the rows even if they need fewer, so the rest keeps still.
     */
    if (places > 0) {
        const int height = MIN((int)MIN(places, (size_t)area.height) + SUSPENDED_HEAD_ROWS,
                               area.height - area.height / 3);
        suspended_draw(ui, area_take_bottom(&area, height), &state->suspended);
    }
    draw_frames(ui, area, &state->frames, depth);
    if (cursor < depth)
        widget_highlight(viewport_pen(&state->frames, cursor));
    else if (places > 0)
        widget_highlight(viewport_pen(&state->suspended, cursor - depth));
}

static bool exists(const struct ui *ui)
{
    return ui->run.state != RUN_SAVED || ui->model.shown->suspension_count > 0;
}

static void select_row(struct ui *ui, size_t row)
{
    ui->model.chosen = frame_function(ui, row);
}

static void click(struct ui *ui, int x, int y)
{
    (void)x;
    const struct stack_state *state = ui->view_state;
    size_t row = viewport_row_at(&state->suspended, y);
    if (row < state->suspended.count)
        row += state->frames.count;
    else if ((row = viewport_row_at(&state->frames, y)) >= state->frames.count)
        return;
    ui->viewport->cursor = row;
    select_row(ui, row);
}

static void enter(struct ui *ui)
{
    if (ui->viewport->count)
        view_open_at(ui, VIEW_CALLERS, frame_function(ui, ui->viewport->cursor));
}

const struct view view_stack = {
    .title = "Stack",
    .enter_label = "Callers",
    .is_overlay = true,
    .state_size = sizeof(struct stack_state),
    .draw = draw,
    .exists = exists,
    .select = select_row,
    .enter = enter,
    .click = click,
};
