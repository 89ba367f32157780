#include "ui/views/gutter.h"

#include <stdlib.h>
#include <sys/param.h>

#include "analysis/line_tables.h"
#include "ui/function_list.h"
#include "ui/widgets.h"

enum {
    TEXT_LEAST_WIDTH = 40, /* with the line numbers; the gutter may have the rest */
    ROOMY_WIDTH = 130,
    HEAT_STEP = 4, /* each colour's threshold is the hotter one's, divided by this */
};

static int room_in(struct pen titles)
{
    return titles.end > TEXT_LEAST_WIDTH + TIME_WIDTH ? titles.end - TEXT_LEAST_WIDTH : 0;
}

/* Where one line defines several functions, the costliest is shown. */
static int draw_definitions(struct ui *ui, const struct source *source, struct pen titles)
{
    const struct snapshot *snapshot = ui->model.shown;
    const size_t first = ui->viewport->first, end = ui->viewport->end;
    struct layout layout = function_list_call_layout(ui);
    layout.room = room_in(titles);
    layout_claim_figure(&layout, CALL_EXCL);
    layout_claim_figure(&layout, CALL_COUNT);
    const int width = layout_finish(&layout, titles);

    uint32_t *defined = model_allocate(&ui->model, end - first, sizeof *defined);
    for (uint32_t i = 0; defined && i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (function->source != source || function->line <= first || function->line > end ||
            !function_has_row(function))
            continue;
        uint32_t *best = &defined[function->line - 1 - first];
        if (*best == NO_FUNCTION ||
            function->metrics[METRIC_EXCL] > snapshot->functions[*best].metrics[METRIC_EXCL])
            *best = i;
    }
    for (size_t row = first; defined && row < end; row++) {
        if (defined[row - first] == NO_FUNCTION)
            continue;
        const struct function *function = &snapshot->functions[defined[row - first]];
        const struct pen line = viewport_pen(ui->viewport, row);
        widget_running_mark(line, function);
        layout_draw_figure(&layout, line, CALL_COUNT, function->metrics[METRIC_CALLS]);
        layout_draw_figure(&layout, line, CALL_EXCL, column_value(ui->model.weight, function));
    }
    free(defined);
    return width;
}

static void add_line(struct line_table_row *row, const struct line *line)
{
    row->count += line->hits;
    row->excl_ns += line->excl_ns;
    row->fallbacks += line->fallbacks;
    row->c_calls += line->c_calls;
}

/* A column that is 0 throughout the file is shown only on a wide screen. */
static struct layout fit_lines(struct pen titles, const struct line_table *table)
{
    const bool is_roomy = titles.end >= ROOMY_WIDTH;
    struct layout layout = { .room = room_in(titles) };
    for (int i = 0; i < (int)line_table_of_lines.column_count; i++) {
        const struct line_table_column *column = line_table_of_lines.columns[i];
        layout_add(&layout, (struct layout_field){ .title = column->title, .unit = column->unit });
        if (!column->text && column->needs == CONTENT_LINES &&
            (is_roomy || line_table_value(table, column, &table->total)))
            layout_claim_figure(&layout, i);
    }
    for (int i = 0; is_roomy && i < layout.count; i++)
        if (line_table_of_lines.columns[i]->needs == CONTENT_LINES)
            layout_claim(&layout, i, layout_least_width(layout.fields[i].unit) + COUNT_WIDTH);
    return layout;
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
static int draw_counted_lines(struct ui *ui, const struct source *source, struct pen titles)
{
    const struct snapshot *snapshot = ui->model.shown;
    const size_t first = ui->viewport->first, end = ui->viewport->end;
    struct line_table table = { .snapshot = snapshot };
    table.rows = model_allocate(&ui->model, end - first, sizeof *table.rows);
    uint64_t hottest_ns = 0;
    for (size_t i = 0; table.rows && i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        if (snapshot->functions[line->function].source != source)
            continue;
        hottest_ns = MAX(hottest_ns, line->excl_ns);
        add_line(&table.total, line);
        if (line->line > first && line->line <= end)
            add_line(&table.rows[line->line - 1 - first], line);
    }
    struct layout layout = fit_lines(titles, &table);
    const int width = layout_finish(&layout, titles);

    for (size_t row = first; table.rows && row < end; row++) {
        const struct line_table_row *figures = &table.rows[row - first];
        const struct pen line = viewport_pen(ui->viewport, row);
        for (int i = 0; (figures->count || figures->excl_ns) && i < layout.count; i++) {
            const struct line_table_column *column = line_table_of_lines.columns[i];
            if (!column->text &&
                (column->unit != UNIT_COUNT || line_table_value(&table, column, figures)))
                layout_draw_figure(&layout, line, i, line_table_value(&table, column, figures));
            if (i == LINE_COLUMN_EXCL)
                draw_heat(layout_cell(&layout, line, i), figures->excl_ns, hottest_ns);
        }
    }
    line_table_free(&table);
    return width;
}

int gutter_draw(struct ui *ui, const struct source *source, struct pen titles)
{
    return ui->model.shown->contents & CONTENT_LINES ? draw_counted_lines(ui, source, titles)
                                                     : draw_definitions(ui, source, titles);
}
