/* changes.c - how each function changed from a base profile. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "ui/function_list.h"
#include "ui/view.h"

_Static_assert((int)COMPARE_COLUMN_COUNT <= LAYOUT_MOST_FIELDS, "every column needs a field");

struct changes_state {
    const struct column *sort; /* the order that the comparison's rows are in */
    bool reversed;
    enum profile_clock clock;
    unsigned version; /* of the model, whose filter `shown` has passed */
    uint32_t *shown;  /* indexes of the comparison's rows */
    size_t count;
    uint32_t vanished; /* the selection's index in the base profile, if it ran only there */
    struct layout layout;
};

static uint32_t index_now(const struct model *model, const struct change *change)
{
    return change->now ? (uint32_t)(change->now - model->compared.comparison.now->functions)
                       : NO_FUNCTION;
}

static uint32_t index_if_vanished(const struct model *model, const struct change *change)
{
    return change->now ? NO_FUNCTION
                       : (uint32_t)(change->base - model->compared.comparison.base->functions);
}

static bool matches(struct model *model, const struct change *change)
{
    if (change->now)
        return model_matches(model, index_now(model, change));
    return model_filter_is_in(model, change->base->name) ||
           model_filter_is_in(model, change->base->source->file);
}

static void list_rows(struct changes_state *state, struct model *model)
{
    if (!state->shown)
        state->shown =
            model_allocate(model, model->compared.comparison.count, sizeof *state->shown);
    if (!state->shown)
        return;
    if (state->sort != model->sort || state->reversed != model->reversed ||
        state->clock != model->clock)
        model->out_of_memory |=
            !compare_sort(&model->compared.comparison, model->sort, model->reversed);
    else if (state->version == model->version)
        return;
    state->sort = model->sort;
    state->reversed = model->reversed;
    state->clock = model->clock;
    state->version = model->version;
    state->count = 0;
    for (size_t i = 0; i < model->compared.comparison.count; i++)
        if (matches(model, &model->compared.comparison.rows[i]))
            state->shown[state->count++] = (uint32_t)i;
}

static const struct change *change_at(const struct ui *ui, size_t row)
{
    const struct changes_state *state = ui->view_state;
    return &ui->model.compared.comparison.rows[state->shown[row]];
}

static size_t find_cursor(const struct ui *ui, const struct changes_state *state)
{
    const uint32_t chosen = ui->model.chosen;
    for (size_t row = 0; row < state->count; row++) {
        const struct change *change = change_at(ui, row);
        if (chosen != NO_FUNCTION
                ? index_now(&ui->model, change) == chosen
                : !change->now && index_if_vanished(&ui->model, change) == state->vanished)
            return row;
    }
    return 0;
}

/* Columns get room in the order of their rank, so a narrow screen loses the highest first. */
static int rank_of(const struct ui *ui, const struct compare_column *column)
{
    if (column->column == &columns[COLUMN_NAME])
        return 0;
    if (column->aspect == COMPARE_MARK || column->column == ui->model.sort)
        return 1;
    return column->aspect == COMPARE_TEXT ? 2 : column->aspect == COMPARE_DIFFERENCE ? 3 : 4;
}

static int least_width(const struct ui *ui, const struct compare_column *column,
                       const struct layout_field *field)
{
    if (column->column == &columns[COLUMN_NAME])
        return MAX(1, MIN(ui->widest.name, 18));
    if (column->aspect == COMPARE_TEXT)
        return MAX(1, MIN(ui->widest.file_and_line, 14));
    /* A sort mark must not join two titles. */
    size_t least = MAX(1, strlen(field->title) + (field->sort_mark != 0));
    char buffer[SNAPSHOT_POSITION_SIZE];
    for (size_t row = ui->viewport->first; row < ui->viewport->end; row++) {
        const size_t length = strlen(compare_cell(column, change_at(ui, row), buffer));
        least = MAX(least, length);
    }
    return (int)least;
}

static void fit_fields(const struct ui *ui, struct layout *layout)
{
    *layout = (struct layout){ .room = ui->canvas->width };
    const bool shows_wait = function_list_shows_wait(ui) ||
                            (ui->model.base_waits_matter && ui->model.clock == PROFILE_CLOCK_WALL);
    int name = 0, position = 0;
    for (int i = 0; i < COMPARE_COLUMN_COUNT; i++) {
        const struct compare_column *column = &compare_columns[i];
        const bool has_mark =
            column->aspect == COMPARE_TEXT || column->aspect == COMPARE_DIFFERENCE;
        const struct layout_field field = {
            .title = column->title,
            .is_text = column->aspect == COMPARE_TEXT || column->aspect == COMPARE_MARK,
            .is_absent = (column->column == &columns[COLUMN_WAIT] && !shows_wait) ||
                         !compare_column_is_shown(column, ui->model.sort) ||
                         (column->column && !state_has_column(ui, column->column)),
            .sort_mark = has_mark ? function_list_sort_mark(ui, column->column) : 0,
        };
        layout_add(layout, field);
        name = column->column == &columns[COLUMN_NAME] ? i : name;
        position = column->column == &columns[COLUMN_POSITION] ? i : position;
    }
    for (int rank = 0; rank <= 4; rank++)
        for (int i = 0; i < COMPARE_COLUMN_COUNT; i++)
            if (!layout->fields[i].is_absent && rank_of(ui, &compare_columns[i]) == rank)
                layout_claim(layout, i, least_width(ui, &compare_columns[i], &layout->fields[i]));
    layout_claim(layout, position, MIN(ui->widest.file_and_line, 32));
    layout_claim(layout, name, MIN(ui->widest.name, 40));
    layout_claim(layout, position, MIN(ui->widest.position, 40));
    layout_claim(layout, name, ui->widest.name);
    layout_claim(layout, position, ui->widest.position);
    layout_claim(layout, name, PEN_REST);
}

static enum style style_of(const struct compare_column *column, const struct change *change)
{
    if (column->aspect == COMPARE_MARK)
        return STYLE_WARNING;
    if (column->aspect == COMPARE_NOW)
        return STYLE_PLAIN;
    const struct difference difference = change_difference(change, column->column);
    const uint64_t size = difference_size(difference);
    if (size == 0 || size == COLUMN_ABSENT)
        return STYLE_FAINT;
    return difference.now < difference.base ? STYLE_GOOD : STYLE_ERROR;
}

static void draw_row(const struct layout *layout, struct pen line, const struct change *change)
{
    for (int i = 0; i < COMPARE_COLUMN_COUNT; i++) {
        const struct compare_column *column = &compare_columns[i];
        struct pen cell = layout_cell(layout, line, i);
        char buffer[SNAPSHOT_POSITION_SIZE];
        if (column->column == &columns[COLUMN_NAME])
            widget_name(&cell, change_function(change));
        else if (column->aspect == COMPARE_TEXT)
            widget_position(cell, change_function(change));
        else
            pen_right(&cell, style_of(column, change), compare_cell(column, change, buffer));
    }
}

static void draw_totals(const struct comparison *comparison, struct pen line)
{
    const struct difference total = { comparison->base->total_ns, comparison->now->total_ns };
    pen_text(&line, STYLE_ACCENT, " Total ");
    pen_format(&line, STYLE_PLAIN, "%s, was %s: ", units_format(UNIT_TIME, total.now).text,
               units_format(UNIT_TIME, total.base).text);
    pen_format(&line, total.now <= total.base ? STYLE_GOOD : STYLE_ERROR, "%s (%s)",
               difference_format(total, UNIT_TIME).text, difference_format_share(total).text);
    pen_text(&line, STYLE_ACCENT, "  Base ");
    pen_elide(&line, STYLE_PLAIN, comparison->base->command);
}

static void draw(struct ui *ui, struct area area)
{
    struct changes_state *state = ui->view_state;
    struct viewport *viewport = ui->viewport;
    list_rows(state, &ui->model);
    viewport->cursor = find_cursor(ui, state);
    draw_totals(&ui->model.compared.comparison, area_next_line(&area));
    if (compare_caveat(&ui->model.compared.comparison)) {
        struct pen line = area_next_line(&area);
        pen_format(&line, STYLE_WARNING, " %s", compare_caveat(&ui->model.compared.comparison));
    }

    const struct pen titles = area_next_line(&area);
    viewport_follow(viewport, area, state->count);
    for (size_t row = viewport->first; row < viewport->end; row++)
        function_list_measure(ui, change_function(change_at(ui, row)));
    fit_fields(ui, &state->layout);
    layout_finish(&state->layout, titles);
    for (size_t row = viewport->first; row < viewport->end; row++)
        draw_row(&state->layout, viewport_pen(viewport, row), change_at(ui, row));
    function_list_draw_cursor(ui);
}

/* The base profile has other tracks, so a comparison cannot be narrowed. */
static bool exists(const struct ui *ui)
{
    return ui->model.compared.comparison.base && !model_is_narrowed(&ui->model);
}

static void select_row(struct ui *ui, size_t row)
{
    struct changes_state *state = ui->view_state;
    const struct change *change = change_at(ui, row);
    state->vanished = index_if_vanished(&ui->model, change);
    ui->model.chosen = index_now(&ui->model, change);
}

static void enter(struct ui *ui)
{
    const struct changes_state *state = ui->view_state;
    if (state->count)
        select_row(ui, ui->viewport->cursor);
    if (state->vanished != NO_FUNCTION)
        state_tell(ui, false, "this function ran only in the base profile");
    else if (state->count)
        view_open_at(ui, VIEW_CALLERS, ui->model.chosen);
}

static void click_title(struct ui *ui, int x)
{
    const struct changes_state *state = ui->view_state;
    const int field = layout_field_at(&state->layout, x);
    if (field < COMPARE_COLUMN_COUNT && compare_columns[field].column)
        model_sort(&ui->model, compare_columns[field].column);
}

static void free_state(void *memory)
{
    struct changes_state *state = memory;
    free(state->shown);
}

const struct view view_changes = {
    .title = "Changes",
    .enter_label = "Callers",
    .state_size = sizeof(struct changes_state),
    .draw = draw,
    .exists = exists,
    .select = select_row,
    .enter = enter,
    .click_title = click_title,
    .free = free_state,
};
