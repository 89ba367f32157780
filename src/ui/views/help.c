/* help.c - the keys and columns, from the tables that define them. */
#include <string.h>

#include "analysis/line_tables.h"
#include "analysis/slow_list.h"
#include "base/array.h"
#include "ui/bindings.h"
#include "ui/function_list.h"
#include "ui/view.h"

enum {
    TERM_WIDTH = 21,
    PAGE_WIDTH = 76,
};

/* The entries are gone through twice: to count them, while `page_rows` is 0, and to draw them. */
struct help_writer {
    const struct ui *ui;
    size_t count, page_rows;
};

/* With no meaning, the term is a heading. */
static void add_entry(struct help_writer *writer, const char *term, const char *meaning)
{
    const size_t index = writer->count++;
    const struct viewport *viewport = writer->ui->viewport;
    const size_t row = writer->page_rows ? index % writer->page_rows : SIZE_MAX;
    if (row < viewport->first || row >= viewport->end)
        return;
    struct pen line = pen_part(viewport_pen(viewport, row),
                               index < writer->page_rows ? 0 : PAGE_WIDTH, PAGE_WIDTH);
    struct pen rest = pen_part(line, line.x + TERM_WIDTH, PEN_REST);
    pen_format(&line, meaning ? STYLE_ACCENT : STYLE_STRONG, " %s", term);
    if (meaning)
        pen_text(&rest, STYLE_PLAIN, meaning);
}

static void add_keys(struct help_writer *writer)
{
    for (const struct binding *binding = bindings; binding->run;) {
        const char *help = binding->help;
        char keys[48] = "";
        do {
            for (size_t i = 0; i < ARRAY_LENGTH(binding->keys); i++)
                if (binding->keys[i] && binding_applies(binding, writer->ui))
                    snprintf(keys + strlen(keys), sizeof keys - strlen(keys), "%s ",
                             key_name(binding->keys[i]).text);
            binding++;
        } while (binding->run && !binding->help);
        if (*keys)
            add_entry(writer, keys, help);
    }
}

/* The table of lines is shown beside the source, without its text columns. */
static void add_line_table(struct help_writer *writer, const struct line_table_kind *kind)
{
    const unsigned contents = writer->ui->model.shown->contents;
    if (!(contents & kind->needs))
        return;
    add_entry(writer, "", NULL);
    add_entry(writer, kind->title, NULL);
    for (size_t i = 0; i < kind->column_count; i++)
        if (line_table_column_is_shown(kind->columns[i], contents) &&
            (!kind->columns[i]->text || kind != &line_table_of_lines))
            add_entry(writer, kind->columns[i]->title, kind->columns[i]->help);
}

static void add_states(struct help_writer *writer)
{
    add_entry(writer, "", NULL);
    add_entry(writer, view_states.title, NULL);
    add_entry(writer, "ACTIVITY", "waiting is blocked in a function; idle is outside Lua");
    if (state_has_column(writer->ui, &columns[COLUMN_CALLS]))
        add_entry(writer, "CALLS/S", "since the last refresh, while the script runs");
    add_entry(writer, "SHARE", "its part of the time of all states");
    add_entry(writer, "NOW", "the stack of its busiest state");
    add_entry(writer, "●", "every view is narrowed to it");
}

static void add_slow_calls(struct help_writer *writer)
{
    if (!view_exists(writer->ui, VIEW_SLOW))
        return;
    add_entry(writer, "", NULL);
    add_entry(writer, view_slow.title, NULL);
    for (size_t i = 0; i < SLOW_COLUMN_COUNT; i++)
        add_entry(writer, slow_columns[i].title, slow_columns[i].help);
    add_entry(writer, "CAUSE", "the function that grew most against a usual call");
    add_entry(writer, "USUAL, GROWTH", "the average of the other calls; the difference");
    if (writer->ui->model.shown->contents & CONTENT_SAMPLES)
        add_entry(writer, ESTIMATE_MARK, "from samples; it may have been several calls");
}

/* Returns how many entries there are. */
static size_t write_help(const struct ui *ui, size_t page_rows)
{
    struct help_writer writer = { ui, 0, page_rows };
    add_entry(&writer, "Keys", NULL);
    add_keys(&writer);
    add_entry(&writer, "", NULL);
    add_entry(&writer, "Columns", NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(columns); i++)
        if (state_has_column(ui, &columns[i]))
            add_entry(&writer, columns[i].title, columns[i].help);
    for (size_t i = 0; i < ARRAY_LENGTH(screen_columns); i++)
        add_entry(&writer, screen_columns[i].title, screen_columns[i].help);
    add_entry(&writer, "●", "the function is on the stack now");
    if (ui->model.shown->contents & CONTENT_WAITING)
        add_entry(&writer, "░", "the part of a bar that is waiting");
    if (ui->model.shown->contents & CONTENT_JIT)
        add_entry(&writer, INLINED_MARK, "its time includes calls that LuaJIT inlined into it");
    add_states(&writer);
    add_slow_calls(&writer);
    add_line_table(&writer, &line_table_of_lines);
    if (ui->model.shown->abort_count > 0)
        add_entry(&writer, "^", "why LuaJIT gave up compiling at the line above");
    add_line_table(&writer, &line_table_of_opcodes);
    add_line_table(&writer, &line_table_of_pairs);
    return writer.count;
}

/* A wide screen gets two pages side by side. */
static void draw(struct ui *ui, struct area area)
{
    const size_t count = write_help(ui, 0);
    const size_t rows = area.canvas->width >= 2 * PAGE_WIDTH ? (count + 1) / 2 : count;
    const struct pen rule = area_next_line(&area);
    viewport_place(ui->viewport, area, rows);
    widget_rule(rule, PACKAGE_STRING,
                ui->viewport->end < rows ? "Down shows more" : "man luatop has the rest");
    write_help(ui, rows);
}

const struct view view_help = {
    .title = "Help",
    .is_overlay = true,
    .draw = draw,
};
