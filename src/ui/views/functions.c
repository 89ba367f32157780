/* functions.c - the function table, with every column that analysis/columns.h declares. */
#include <sys/param.h>

#include "base/array.h"
#include "ui/function_list.h"
#include "ui/view.h"

enum {
    TEXT_WIDTH = 14
};

_Static_assert((int)SCREEN_COLUMN_END <= LAYOUT_MOST_FIELDS, "every column needs a field");

/* Claims the least room that a column is shown with. */
static void claim(const struct ui *ui, struct layout *layout, int id)
{
    if (id == COLUMN_POSITION)
        layout_claim(layout, id, MAX(1, MIN(ui->widest.file_and_line, 32)));
    else if (id == COLUMN_NAME)
        layout_claim(layout, id, MAX(1, MIN(ui->widest.name, TEXT_WIDTH)));
    else if (id == SCREEN_COLUMN_SHARE)
        layout_claim(layout, id, SHARE_WIDTH);
    else if (columns[id].text)
        layout_claim(layout, id, TEXT_WIDTH);
    else
        layout_claim_figure(layout, id);
}

static void fit_fields(const struct ui *ui, struct layout *layout)
{
    /* The columns that are not named here get room after these, in their own order. */
    static const int important[] = { COLUMN_EXCL,         COLUMN_POSITION, COLUMN_INTERPRETED,
                                     COLUMN_COMPILED,     COLUMN_CALLS,    COLUMN_ALLOC,
                                     COLUMN_LIVE,         COLUMN_GROWTH,   COLUMN_INCL,
                                     SCREEN_COLUMN_SHARE, COLUMN_WAIT,     COLUMN_SAMPLES,
                                     COLUMN_ALLOCS,       COLUMN_AVG_EXCL, COLUMN_AVG_INCL };
    *layout = (struct layout){ .room = ui->canvas->width };
    for (int id = 0; id < COLUMN_COUNT; id++) {
        layout_add(layout, function_list_field(ui, &columns[id]));
        layout->fields[id].sort_mark = function_list_sort_mark(ui, &columns[id]);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(screen_columns); i++)
        layout_add(layout, (struct layout_field){ .title = screen_columns[i].title });
    layout->fields[COLUMN_WAIT].is_absent |= !function_list_shows_wait(ui);
    const struct text_widths *widest = &ui->widest;
    /* Trends are kept only for all tracks together. */
    const int trend =
        ui->run.state == RUN_SAVED || model_is_narrowed(&ui->model) ? 0 : TREND_LENGTH;
    claim(ui, layout, COLUMN_NAME);
    claim(ui, layout, (int)(ui->model.sort - columns));
    for (int id = 0; column_is_elapsed(ui->model.sort) && id < COLUMN_COUNT; id++)
        if (column_is_elapsed(&columns[id]))
            claim(ui, layout, id);
    if (column_is_of_memory(ui->model.sort)) {
        claim(ui, layout, COLUMN_POSITION);
        claim(ui, layout, COLUMN_LIVE);
        claim(ui, layout, SCREEN_COLUMN_SHARE);
        layout_claim(layout, SCREEN_COLUMN_TREND, trend / 2);
        claim(ui, layout, COLUMN_ALLOC);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(important); i++) {
        claim(ui, layout, important[i]);
        if (important[i] == COLUMN_INCL && function_list_shows_suspensions(ui))
            claim(ui, layout, COLUMN_ELAPSED);
    }
    layout_claim(layout, COLUMN_NAME, MIN(widest->name, 20));
    for (int id = 0; id < COLUMN_COUNT; id++)
        if (!column_is_elapsed(&columns[id]))
            claim(ui, layout, id);
    layout_claim(layout, SCREEN_COLUMN_TREND, trend / 2);
    claim(ui, layout, COLUMN_ELAPSED);
    claim(ui, layout, COLUMN_P99);
    claim(ui, layout, COLUMN_P50);

    layout_claim(layout, COLUMN_CALLS, widest->calls);
    layout_claim(layout, SCREEN_COLUMN_SHARE, 12);
    layout_claim(layout, COLUMN_NAME, MIN(widest->name, 40));
    layout_claim(layout, COLUMN_POSITION, MIN(widest->position, 40));
    for (int id = 0; id < COLUMN_COUNT; id++)
        if (!columns[id].text && column_unit(&columns[id]) == UNIT_TIME)
            layout_claim(layout, id, TIME_WIDTH + 1);
    layout_claim(layout, SCREEN_COLUMN_TREND, trend);
    layout_claim(layout, SCREEN_COLUMN_SHARE, 24);
    layout_claim(layout, COLUMN_ALLOCS, 2 * COUNT_WIDTH);
    layout_claim(layout, COLUMN_NAME, widest->name);
    layout_claim(layout, COLUMN_POSITION, widest->position);
    layout_claim(layout, COLUMN_NAME, PEN_REST);
}

static void draw_row(const struct model *model, const struct layout *layout, struct pen line,
                     uint32_t index)
{
    const struct function *function = &model->shown->functions[index];
    widget_running_mark(line, function);
    for (int id = 0; id < COLUMN_COUNT; id++) {
        struct pen cell = layout_cell(layout, line, id);
        char buffer[SNAPSHOT_POSITION_SIZE];
        if (id == COLUMN_POSITION)
            widget_position(cell, function);
        else if (id == COLUMN_NAME)
            widget_name(&cell, function);
        else if (columns[id].text)
            pen_text(&cell, STYLE_PLAIN, columns[id].text(function, buffer));
        else if (!columns[id].is_part || column_value(&columns[id], function) > 0)
            widget_column(cell, &columns[id], function);
    }
    widget_time_share(
        layout_cell(layout, line, SCREEN_COLUMN_SHARE), column_value(model->weight, function),
        model_weighs_waits(model) ? function->metrics[METRIC_WAIT] : 0, model->total_weight);
    const struct trend *recent = &model->history.trends[index];
    const uint8_t *levels =
        model->shown->clock == PROFILE_CLOCK_CPU ? recent->cpu_levels : recent->levels;
    uint8_t of_memory[TREND_LENGTH];
    if (column_is_of_memory(model->weight))
        levels = history_live_levels(&model->history, index, of_memory);
    struct pen trend = layout_cell(layout, line, SCREEN_COLUMN_TREND);
    for (int i = TREND_LENGTH - MIN(pen_room(&trend), TREND_LENGTH); i < TREND_LENGTH; i++)
        widget_spark(&trend, levels[i] * SPARK_LEVELS / TREND_LEVELS);
}

static void draw(struct ui *ui, struct area area)
{
    struct layout *layout = ui->view_state;
    struct viewport *viewport = ui->viewport;
    struct model *model = &ui->model;
    if (!model_matches(model, model->chosen))
        model->chosen = NO_FUNCTION;
    const struct table *table = model_rows(model);
    const uint32_t selected = model_selected(model);
    size_t cursor = 0;
    while (cursor < table->count && table->rows[cursor] != selected)
        cursor++;
    viewport->cursor = cursor;

    const struct pen titles = area_next_line(&area);
    viewport_follow(viewport, area, table->count);
    for (size_t row = viewport->first; row < viewport->end; row++)
        function_list_measure(ui, &model->shown->functions[table->rows[row]]);
    fit_fields(ui, layout);
    layout_finish(layout, titles);
    for (size_t row = viewport->first; row < viewport->end; row++)
        draw_row(model, layout, viewport_pen(viewport, row), table->rows[row]);
    function_list_draw_cursor(ui);
}

static void select_row(struct ui *ui, size_t row)
{
    ui->model.chosen = model_rows(&ui->model)->rows[row];
}

static void click_title(struct ui *ui, int x)
{
    const int id = layout_field_at(ui->view_state, x);
    model_sort(&ui->model, id < COLUMN_COUNT ? &columns[id] : ui->model.weight);
}

const struct view view_functions = {
    .title = "Functions",
    .enter_label = "Callers",
    .click_enters = true,
    .follows_weight = true,
    .state_size = sizeof(struct layout),
    .draw = draw,
    .select = select_row,
    .enter = view_open_callers,
    .click_title = click_title,
};
