/* changes.c - how each function changed from a base profile. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "ui/state.h"

bool ui_compare(struct ui *ui, const struct snapshot *base, const struct snapshot *now)
{
    struct changes_state *state = &ui->changes;
    if (!compare_build(&state->comparison, base, now))
        return false;
    state->shown = calloc(state->comparison.count + 1, sizeof *state->shown);
    ui_open(ui, VIEW_CHANGES);
    return state->shown != NULL;
}

static uint32_t index_now(const struct ui *ui, const struct change *change)
{
    return change->now ? (uint32_t)(change->now - ui->changes.comparison.now->functions)
                       : NO_FUNCTION;
}

static bool matches(struct ui *ui, const struct change *change)
{
    if (change->now)
        return model_matches(&ui->model, index_now(ui, change));
    return model_filter_is_in(&ui->model, change->base->name) ||
           model_filter_is_in(&ui->model, change->base->source->file);
}

static void list_rows(struct ui *ui)
{
    struct changes_state *state = &ui->changes;
    const struct model *model = &ui->model;
    if (state->sort != model->sort || state->reversed != model->reversed)
        ui->model.starved |= !compare_sort(&state->comparison, model->sort, model->reversed);
    else if (strcmp(state->filter, model->filter) == 0)
        return;
    state->sort = model->sort;
    state->reversed = model->reversed;
    memcpy(state->filter, model->filter, sizeof state->filter);
    state->count = 0;
    for (size_t i = 0; i < state->comparison.count; i++)
        if (matches(ui, &state->comparison.rows[i]))
            state->shown[state->count++] = (uint32_t)i;
}

static const struct change *change_at(const struct ui *ui, size_t row)
{
    return &ui->changes.comparison.rows[ui->changes.shown[row]];
}

static size_t find_cursor(const struct ui *ui)
{
    const uint32_t chosen = ui->model.chosen;
    for (size_t row = 0; row < ui->changes.count; row++) {
        const struct change *change = change_at(ui, row);
        if (chosen != NO_FUNCTION ? index_now(ui, change) == chosen
                                  : !change->now && change->base == ui->changes.vanished)
            return row;
    }
    return 0;
}

/* The name, the mark and the sorted column come first; of the other figures, the differences. */
static int rank_of(const struct ui *ui, const struct compare_column *column)
{
    if (column->column == &columns[COLUMN_NAME])
        return 0;
    if (column->aspect == COMPARE_MARK || column->column == ui->model.sort)
        return 1;
    return column->aspect == COMPARE_TEXT ? 2 : column->aspect == COMPARE_DIFFERENCE ? 3 : 4;
}

static void fit_fields(struct ui *ui, int width, size_t end)
{
    struct changes_state *state = &ui->changes;
    struct claim claims[COMPARE_COLUMN_COUNT + 6];
    size_t count = 0;
    int name = 0, position = 0;
    for (int rank = 0; rank <= 4; rank++) {
        for (int i = 0; i < COMPARE_COLUMN_COUNT; i++) {
            const struct compare_column *column = &compare_columns[i];
            if (rank_of(ui, column) != rank)
                continue;
            const bool has_mark =
                column->aspect == COMPARE_TEXT || column->aspect == COMPARE_DIFFERENCE;
            state->fields[i] = (struct field){
                .title = column->title,
                .is_text = column->aspect == COMPARE_TEXT || column->aspect == COMPARE_MARK,
                .sort_mark = has_mark ? ui_sort_mark(ui, column->column) : 0,
            };
            /* A sort mark must not join two titles. */
            int least = (int)strlen(column->title) + (state->fields[i].sort_mark != 0);
            char buffer[SNAPSHOT_POSITION_SIZE];
            for (size_t row = state->window.first; row < end; row++)
                least = MAX(least, (int)strlen(compare_cell(column, change_at(ui, row), buffer)));
            if (column->column == &columns[COLUMN_NAME]) {
                name = i;
                least = MIN(ui->wants.name, 18);
            } else if (column->aspect == COMPARE_TEXT) {
                position = i;
                least = MIN(ui->wants.file_and_line, 14);
            }
            if (compare_column_is_shown(column, ui->model.sort) &&
                (!column->column || compare_has(&state->comparison, column->column)))
                claims[count++] = (struct claim){ i, MAX(1, least) };
        }
    }
    claims[count++] = (struct claim){ position, MIN(ui->wants.file_and_line, 32) };
    claims[count++] = (struct claim){ name, MIN(ui->wants.name, 40) };
    claims[count++] = (struct claim){ position, MIN(ui->wants.position, 40) };
    claims[count++] = (struct claim){ name, ui->wants.name };
    claims[count++] = (struct claim){ position, ui->wants.position };
    claims[count++] = (struct claim){ name, SHEET_ALL };
    sheet_fit(state->fields, COMPARE_COLUMN_COUNT, claims, count, width);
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

static void draw_row(const struct ui *ui, struct pen line, const struct change *change)
{
    for (size_t i = 0; i < COMPARE_COLUMN_COUNT; i++) {
        const struct compare_column *column = &compare_columns[i];
        struct pen cell = sheet_cell(line, &ui->changes.fields[i]);
        char buffer[SNAPSHOT_POSITION_SIZE];
        if (column->column == &columns[COLUMN_NAME])
            sheet_name(&cell, change_function(change));
        else if (column->aspect == COMPARE_TEXT)
            sheet_position(cell, change_function(change));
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
    struct changes_state *state = &ui->changes;
    list_rows(ui);
    state->cursor = find_cursor(ui);
    draw_totals(&state->comparison, area_next_line(&area));
    if (compare_caveat(&state->comparison)) {
        struct pen line = area_next_line(&area);
        pen_format(&line, STYLE_WARNING, " %s", compare_caveat(&state->comparison));
    }

    const struct pen titles = area_next_line(&area);
    const size_t end = window_follow(&state->window, area, state->cursor, state->count);
    for (size_t row = state->window.first; row < end; row++)
        sheet_measure(&ui->wants, change_function(change_at(ui, row)));
    fit_fields(ui, area.canvas->width, end);
    sheet_titles(titles, state->fields, COMPARE_COLUMN_COUNT);

    for (size_t row = state->window.first; row < end; row++)
        draw_row(ui, window_pen(&state->window, row), change_at(ui, row));
    if (state->count)
        sheet_select(window_pen(&state->window, state->cursor));
    else
        ui_draw_empty(ui, area);
}

static void choose(struct ui *ui, size_t row)
{
    if (row >= ui->changes.count)
        return;
    const struct change *change = change_at(ui, row);
    ui->changes.cursor = row;
    ui->changes.vanished = change->now ? NULL : change->base;
    ui->model.chosen = index_now(ui, change);
}

static void move(struct ui *ui, enum motion motion)
{
    const struct changes_state *state = &ui->changes;
    choose(ui, window_step(&state->window, state->cursor, state->count, motion));
}

static void enter(struct ui *ui)
{
    choose(ui, ui->changes.cursor);
    if (ui->changes.vanished)
        ui_tell(ui, false, "this function ran only in the base profile");
    else if (ui->changes.count)
        callers_open(ui, ui->model.chosen);
}

static void click(struct ui *ui, int x, int y)
{
    const struct changes_state *state = &ui->changes;
    const size_t field = sheet_field_at(state->fields, COMPARE_COLUMN_COUNT, x);
    if (y != state->window.area.top - 1)
        choose(ui, window_row_at(&state->window, y, state->count));
    else if (field < COMPARE_COLUMN_COUNT && compare_columns[field].column)
        model_sort(&ui->model, compare_columns[field].column);
}

static void free_state(struct ui *ui)
{
    compare_free(&ui->changes.comparison);
    free(ui->changes.shown);
}

const struct view view_changes = {
    .title = "Changes",
    .enter_label = "Callers",
    .draw = draw,
    .move = move,
    .enter = enter,
    .click = click,
    .free = free_state,
};
