/* stack.c - every frame that is running now, innermost first. */
#include <inttypes.h>
#include <sys/param.h>

#include "ui/function_list.h"
#include "ui/view.h"

static uint32_t frame_function(const struct ui *ui, size_t row)
{
    const struct call_stack *stack = ui->view_state;
    return stack->functions[stack->depth - 1 - row];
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

static void draw(struct ui *ui, struct area area)
{
    struct viewport *viewport = ui->viewport;
    struct call_stack *stack = ui->view_state;
    *stack = state_stack(ui);
    const struct track_summary *owner = state_stack_track(ui);
    if (owner)
        draw_owner(owner, area_next_line(&area));
    const struct pen titles = area_next_line(&area);
    viewport_follow(viewport, area, stack->depth);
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
    struct pen note = area_pen(area, 1);
    if (viewport->count)
        function_list_draw_cursor(ui);
    else
        pen_text(&note, STYLE_FAINT, " No function is known to be running.");
}

static bool exists(const struct ui *ui)
{
    return ui->run.state != RUN_SAVED;
}

static void select_row(struct ui *ui, size_t row)
{
    ui->model.chosen = frame_function(ui, row);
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
    .state_size = sizeof(struct call_stack),
    .draw = draw,
    .exists = exists,
    .select = select_row,
    .enter = enter,
};
