/* callers.c - one function between its callers and its callees. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "ui/state.h"

enum {
    FIELD_NAME,
    FIELD_POSITION,
    FIELD_CALLS,
    FIELD_AVERAGE,
    FIELD_COST,
    FIELD_SHARE,
    FIELD_COUNT
};

static uint32_t subject(const struct ui *ui)
{
    return ui->callers.trail[ui->callers.trail_length - 1].function;
}

static void walk_to(struct ui *ui, uint32_t function)
{
    struct callers_state *state = &ui->callers;
    if (!array_reserve(state->trail, state->trail_capacity, state->trail_length + 1)) {
        ui->model.starved = true;
        return;
    }
    state->trail[state->trail_length++] = (struct visit){ function, state->side };
    state->moved = false;
    ui->model.chosen = function;
    ui_open(ui, VIEW_CALLERS);
}

void callers_open(struct ui *ui, uint32_t function)
{
    if (function == NO_FUNCTION)
        return;
    ui->callers.trail_length = 0;
    ui->callers.side = SIDE_CALLERS;
    walk_to(ui, function);
}

static void free_lists(struct callers_state *state)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        free(state->lists[side]);
        state->lists[side] = NULL;
        state->counts[side] = 0;
    }
}

static void list_neighbours(struct ui *ui)
{
    struct callers_state *state = &ui->callers;
    if (state->listed == subject(ui) && state->version == ui->model.version)
        return;
    free_lists(state);
    state->listed = subject(ui);
    state->version = ui->model.version;
    const struct branch *branches = model_branches(&ui->model);
    for (int side = 0; branches && side < SIDE_COUNT; side++) {
        size_t count = 0;
        state->lists[side] =
            callers_find(ui->model.shown, branches, state->listed, (enum side)side, &count);
        state->counts[side] = state->lists[side] ? count : 0;
        ui->model.starved |= !state->lists[side];
    }
}

/* The cursor is on the chosen function if the list has it, and otherwise on the costliest. */
static void find_cursor(struct ui *ui)
{
    struct callers_state *state = &ui->callers;
    if (state->counts[state->side] == 0 && state->counts[!state->side] > 0)
        state->side = !state->side;
    state->cursor = 0;
    for (size_t row = 0; state->moved && row < state->counts[state->side]; row++)
        if (state->lists[state->side][row].function == ui->model.chosen)
            state->cursor = row;
}

static void draw_row(struct ui *ui, struct pen line, const struct field *fields,
                     const struct call_edge *neighbour)
{
    const struct function *functions = ui->model.shown->functions;
    const struct function *function = &functions[neighbour->function];
    sheet_running_mark(line, function);
    struct pen name = sheet_cell(line, &fields[FIELD_NAME]);
    ui_draw_name(ui, &name, neighbour->function);
    sheet_position(sheet_cell(line, &fields[FIELD_POSITION]), function);
    sheet_figure(sheet_cell(line, &fields[FIELD_CALLS]), UNIT_COUNT, neighbour->calls);
    if (neighbour->function == subject(ui)) {
        struct pen note = sheet_cell(line, &fields[FIELD_SHARE]);
        pen_right(&note, STYLE_FAINT, "itself");
        return;
    }
    sheet_figure(sheet_cell(line, &fields[FIELD_AVERAGE]), UNIT_TIME,
                 column_average(neighbour->incl_ns, neighbour->calls));
    sheet_figure(sheet_cell(line, &fields[FIELD_COST]), UNIT_TIME, neighbour->incl_ns);
    sheet_share(sheet_cell(line, &fields[FIELD_SHARE]), neighbour->incl_ns,
                functions[subject(ui)].metrics[METRIC_INCL]);
}

static void draw_side(struct ui *ui, enum side side, struct pen titles, size_t end)
{
    const struct callers_state *state = &ui->callers;
    struct field fields[FIELD_COUNT] = {
        [FIELD_NAME] = { .title = side == SIDE_CALLERS ? "CALLERS" : "CALLEES", .is_text = true },
        [FIELD_POSITION] = ui_field(ui, COLUMN_POSITION),
        [FIELD_CALLS] = ui_field(ui, COLUMN_CALLS),
        [FIELD_AVERAGE] = ui_field(ui, COLUMN_AVG_INCL),
        [FIELD_COST] = ui_field(ui, COLUMN_INCL),
        [FIELD_SHARE] = { .title = "SHARE" },
    };
    const struct claim claims[] = {
        { FIELD_NAME, 14 },
        { FIELD_COST, SHEET_TIME_WIDTH },
        { FIELD_CALLS, SHEET_COUNT_WIDTH },
        { FIELD_SHARE, SHEET_SHARE_WIDTH },
        { FIELD_POSITION, MIN(ui->wants.file_and_line, 32) },
        { FIELD_AVERAGE, SHEET_TIME_WIDTH },
        { FIELD_NAME, MIN(ui->wants.name, 32) },
        { FIELD_CALLS, ui->wants.calls },
        { FIELD_SHARE, 20 },
        { FIELD_POSITION, ui->wants.position },
        { FIELD_NAME, SHEET_ALL },
    };
    sheet_fit(fields, FIELD_COUNT, claims, ARRAY_LENGTH(claims), titles.end);
    sheet_titles(titles, fields, FIELD_COUNT);

    const struct window *window = &state->windows[side];
    for (size_t row = window->first; row < end; row++)
        draw_row(ui, window_pen(window, row), fields, &state->lists[side][row]);
    struct pen first = window_pen(window, window->first);
    if (state->counts[side] == 0)
        pen_text(&first, STYLE_FAINT, " none");
    else if (side == state->side)
        sheet_select(window_pen(window, state->cursor));
}

static void draw(struct ui *ui, struct area area)
{
    struct callers_state *state = &ui->callers;
    const struct snapshot *snapshot = ui->model.shown;
    list_neighbours(ui);
    find_cursor(ui);
    sheet_summary(&area, snapshot, subject(ui));

    /* The callers get half of the rows, and any more that the callees do not need. */
    const int callers = (int)MAX(1, state->counts[SIDE_CALLERS]) + 2;
    const int callees = (int)MAX(1, state->counts[SIDE_CALLEES]) + 1;
    struct area areas[SIDE_COUNT];
    areas[SIDE_CALLERS] =
        area_take_top(&area, MIN(callers, MAX(area.height / 2, area.height - callees)));
    areas[SIDE_CALLEES] = area;

    struct pen titles[SIDE_COUNT];
    size_t ends[SIDE_COUNT];
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct window *window = &state->windows[side];
        titles[side] = area_next_line(&areas[side]);
        ends[side] = window_follow(
            window, areas[side], side == (int)state->side ? state->cursor : 0, state->counts[side]);
        for (size_t row = window->first; row < ends[side]; row++)
            sheet_measure(&ui->wants, &snapshot->functions[state->lists[side][row].function]);
    }
    for (int side = 0; side < SIDE_COUNT; side++)
        draw_side(ui, (enum side)side, titles[side], ends[side]);
}

static void choose(struct ui *ui, enum side side, size_t row)
{
    struct callers_state *state = &ui->callers;
    if (row >= state->counts[side])
        return;
    state->side = side;
    state->cursor = row;
    state->moved = true;
    ui->model.chosen = state->lists[side][row].function;
}

/* Up and down treat the two lists as one. */
static void move(struct ui *ui, enum motion motion)
{
    const struct callers_state *state = &ui->callers;
    const size_t callers = state->counts[SIDE_CALLERS];
    if (motion == MOVE_LEFT || motion == MOVE_RIGHT) {
        choose(ui, motion == MOVE_LEFT ? SIDE_CALLERS : SIDE_CALLEES, 0);
        return;
    }
    const size_t row = window_step(&state->windows[state->side],
                                   state->cursor + (state->side == SIDE_CALLEES ? callers : 0),
                                   callers + state->counts[SIDE_CALLEES], motion);
    if (row < callers)
        choose(ui, SIDE_CALLERS, row);
    else
        choose(ui, SIDE_CALLEES, row - callers);
}

static void enter(struct ui *ui)
{
    const struct callers_state *state = &ui->callers;
    if (state->cursor < state->counts[state->side] &&
        state->lists[state->side][state->cursor].function != subject(ui))
        walk_to(ui, state->lists[state->side][state->cursor].function);
}

static bool back(struct ui *ui)
{
    struct callers_state *state = &ui->callers;
    ui->model.chosen = subject(ui);
    if (state->trail_length == 1)
        return false;
    state->side = state->trail[--state->trail_length].side;
    state->moved = true;
    return true;
}

static void click(struct ui *ui, int x, int y)
{
    (void)x;
    const struct callers_state *state = &ui->callers;
    for (int side = 0; side < SIDE_COUNT; side++) {
        const size_t row = window_row_at(&state->windows[side], y, SIZE_MAX);
        if (side == (int)state->side && row == state->cursor)
            enter(ui);
        else
            choose(ui, (enum side)side, row);
    }
}

static void free_state(struct ui *ui)
{
    free_lists(&ui->callers);
    free(ui->callers.trail);
}

const struct view view_callers = {
    .title = "Callers and callees",
    .enter_label = "Walk",
    .draw = draw,
    .move = move,
    .enter = enter,
    .back = back,
    .click = click,
    .free = free_state,
};
