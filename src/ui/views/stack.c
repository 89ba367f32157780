/* stack.c - every frame that is running now, innermost first. */
#include <sys/param.h>

#include "base/array.h"
#include "ui/state.h"

enum {
    FIELD_DEPTH,
    FIELD_NAME,
    FIELD_POSITION,
    FIELD_COUNT
};

static uint32_t frame_function(const struct ui *ui, size_t row)
{
    return ui->model.shown->stack[ui->model.shown->stack_depth - 1 - row];
}

static void draw(struct ui *ui, struct area area)
{
    struct stack_state *state = &ui->stack;
    const struct snapshot *snapshot = ui->model.shown;
    const size_t count = snapshot->stack_depth;
    const struct pen titles = area_next_line(&area);
    state->cursor = MIN(state->cursor, count ? count - 1 : 0);
    const size_t end = window_follow(&state->window, area, state->cursor, count);
    for (size_t row = state->window.first; row < end; row++)
        sheet_measure(&ui->wants, &snapshot->functions[frame_function(ui, row)]);

    struct field fields[FIELD_COUNT] = {
        [FIELD_DEPTH] = { .title = "DEPTH" },
        [FIELD_NAME] = ui_field(ui, COLUMN_NAME),
        [FIELD_POSITION] = ui_field(ui, COLUMN_POSITION),
    };
    const struct claim claims[] = {
        { FIELD_NAME, 14 },
        { FIELD_POSITION, MIN(ui->wants.file_and_line, 32) },
        { FIELD_DEPTH, SHEET_TIME_WIDTH },
        { FIELD_NAME, MIN(ui->wants.name, 40) },
        { FIELD_POSITION, SHEET_ALL },
    };
    sheet_fit(fields, FIELD_COUNT, claims, ARRAY_LENGTH(claims), area.canvas->width);
    sheet_titles(titles, fields, FIELD_COUNT);

    for (size_t row = state->window.first; row < end; row++) {
        const struct pen line = window_pen(&state->window, row);
        sheet_figure(sheet_cell(line, &fields[FIELD_DEPTH]), UNIT_COUNT, count - row);
        struct pen name = sheet_cell(line, &fields[FIELD_NAME]);
        ui_draw_name(ui, &name, frame_function(ui, row));
        sheet_position(sheet_cell(line, &fields[FIELD_POSITION]),
                       &snapshot->functions[frame_function(ui, row)]);
    }
    struct pen note = area_pen(area, 1);
    if (count)
        sheet_select(window_pen(&state->window, state->cursor));
    else
        pen_text(&note, STYLE_FAINT, " No function is known to be running.");
}

static void choose(struct ui *ui, size_t row)
{
    if (row < ui->model.shown->stack_depth) {
        ui->stack.cursor = row;
        ui->model.chosen = frame_function(ui, row);
    }
}

static void move(struct ui *ui, enum motion motion)
{
    const struct stack_state *state = &ui->stack;
    choose(ui, window_step(&state->window, state->cursor, ui->model.shown->stack_depth, motion));
}

static void enter(struct ui *ui)
{
    if (ui->model.shown->stack_depth)
        callers_open(ui, frame_function(ui, ui->stack.cursor));
}

static void click(struct ui *ui, int x, int y)
{
    (void)x;
    choose(ui, window_row_at(&ui->stack.window, y, SIZE_MAX));
}

const struct view view_stack = {
    .title = "Stack",
    .enter_label = "Callers",
    .draw = draw,
    .move = move,
    .enter = enter,
    .click = click,
};
