#include "ui/function_list.h"

#include <sys/param.h>

#include "base/text.h"
#include "ui/widgets.h"

const struct screen_column screen_columns[] = {
    { "share", "SHARE", "its part of all exclusive time, or of sorted memory" },
    { "trend", "TREND", "recent shares of time; by memory, live bytes" },
};

struct layout function_list_call_layout(const struct ui *ui)
{
    struct layout layout = { .room = ui->canvas->width };
    layout_add(&layout, (struct layout_field){ .title = "DEPTH", .unit = UNIT_COUNT });
    layout_add(&layout, function_list_field(ui, &columns[COLUMN_NAME]));
    layout_add(&layout, function_list_field(ui, &columns[COLUMN_POSITION]));
    layout_add(&layout, function_list_field(ui, &columns[COLUMN_CALLS]));
    layout_add(&layout, function_list_field(ui, &columns[COLUMN_AVG_INCL]));
    layout_add(&layout, function_list_field(ui, model_paths(&ui->model).weight));
    layout_add(&layout, function_list_field(ui, &columns[COLUMN_INCL]));
    layout_add(&layout, (struct layout_field){ .title = "USUAL", .unit = UNIT_TIME });
    layout_add(&layout, (struct layout_field){ .title = "GROWTH", .unit = UNIT_TIME });
    layout_add(&layout, (struct layout_field){ .title = "SHARE" });
    return layout;
}

struct layout_field function_list_field(const struct ui *ui, const struct column *column)
{
    return (struct layout_field){ .title = column->title,
                                  .unit = column_unit(column),
                                  .is_text = column->text != NULL,
                                  .is_absent =
                                      !column_is_shown(column, ui->model.shown->contents) };
}

bool function_list_shows_wait(const struct ui *ui)
{
    return ui->model.sort == &columns[COLUMN_WAIT] ||
           (ui->model.waits_matter && snapshot_includes_waits(ui->model.shown));
}

bool function_list_shows_suspensions(const struct ui *ui)
{
    const struct snapshot *snapshot = ui->model.shown;
    for (size_t i = 0; i < snapshot->slow_call_count; i++)
        if (snapshot->slow_calls[i].parts_ns[PART_SUSPENDED] >
            snapshot->slow_calls[i].elapsed_ns / 2)
            return true;
    return false;
}

uint32_t function_list_sort_mark(const struct ui *ui, const struct column *column)
{
    return column == ui->model.sort ? layout_sort_mark(column->text != NULL, ui->model.reversed)
                                    : 0;
}

static void widen(int *width, const char *text)
{
    const int needed = (int)text_width(text);
    *width = MAX(*width, needed);
}

void function_list_measure(struct ui *ui, const struct function *function)
{
    char position[SNAPSHOT_POSITION_SIZE];
    widen(&ui->widest.name, column_marked_name(function, position));
    widen(&ui->widest.position, function_position(function, position));
    widen(&ui->widest.file_and_line, widget_file_and_line(position));
    widen(&ui->widest.calls, units_format(UNIT_COUNT, function->metrics[METRIC_CALLS]).text);
}

void function_list_draw_name(struct ui *ui, struct pen *pen, uint32_t function)
{
    const struct function *shown = &ui->model.shown->functions[function];
    if (*ui->model.filter && model_matches(&ui->model, function))
        widget_styled_name(pen, STYLE_MATCH, shown);
    else
        widget_name(pen, shown);
}

void function_list_draw_call(struct ui *ui, const struct layout *layout, struct pen line,
                             uint32_t function)
{
    struct pen name = layout_cell(layout, line, CALL_NAME);
    function_list_draw_name(ui, &name, function);
    widget_position(layout_cell(layout, line, CALL_POSITION),
                    &ui->model.shown->functions[function]);
}

void function_list_draw_empty(struct ui *ui, struct area area)
{
    const char *reason = "No function has run.";
    if (*ui->model.filter)
        reason = "No function matches the filter. Esc clears it.";
    else if (model_is_narrowed(&ui->model))
        reason = "No function has run here. Esc shows all states again.";
    else if (state_script_is_alive(ui) && !ui->run.collecting)
        reason = "Collection is suspended. P starts it.";
    struct pen line = pen_part(area_pen(area, area.height > 1), 1, PEN_REST);
    pen_text(&line, STYLE_FAINT, reason);
}

void function_list_draw_cursor(struct ui *ui)
{
    if (ui->viewport->count)
        widget_highlight(viewport_pen(ui->viewport, ui->viewport->cursor));
    else
        function_list_draw_empty(ui, ui->viewport->area);
}
