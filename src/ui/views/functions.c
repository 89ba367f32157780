/* functions.c - the function table. */
#include <sys/param.h>

#include "base/array.h"
#include "ui/state.h"

const struct screen_column screen_columns[] = {
    { "share", "SHARE", "its part of all exclusive time, or of sorted memory" },
    { "trend", "TREND", "share of time at each recent refresh, newest last" },
};

/* The least that a column is shown with. */
static int least_width(const struct ui *ui, int id)
{
    if (id == COLUMN_POSITION)
        return MIN(ui->wants.file_and_line, 32);
    if (id == COLUMN_NAME)
        return MIN(ui->wants.name, 14);
    return sheet_width(columns[id].unit);
}

static struct claim column_claim(const struct ui *ui, int id)
{
    return (struct claim){ id, MAX(1, least_width(ui, id)) };
}

static void fit_fields(struct ui *ui, int width)
{
    struct field *fields = ui->functions.fields;
    for (int id = 0; id < COLUMN_COUNT; id++) {
        fields[id] = ui_field(ui, (enum column_id)id);
        fields[id].sort_mark = ui_sort_mark(ui, &columns[id]);
    }
    for (int id = COLUMN_COUNT; id < TABLE_FIELDS; id++)
        fields[id] = (struct field){ .title = screen_columns[id - COLUMN_COUNT].title };

    const struct wants *wants = &ui->wants;
    const int trend = ui->run.state == RUN_SAVED ? 0 : TREND_LENGTH;
    const struct claim claims[] = {
        column_claim(ui, COLUMN_NAME),
        column_claim(ui, (int)(ui->model.sort - columns)),
        column_claim(ui, COLUMN_EXCL),
        column_claim(ui, COLUMN_POSITION),
        column_claim(ui, COLUMN_CALLS),
        column_claim(ui, COLUMN_ALLOC),
        column_claim(ui, COLUMN_LIVE),
        column_claim(ui, COLUMN_INCL),
        { TABLE_SHARE, SHEET_SHARE_WIDTH },
        column_claim(ui, COLUMN_SAMPLES),
        column_claim(ui, COLUMN_ALLOCS),
        column_claim(ui, COLUMN_AVG_EXCL),
        column_claim(ui, COLUMN_AVG_INCL),
        { COLUMN_NAME, MIN(wants->name, 20) },
        column_claim(ui, COLUMN_MAX),
        { TABLE_TREND, trend / 2 },
        { COLUMN_CALLS, wants->calls },
        { TABLE_SHARE, 12 },
        { COLUMN_NAME, MIN(wants->name, 40) },
        { COLUMN_POSITION, MIN(wants->position, 40) },
        { COLUMN_EXCL, SHEET_TIME_WIDTH + 1 },
        { COLUMN_INCL, SHEET_TIME_WIDTH + 1 },
        { COLUMN_MAX, SHEET_TIME_WIDTH + 1 },
        { TABLE_TREND, trend },
        { TABLE_SHARE, 24 },
        { COLUMN_ALLOCS, 2 * SHEET_COUNT_WIDTH },
        { COLUMN_NAME, wants->name },
        { COLUMN_POSITION, wants->position },
        { COLUMN_NAME, SHEET_ALL },
    };
    sheet_fit(fields, TABLE_FIELDS, claims, ARRAY_LENGTH(claims), width);
}

static void draw_trend(struct pen cell, const struct trend *trend)
{
    for (int i = TREND_LENGTH - MIN(pen_room(&cell), TREND_LENGTH); i < TREND_LENGTH; i++)
        sheet_spark(&cell, trend->levels[i] * SPARK_LEVELS / TREND_LEVELS);
}

static void draw_row(const struct ui *ui, struct pen line, uint32_t index)
{
    const struct field *fields = ui->functions.fields;
    const struct function *function = &ui->model.shown->functions[index];
    sheet_running_mark(line, function);
    sheet_position(sheet_cell(line, &fields[COLUMN_POSITION]), function);
    struct pen name = sheet_cell(line, &fields[COLUMN_NAME]);
    sheet_name(&name, function);
    for (int id = 0; id < COLUMN_COUNT; id++)
        if (columns[id].value)
            sheet_figure(sheet_cell(line, &fields[id]), columns[id].unit,
                         columns[id].value(function));
    sheet_share(sheet_cell(line, &fields[TABLE_SHARE]), ui->model.weight->value(function),
                ui->model.total_weight);
    draw_trend(sheet_cell(line, &fields[TABLE_TREND]), &ui->model.history.trends[index]);
}

static void draw(struct ui *ui, struct area area)
{
    struct functions_state *state = &ui->functions;
    struct model *model = &ui->model;
    if (!model_matches(model, model->chosen))
        model->chosen = NO_FUNCTION;
    const struct table *table = model_rows(model);
    const uint32_t selected = model_selected(model);
    for (state->cursor = 0; state->cursor + 1 < table->count; state->cursor++)
        if (table->rows[state->cursor] == selected)
            break;

    const struct pen titles = area_next_line(&area);
    const size_t end = window_follow(&state->window, area, state->cursor, table->count);
    for (size_t row = state->window.first; row < end; row++)
        sheet_measure(&ui->wants, &model->shown->functions[table->rows[row]]);
    fit_fields(ui, area.canvas->width);
    sheet_titles(titles, state->fields, TABLE_FIELDS);

    for (size_t row = state->window.first; row < end; row++)
        draw_row(ui, window_pen(&state->window, row), table->rows[row]);
    if (table->count)
        sheet_select(window_pen(&state->window, state->cursor));
    else
        ui_draw_empty(ui, area);
}

static void choose(struct ui *ui, size_t row)
{
    const struct table *table = model_rows(&ui->model);
    if (row < table->count) {
        ui->functions.cursor = row;
        ui->model.chosen = table->rows[row];
    }
}

static void move(struct ui *ui, enum motion motion)
{
    const struct functions_state *state = &ui->functions;
    choose(ui, window_step(&state->window, state->cursor, model_rows(&ui->model)->count, motion));
}

static void enter(struct ui *ui)
{
    callers_open(ui, model_selected(&ui->model));
}

static void click(struct ui *ui, int x, int y)
{
    const struct functions_state *state = &ui->functions;
    const size_t row = window_row_at(&state->window, y, SIZE_MAX);
    const size_t field = sheet_field_at(state->fields, TABLE_FIELDS, x);
    if (y == state->window.area.top - 1)
        model_sort(&ui->model, field < COLUMN_COUNT ? &columns[field] : ui->model.weight);
    else if (row == state->cursor)
        enter(ui);
    else
        choose(ui, row);
}

const struct view view_functions = {
    .title = "Functions",
    .enter_label = "Callers",
    .draw = draw,
    .move = move,
    .enter = enter,
    .click = click,
};
