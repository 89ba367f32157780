/*
 * margin.c - the figures beside the source: those of each line where lines were counted, and
 * otherwise those of each function where it is defined.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "ui/state.h"

enum {
    TEXT_LEAST_WIDTH = 32, /* the margin gets what the text and the line numbers leave */
    NUMBERS_WIDTH = 8,
    ROOMY_WIDTH = 130,
    HEAT_STEP = 4, /* each cooler colour starts at this part of the one before */
};

enum {
    FIELD_CALLS,
    FIELD_COST,
    FIELD_COUNT
};

/* Cuts the fields off the left of the titles' line. */
static void fit(struct pen *titles, struct field *fields, size_t count, const struct claim *claims,
                size_t claim_count)
{
    const int room = titles->end - TEXT_LEAST_WIDTH - NUMBERS_WIDTH;
    if (room > SHEET_TIME_WIDTH)
        sheet_fit(fields, count, claims, claim_count, room);
    sheet_titles(*titles, fields, count);
    for (size_t i = 0; i < count; i++)
        titles->x += fields[i].width ? fields[i].width + 1 : 0;
}

/* Where one line defines several functions, the margin has the costliest. */
static void draw_definitions(struct ui *ui, struct pen *titles, size_t end)
{
    const struct snapshot *snapshot = ui->model.shown;
    const struct window *window = &ui->source.window;
    struct field fields[FIELD_COUNT] = { [FIELD_CALLS] = ui_field(ui, COLUMN_CALLS),
                                         [FIELD_COST] = { .title = ui->model.weight->title } };
    const struct claim claims[] = { { FIELD_COST, sheet_width(ui->model.weight->unit) },
                                    { FIELD_CALLS, SHEET_COUNT_WIDTH } };
    fit(titles, fields, FIELD_COUNT, claims, FIELD_COUNT);

    uint32_t *defined = calloc(end - window->first + 1, sizeof *defined);
    ui->model.starved |= !defined;
    for (uint32_t i = 0; defined && i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (function->source != ui->source.source || function->line <= window->first ||
            function->line > end || !function_has_row(function))
            continue;
        uint32_t *best = &defined[function->line - 1 - window->first];
        if (*best == NO_FUNCTION ||
            function->metrics[METRIC_EXCL] > snapshot->functions[*best].metrics[METRIC_EXCL])
            *best = i;
    }
    for (size_t row = window->first; defined && row < end; row++) {
        if (defined[row - window->first] == NO_FUNCTION)
            continue;
        const struct function *function = &snapshot->functions[defined[row - window->first]];
        const struct pen line = window_pen(window, row);
        sheet_running_mark(line, function);
        sheet_figure(sheet_cell(line, &fields[FIELD_CALLS]), UNIT_COUNT,
                     function->metrics[METRIC_CALLS]);
        sheet_figure(sheet_cell(line, &fields[FIELD_COST]), ui->model.weight->unit,
                     ui->model.weight->value(function));
    }
    free(defined);
}

static void add_line(struct line_table_row *row, const struct line *line)
{
    row->count += line->hits;
    row->excl_ns += line->excl_ns;
    row->fallbacks += line->fallbacks;
    row->c_calls += line->c_calls;
}

/* A column that is 0 throughout the file is the first to give way. */
static void fit_lines(struct pen *titles, struct field *fields, const struct line_table *line_table)
{
    struct claim claims[2 * LINE_TABLE_MOST_COLUMNS] = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < line_table_of_lines.column_count; i++) {
        const struct line_table_column *column = line_table_of_lines.columns[i];
        fields[i] = (struct field){ .title = column->title };
        if (column->value &&
            (column->value(line_table, &line_table->total) || titles->end >= ROOMY_WIDTH))
            claims[count++] = (struct claim){ (int)i, sheet_width(column->unit) };
    }
    for (size_t i = 0, firsts = count; i < firsts && titles->end >= ROOMY_WIDTH; i++)
        claims[count++] = (struct claim){ claims[i].field, claims[i].width + SHEET_COUNT_WIDTH };
    fit(titles, fields, line_table_of_lines.column_count, claims, count);
}

static void draw_heat(struct pen cell, uint64_t excl_ns, uint64_t hottest_ns)
{
    uint64_t threshold = hottest_ns / 2;
    for (int level = 0; level < HEAT_LEVELS; level++, threshold /= HEAT_STEP) {
        if (excl_ns > threshold) {
            pen_restyle(cell, STYLE_HEAT + level);
            return;
        }
    }
}

/* A line that two functions share has the sum of both. */
static void draw_counted_lines(struct ui *ui, struct pen *titles, size_t end)
{
    const struct snapshot *snapshot = ui->model.shown;
    const struct window *window = &ui->source.window;
    struct line_table line_table = { .snapshot = snapshot,
                                     .rows =
                                         calloc(end - window->first + 1, sizeof *line_table.rows) };
    ui->model.starved |= !line_table.rows;
    uint64_t hottest_ns = 0;
    for (size_t i = 0; line_table.rows && i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        if (snapshot->functions[line->function].source != ui->source.source)
            continue;
        hottest_ns = MAX(hottest_ns, line->excl_ns);
        add_line(&line_table.total, line);
        if (line->line > window->first && line->line <= end)
            add_line(&line_table.rows[line->line - 1 - window->first], line);
    }
    struct field fields[LINE_TABLE_MOST_COLUMNS] = { 0 };
    fit_lines(titles, fields, &line_table);

    for (size_t row = window->first; line_table.rows && row < end; row++) {
        const struct line_table_row *figures = &line_table.rows[row - window->first];
        for (size_t i = 0;
             (figures->count || figures->excl_ns) && i < line_table_of_lines.column_count; i++) {
            const struct line_table_column *column = line_table_of_lines.columns[i];
            const struct pen cell = sheet_cell(window_pen(window, row), &fields[i]);
            if (column->value &&
                (column->unit != UNIT_COUNT || column->value(&line_table, figures)))
                sheet_figure(cell, column->unit, column->value(&line_table, figures));
            if (column == line_table_of_lines.sort)
                draw_heat(cell, figures->excl_ns, hottest_ns);
        }
    }
    line_table_free(&line_table);
}

int margin_draw(struct ui *ui, struct pen titles, size_t end)
{
    if (ui->model.shown->contents & CONTENT_LINES)
        draw_counted_lines(ui, &titles, end);
    else
        draw_definitions(ui, &titles, end);
    return titles.x;
}
