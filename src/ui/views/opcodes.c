/* opcodes.c - opcodes and their pairs side by side, for the program or for one function. */
#include <sys/param.h>

#include "analysis/line_tables.h"
#include "ui/function_list.h"
#include "ui/view.h"

enum {
    TABLE_COUNT = 2,
    OPCODE_WIDTH = 10,
    BOTH_LEAST_WIDTH = 80, /* a narrower screen shows one table at a time */
    LEFT_PERCENT = 54,
};

struct opcode_table {
    const struct line_table_kind *kind;
    struct line_table rows;
    const struct line_table_column *sort;
    bool reversed;
    struct layout layout;
    struct viewport viewport;
};

struct opcodes_state {
    struct opcode_table tables[TABLE_COUNT];
    size_t active;
    bool of_selection;
    uint32_t function; /* what the rows are of, at this version of the model */
    unsigned version;
};

static void update_rows(struct opcodes_state *state, struct model *model, uint32_t function)
{
    if (state->version == model->version && state->function == function)
        return;
    state->version = model->version;
    state->function = function;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        struct opcode_table *table = &state->tables[i];
        line_table_free(&table->rows);
        table->kind = i == 0 ? &line_table_of_opcodes : &line_table_of_pairs;
        table->sort = table->sort ? table->sort : table->kind->sort;
        if (function == NO_FUNCTION)
            continue;
        if (line_table_build(&table->rows, table->kind, model->shown, function))
            line_table_sort(&table->rows, table->sort, table->reversed);
        else
            model->out_of_memory = true;
    }
}

static void fit_fields(struct opcode_table *table)
{
    struct layout *layout = &table->layout;
    for (int i = 0; i < (int)table->kind->column_count; i++) {
        const struct line_table_column *column = table->kind->columns[i];
        layout_add(layout, (struct layout_field){ column->title, column->unit,
                                                  .is_text = column->text != NULL });
        if (column == table->sort)
            layout->fields[i].sort_mark = layout_sort_mark(column->text != NULL, table->reversed);
        layout_claim(layout, i, column->text ? OPCODE_WIDTH : layout_least_width(column->unit));
    }
    for (int i = 0; i < layout->count; i++) {
        const struct layout_field *field = &layout->fields[i];
        const int least = field->is_text ? OPCODE_WIDTH : layout_least_width(field->unit);
        layout_claim(layout, i,
                     field->is_text || field->unit == UNIT_TIME ? least + 1 : 2 * least + 2);
    }
}

static void draw_row(const struct opcode_table *table, struct pen line,
                     const struct line_table_row *row)
{
    for (int i = 0; i < table->layout.count; i++) {
        const struct line_table_column *column = table->kind->columns[i];
        struct pen cell = layout_cell(&table->layout, line, i);
        if (!column->text)
            layout_draw_figure(&table->layout, line, i,
                               line_table_value(&table->rows, column, row));
        else
            pen_text(&cell, row == &table->rows.total ? STYLE_STRONG : STYLE_PLAIN,
                     column->text(&table->rows, row));
    }
}

static void draw_table(struct opcode_table *table, bool is_active, struct area area, int x,
                       int width)
{
    struct viewport *viewport = &table->viewport;
    table->layout = (struct layout){ .x = x, .room = width };
    fit_fields(table);
    layout_finish(&table->layout, pen_part(area_next_line(&area), x, width));
    if (width == 0 || !table->rows.rows)
        return;
    draw_row(table, area_next_line(&area), &table->rows.total);
    viewport_follow(viewport, area, table->rows.count);
    for (size_t row = viewport->first; row < viewport->end; row++)
        draw_row(table, viewport_pen(viewport, row), &table->rows.rows[row]);
    if (is_active && viewport->count)
        widget_highlight(pen_part(viewport_pen(viewport, viewport->cursor), x, width));
}

static void draw(struct ui *ui, struct area area)
{
    struct opcodes_state *state = ui->view_state;
    const uint32_t function =
        state->of_selection ? model_selected(&ui->model) : LINE_TABLE_ALL_FUNCTIONS;
    update_rows(state, &ui->model, function);
    if (function == NO_FUNCTION) {
        function_list_draw_empty(ui, area);
        return;
    }
    struct pen heading = area_next_line(&area);
    if (state->of_selection)
        widget_heading(heading, &ui->model.shown->functions[function]);
    else
        pen_text(&heading, STYLE_STRONG, " The whole program");

    const int width = area.canvas->width;
    const int left =
        width >= BOTH_LEAST_WIDTH ? width * LEFT_PERCENT / 100 : (state->active == 0 ? width : 0);
    draw_table(&state->tables[0], state->active == 0, area, 0, left);
    draw_table(&state->tables[1], state->active == 1, area, left, width - left);
}

static void move(struct ui *ui, enum motion motion)
{
    struct opcodes_state *state = ui->view_state;
    struct viewport *viewport = &state->tables[state->active].viewport;
    if (motion == MOVE_LEFT || motion == MOVE_RIGHT)
        state->active = motion == MOVE_RIGHT;
    else
        viewport->cursor = viewport_step(viewport, viewport->cursor, viewport->count, motion);
}

static void enter(struct ui *ui)
{
    struct opcodes_state *state = ui->view_state;
    state->of_selection = !state->of_selection;
    if (state->of_selection)
        ui->model.chosen = model_selected(&ui->model);
}

static void sort_by(struct opcode_table *table, int field)
{
    if (field >= table->layout.count || !table->rows.rows)
        return;
    table->reversed = table->sort == table->kind->columns[field] && !table->reversed;
    table->sort = table->kind->columns[field];
    table->viewport.cursor = 0;
    line_table_sort(&table->rows, table->sort, table->reversed);
}

/* A sort key picks the first column with the same unit, or for an average the last. */
static bool sort(struct ui *ui, const struct column *column, int step)
{
    struct opcodes_state *state = ui->view_state;
    struct opcode_table *table = &state->tables[state->active];
    const int count = table->layout.count;
    const bool is_average =
        column == &columns[COLUMN_AVG_EXCL] || column == &columns[COLUMN_AVG_INCL];
    int found = count;
    for (int i = 0; i < count; i++) {
        const struct line_table_column *other = table->kind->columns[i];
        if (!column && other == table->sort)
            found = (i + count + step) % count;
        else if (column &&
                 (column->text ? other->text != NULL
                               : !other->text && other->unit == column_unit(column)) &&
                 (found == count || is_average))
            found = i;
    }
    sort_by(table, found);
    return true;
}

static void click(struct ui *ui, int x, int y)
{
    struct opcodes_state *state = ui->view_state;
    const struct layout *right = &state->tables[1].layout;
    state->active = right->fields[0].width > 0 && x >= right->x;
    struct opcode_table *table = &state->tables[state->active];
    const size_t row = viewport_row_at(&table->viewport, y);
    if (y == table->viewport.area.top - 2)
        sort_by(table, layout_field_at(&table->layout, x));
    else if (row < table->rows.count)
        table->viewport.cursor = row;
}

static void free_state(void *memory)
{
    struct opcodes_state *state = memory;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        line_table_free(&state->tables[i].rows);
}

const struct view view_opcodes = {
    .title = "Opcodes",
    .enter_label = "Function/all",
    .needs = CONTENT_OPCODES,
    .state_size = sizeof(struct opcodes_state),
    .draw = draw,
    .move = move,
    .enter = enter,
    .sort = sort,
    .click = click,
    .free = free_state,
};
