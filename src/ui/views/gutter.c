#include "ui/views/gutter.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "ui/function_list.h"
#include "ui/widgets.h"

enum {
    TEXT_LEAST_WIDTH = 40, /* with the line numbers; the gutter may have the rest */
    C_TIME_LEAST_WIDTH = 100,
    ROOMY_WIDTH = 130,
    HEAT_STEP = 4, /* each colour's threshold is the hotter one's, divided by this */
};

static int room_in(struct pen titles)
{
    return titles.end > TEXT_LEAST_WIDTH + TIME_WIDTH ? titles.end - TEXT_LEAST_WIDTH : 0;
}

static bool add_item(struct gutter_list *list, uint32_t line, size_t index)
{
    if (!array_reserve(list->items, list->capacity, list->count + 1))
        return false;
    list->items[list->count++] = (struct gutter_item){ line, (uint32_t)index };
    return true;
}

static bool list_definitions(struct gutter *gutter, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (function->source == gutter->source && function_has_row(function) &&
            !add_item(&gutter->definitions, function->line, i))
            return false;
    }
    return true;
}

static bool list_lines(struct gutter *gutter, struct model *model)
{
    const struct snapshot *snapshot = model->shown;
    const uint64_t *heats = model_line_heats(model);
    for (size_t i = 0; heats && i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        if (snapshot->functions[line->function].source != gutter->source)
            continue;
        if (!add_item(&gutter->lines, line->line, i))
            return false;
        const struct line_table_row row = line_table_row_of(line, heats[i]);
        line_table_add_row(&gutter->total, &row);
        gutter->hottest = MAX(gutter->hottest, heats[i]);
    }
    return heats != NULL;
}

/* In a run with both LuaJIT and another Lua, only some sources have them. */
static bool has_line_times(const struct gutter *gutter, unsigned contents)
{
    return (contents & CONTENT_LINES) || gutter->total.excl_ns > 0;
}

static void update(struct gutter *gutter, struct model *model, const struct source *source)
{
    if (gutter->source == source && gutter->figures_version == model->figures_version)
        return;
    gutter->source = source;
    gutter->figures_version = model->figures_version;
    gutter->definitions.count = gutter->lines.count = gutter->hottest = 0;
    gutter->total = (struct line_table_row){ 0 };
    if (!list_lines(gutter, model) || !(has_line_times(gutter, model->shown->contents) ||
                                        list_definitions(gutter, model->shown))) {
        model->out_of_memory = true;
        gutter->source = NULL;
    }
}

/* Where one line defines several functions, the costliest is shown. */
static int draw_definitions(struct ui *ui, const struct gutter *gutter,
                            const struct source_rows *rows, struct pen titles, int room)
{
    const struct snapshot *snapshot = ui->model.shown;
    const size_t first = ui->viewport->first, end = ui->viewport->end;
    struct layout layout = function_list_call_layout(ui);
    layout.room = room;
    layout_claim_figure(&layout, CALL_EXCL);
    layout_claim_figure(&layout, CALL_COUNT);
    const int width = layout_finish(&layout, titles);

    uint32_t *defined = model_allocate(&ui->model, end - first, sizeof *defined);
    for (size_t i = 0; defined && i < gutter->definitions.count; i++) {
        const struct gutter_item item = gutter->definitions.items[i];
        const size_t row = source_rows_find_line(rows, item.line);
        if (row < first || row >= end)
            continue;
        uint32_t *best = &defined[row - first];
        if (*best == NO_FUNCTION ||
            column_value(ui->model.weight, &snapshot->functions[item.index]) >
                column_value(ui->model.weight, &snapshot->functions[*best]))
            *best = item.index;
    }
    for (size_t row = first; defined && row < end; row++) {
        if (defined[row - first] == NO_FUNCTION)
            continue;
        const struct function *function = &snapshot->functions[defined[row - first]];
        const struct pen line = viewport_pen(ui->viewport, row);
        widget_running_mark(line, function);
        layout_draw_figure(&layout, line, CALL_COUNT,
                           column_value(&columns[COLUMN_CALLS], function));
        layout_draw_figure(&layout, line, CALL_EXCL, column_value(ui->model.weight, function));
    }
    free(defined);
    return width;
}

static const enum line_column_id of_memory[] = { LINE_COLUMN_ALLOC, LINE_COLUMN_LIVE,
                                                 LINE_COLUMN_GROWTH };

/*
 * A column that is 0 throughout the file is shown only on a wide screen. Where lines have inclusive
 * times, these take the place of the share, which knows only of a line's own time.
 */
static void fit_lines(struct layout *layout, int screen_width, const struct line_table *table,
                      bool has_own_times)
{
    static const enum line_column_id by_own_time[] = { LINE_COLUMN_HITS, LINE_COLUMN_EXCL,
                                                       LINE_COLUMN_SHARE, LINE_COLUMN_FALLBACKS,
                                                       LINE_COLUMN_C_CALLS };
    static const enum line_column_id with_calls[] = {
        LINE_COLUMN_INCL,     LINE_COLUMN_EXCL,  LINE_COLUMN_INTERPRETED,
        LINE_COLUMN_COMPILED, LINE_COLUMN_HITS,  LINE_COLUMN_FALLBACKS,
        LINE_COLUMN_C_CALLS,  LINE_COLUMN_SHARE, LINE_COLUMN_C_TIME
    };
    const unsigned contents = table->snapshot->contents;
    const unsigned shown = has_own_times ? contents : contents & ~(unsigned)CONTENT_JIT;
    const struct line_table_column *const *all = line_table_of_lines.columns;
    for (size_t id = 0; id < line_table_of_lines.column_count; id++)
        layout_add(layout,
                   (struct layout_field){
                       .title = all[id]->title,
                       .unit = all[id]->unit,
                       .is_absent = all[id]->text || !line_table_column_is_shown(all[id], shown) });
    layout->fields[LINE_COLUMN_C_TIME].is_absent |= screen_width < C_TIME_LEAST_WIDTH;
    layout->fields[LINE_COLUMN_SHARE].is_absent |=
        (shown & CONTENT_JIT) && screen_width < C_TIME_LEAST_WIDTH;

    const bool is_roomy = screen_width >= ROOMY_WIDTH, has_calls = contents & CONTENT_CALL_SITES;
    for (int id = 0; id < layout->count; id++)
        if (all[id] == table->weight)
            layout_claim_figure(layout, id);
    for (size_t i = 0; i < ARRAY_LENGTH(of_memory); i++)
        layout_claim_figure(layout, (int)of_memory[i]);
    const enum line_column_id *order = has_calls ? with_calls : by_own_time;
    for (size_t i = 0; i < (has_calls ? ARRAY_LENGTH(with_calls) : ARRAY_LENGTH(by_own_time)); i++)
        if (is_roomy || line_table_value(table, all[order[i]], &table->total))
            layout_claim_figure(layout, (int)order[i]);
    if (is_roomy)
        layout_claim_figure(layout, LINE_COLUMN_PEAK);
    for (int i = 0; is_roomy && i < layout->count; i++)
        if (all[i]->needs & CONTENT_LINES)
            layout_claim(layout, i, layout_least_width(layout->fields[i].unit) + COUNT_WIDTH);
}

static void draw_heat(struct pen cell, uint64_t heat, uint64_t hottest)
{
    uint64_t threshold = hottest / 2;
    for (int level = 0; level < HEAT_LEVELS; level++, threshold /= HEAT_STEP) {
        if (heat > threshold) {
            pen_restyle(cell, STYLE_HEAT + level);
            return;
        }
    }
}

/*
 * A row for each line on screen; NULL when memory runs out. A line that two functions share has the
 * sum of both, but the larger inclusive time, since one may call the other.
 */
static struct line_table_row *gather_rows(struct ui *ui, const struct gutter *gutter,
                                          const struct source_rows *places)
{
    const size_t first = ui->viewport->first, end = ui->viewport->end;
    const uint64_t *heats = model_line_heats(&ui->model);
    struct line_table_row *rows = model_allocate(&ui->model, end - first, sizeof *rows);
    for (size_t i = 0; heats && rows && i < gutter->lines.count; i++) {
        const struct gutter_item item = gutter->lines.items[i];
        const size_t place = source_rows_find_line(places, item.line);
        if (place < first || place >= end)
            continue;
        const struct line_table_row row =
            line_table_row_of(&ui->model.shown->lines[item.index], heats[item.index]);
        struct line_table_row *sum = &rows[place - first];
        const uint64_t incl_ns = MAX(sum->incl_ns, row.incl_ns);
        line_table_add_row(sum, &row);
        sum->incl_ns = MAX(incl_ns, sum->excl_ns + sum->c_ns);
    }
    return rows;
}

/* A line that has run shows its inclusive time even if that is 0, and so a traced line its own. */
static bool shows_zero(enum line_column_id id, unsigned contents)
{
    return id == LINE_COLUMN_INCL ||
           ((id == LINE_COLUMN_EXCL || id == LINE_COLUMN_SHARE) && (contents & CONTENT_LINES));
}

static void draw_line(const struct layout *layout, struct pen line, const struct line_table *table,
                      const struct line_table_row *row)
{
    for (int i = 0; i < layout->count; i++) {
        if (layout->fields[i].width == 0)
            continue;
        const uint64_t value = line_table_value(table, line_table_of_lines.columns[i], row);
        if (value || shows_zero((enum line_column_id)i, table->snapshot->contents))
            layout_draw_figure(layout, line, i, value);
    }
    if (row->with_inlined_ns)
        pen_text(&line, STYLE_WARNING, INLINED_MARK);
}

static int draw_lines(struct ui *ui, const struct gutter *gutter, const struct source_rows *rows,
                      struct pen titles, int x)
{
    struct line_table table = { .snapshot = ui->model.shown,
                                .rows = gather_rows(ui, gutter, rows),
                                .total = gutter->total };
    line_table_weigh(&table, ui->model.weight);
    struct layout layout = { .x = x, .room = room_in(titles) - x };
    fit_lines(&layout, titles.end, &table, has_line_times(gutter, table.snapshot->contents));
    const int edge = layout_finish(&layout, pen_part(titles, x, PEN_REST));
    const enum line_column_id of_time =
        table.snapshot->contents & CONTENT_CALL_SITES ? LINE_COLUMN_INCL : LINE_COLUMN_EXCL;
    const int coloured = (int)(table.weight ? line_column_like(ui->model.weight) : of_time);

    for (size_t row = ui->viewport->first; table.rows && row < ui->viewport->end; row++) {
        const struct line_table_row *figures = &table.rows[row - ui->viewport->first];
        const struct pen line = viewport_pen(ui->viewport, row);
        if (line_table_row_is_empty(figures))
            continue;
        draw_line(&layout, line, &table, figures);
        draw_heat(layout_cell(&layout, line, coloured), figures->heat, gutter->hottest);
    }
    line_table_free(&table);
    return edge;
}

int gutter_draw(struct gutter *gutter, struct ui *ui, const struct source *source,
                const struct source_rows *rows, struct pen titles)
{
    update(gutter, &ui->model, source);
    const unsigned contents = ui->model.shown->contents;
    if (has_line_times(gutter, contents))
        return draw_lines(ui, gutter, rows, titles, 0);
    if (!(contents & CONTENT_CALL_SITES))
        return draw_definitions(ui, gutter, rows, titles, room_in(titles));
    const int for_memory = (int)ARRAY_LENGTH(of_memory) * (layout_least_width(UNIT_BYTES) + 1);
    const int room =
        room_in(titles) - (TIME_WIDTH + 1) - (contents & CONTENT_GROWTH ? for_memory : 0);
    const int x = draw_definitions(ui, gutter, rows, titles, room > TIME_WIDTH ? room : 0);
    return draw_lines(ui, gutter, rows, titles, x);
}

void gutter_free(struct gutter *gutter)
{
    free(gutter->definitions.items);
    free(gutter->lines.items);
}
