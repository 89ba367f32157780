/* opcodes.c - opcodes and their pairs side by side, for the program or for one function. */
#include <sys/param.h>

#include "ui/state.h"

enum {
    OPCODE_WIDTH = 10,
    BOTH_LEAST_WIDTH = 80, /* a narrower screen shows one table at a time */
    LEFT_PERCENT = 54,
};

static const struct line_table_kind *const opcode_tables[OPCODE_TABLES] = { &line_table_of_opcodes,
                                                                            &line_table_of_pairs };

static void update_line_tables(struct ui *ui, uint32_t function)
{
    struct opcodes_state *state = &ui->opcodes;
    if (state->version == ui->model.version && state->function == function)
        return;
    state->version = ui->model.version;
    state->function = function;
    for (size_t i = 0; i < OPCODE_TABLES; i++) {
        struct opcode_table *table = &state->tables[i];
        line_table_free(&table->line_table);
        table->sort = table->sort ? table->sort : opcode_tables[i]->sort;
        if (line_table_build(&table->line_table, opcode_tables[i], ui->model.shown, function))
            line_table_sort(&table->line_table, table->sort, table->reversed);
        else
            ui->model.starved = true;
    }
}

static void fit_fields(struct opcode_table *table, const struct line_table_kind *kind, int x,
                       int width)
{
    const size_t count = kind->column_count;
    struct claim claims[2 * LINE_TABLE_MOST_COLUMNS] = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct line_table_column *column = kind->columns[i];
        table->fields[i] = (struct field){ .title = column->title, .is_text = !column->value };
        if (column == table->sort)
            table->fields[i].sort_mark = sheet_sort_mark(!column->value, table->reversed);
        const int least = column->value ? sheet_width(column->unit) : OPCODE_WIDTH;
        const bool can_grow = column->value && column->unit != UNIT_TIME;
        claims[i] = (struct claim){ (int)i, least };
        claims[count + i] = (struct claim){ (int)i, can_grow ? 2 * least + 2 : least + 1 };
    }
    sheet_fit(table->fields, count, claims, 2 * count, width);
    for (size_t i = 0; i < count; i++)
        table->fields[i].x += x;
}

static void draw_row(const struct opcode_table *table, const struct line_table_kind *kind,
                     struct pen line, const struct line_table_row *row)
{
    for (size_t i = 0; i < kind->column_count; i++) {
        const struct line_table_column *column = kind->columns[i];
        struct pen cell = sheet_cell(line, &table->fields[i]);
        char buffer[SNAPSHOT_POSITION_SIZE];
        if (column->value)
            sheet_figure(cell, column->unit, column->value(&table->line_table, row));
        else
            pen_text(&cell, row == &table->line_table.total ? STYLE_STRONG : STYLE_PLAIN,
                     column->text(&table->line_table, row, buffer));
    }
}

static void draw_table(struct ui *ui, size_t index, struct area area, int x, int width)
{
    struct opcode_table *table = &ui->opcodes.tables[index];
    const struct line_table_kind *kind = opcode_tables[index];
    table->x = x;
    table->width = width;
    fit_fields(table, kind, x, width);
    sheet_titles(pen_part(area_next_line(&area), x, width), table->fields, kind->column_count);
    if (width == 0 || !table->line_table.rows)
        return;
    draw_row(table, kind, area_next_line(&area), &table->line_table.total);

    const size_t count = table->line_table.count;
    table->cursor = MIN(table->cursor, count ? count - 1 : 0);
    const size_t end = window_follow(&table->window, area, table->cursor, count);
    for (size_t row = table->window.first; row < end; row++)
        draw_row(table, kind, window_pen(&table->window, row), &table->line_table.rows[row]);
    if (count && index == ui->opcodes.active)
        sheet_select(pen_part(window_pen(&table->window, table->cursor), x, width));
}

static void draw(struct ui *ui, struct area area)
{
    struct opcodes_state *state = &ui->opcodes;
    const uint32_t function =
        state->of_selection ? model_selected(&ui->model) : LINE_TABLE_ALL_FUNCTIONS;
    if (function == NO_FUNCTION) {
        ui_draw_empty(ui, area);
        return;
    }
    update_line_tables(ui, function);
    struct pen heading = area_next_line(&area);
    if (state->of_selection)
        sheet_heading(heading, &ui->model.shown->functions[function]);
    else
        pen_text(&heading, STYLE_STRONG, " The whole program");

    const int width = area.canvas->width;
    const int left =
        width >= BOTH_LEAST_WIDTH ? width * LEFT_PERCENT / 100 : (state->active == 0 ? width : 0);
    draw_table(ui, 0, area, 0, left);
    draw_table(ui, 1, area, left, width - left);
}

static void move(struct ui *ui, enum motion motion)
{
    struct opcode_table *table = &ui->opcodes.tables[ui->opcodes.active];
    if (motion == MOVE_LEFT || motion == MOVE_RIGHT)
        ui->opcodes.active = motion == MOVE_RIGHT;
    else
        table->cursor = window_step(&table->window, table->cursor, table->line_table.count, motion);
}

static void enter(struct ui *ui)
{
    ui->opcodes.of_selection = !ui->opcodes.of_selection;
    if (ui->opcodes.of_selection)
        ui->model.chosen = model_selected(&ui->model);
}

static void sort_by(struct ui *ui, size_t field)
{
    struct opcode_table *table = &ui->opcodes.tables[ui->opcodes.active];
    const struct line_table_kind *kind = opcode_tables[ui->opcodes.active];
    if (field >= kind->column_count || !table->line_table.rows)
        return;
    table->reversed = table->sort == kind->columns[field] && !table->reversed;
    table->sort = kind->columns[field];
    table->cursor = 0;
    line_table_sort(&table->line_table, table->sort, table->reversed);
}

/* The keys for name, calls, time and average time mean their like here. */
static bool sort(struct ui *ui, const struct column *column, int step)
{
    const struct line_table_kind *kind = opcode_tables[ui->opcodes.active];
    const struct line_table_column *present = ui->opcodes.tables[ui->opcodes.active].sort;
    const size_t count = kind->column_count;
    const bool is_average =
        column == &columns[COLUMN_AVG_EXCL] || column == &columns[COLUMN_AVG_INCL];
    size_t found = count;
    for (size_t i = 0; i < count; i++) {
        const struct line_table_column *other = kind->columns[i];
        if (!column && other == present)
            found = (i + count + (size_t)step) % count;
        else if (column && !column->value == !other->value && column->unit == other->unit &&
                 (found == count || is_average))
            found = i;
    }
    sort_by(ui, found);
    return true;
}

static void click(struct ui *ui, int x, int y)
{
    struct opcodes_state *state = &ui->opcodes;
    state->active = state->tables[1].width > 0 && x >= state->tables[1].x;
    struct opcode_table *table = &state->tables[state->active];
    const size_t row = window_row_at(&table->window, y, table->line_table.count);
    if (y == table->window.area.top - 2)
        sort_by(ui, sheet_field_at(table->fields, opcode_tables[state->active]->column_count, x));
    else if (row < table->line_table.count)
        table->cursor = row;
}

static void free_state(struct ui *ui)
{
    for (size_t i = 0; i < OPCODE_TABLES; i++)
        line_table_free(&ui->opcodes.tables[i].line_table);
}

const struct view view_opcodes = {
    .title = "Opcodes",
    .enter_label = "Function/all",
    .draw = draw,
    .move = move,
    .enter = enter,
    .sort = sort,
    .click = click,
    .free = free_state,
};
