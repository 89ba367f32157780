/* stack.c - every frame that is running now, innermost first. */
#include <sys/param.h>

#include "ui/function_list.h"
#include "ui/view.h"

static uint32_t frame_function(const struct ui *ui, size_t row)
{
    return ui->model.shown->stack[ui->model.shown->stack_depth - 1 - row];
}

static void draw(struct ui *ui, struct area area)
{
    struct viewport *viewport = ui->viewport;
    const struct pen titles = area_next_line(&area);
    viewport_follow(viewport, area, ui->model.shown->stack_depth);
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
    .draw = draw,
    .exists = exists,
    .select = select_row,
    .enter = enter,
};
