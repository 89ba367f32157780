/* help.c - the keys and columns, from the tables that define them. */
#include <string.h>

#include "base/array.h"
#include "ui/bindings.h"
#include "ui/state.h"

enum {
    TERM_WIDTH = 21,
    PAGE_WIDTH = 76,
    MOST_ENTRIES = 96
};

/* With no meaning, a heading or a blank line. */
struct entry {
    char term[48];
    const char *meaning;
};

static size_t add_entry(struct entry *entries, size_t count, const char *term, const char *meaning)
{
    if (count == MOST_ENTRIES)
        return count;
    snprintf(entries[count].term, sizeof entries[count].term, "%s", term);
    entries[count].meaning = meaning;
    return count + 1;
}

static size_t add_heading(struct entry *entries, size_t count, const char *title)
{
    return add_entry(entries, add_entry(entries, count, "", NULL), title, NULL);
}

/* Beside the source, a line has only its figures. */
static size_t add_line_table(const struct ui *ui, struct entry *entries, size_t count,
                             const struct line_table_kind *kind)
{
    if (!(ui->model.shown->contents & kind->needs))
        return count;
    count = add_heading(entries, count, kind->title);
    for (size_t i = 0; i < kind->column_count; i++)
        if (kind->columns[i]->value || kind != &line_table_of_lines)
            count = add_entry(entries, count, kind->columns[i]->title, kind->columns[i]->help);
    return count;
}

static size_t list_entries(const struct ui *ui, struct entry *entries)
{
    size_t count = add_entry(entries, 0, "Keys", NULL);
    for (const struct binding *binding = bindings; binding->run; binding++) {
        if (!binding_applies(binding, ui))
            continue;
        if (binding->help)
            count = add_entry(entries, count, "", binding->help);
        char *term = entries[count - 1].term;
        for (size_t i = 0; i < ARRAY_LENGTH(binding->keys) && binding->keys[i]; i++)
            snprintf(term + strlen(term), sizeof entries->term - strlen(term), "%s ",
                     key_name(binding->keys[i]).text);
    }
    count = add_heading(entries, count, "Columns");
    for (size_t i = 0; i < ARRAY_LENGTH(columns); i++)
        if (ui_has_column(ui, &columns[i]))
            count = add_entry(entries, count, columns[i].title, columns[i].help);
    for (size_t i = 0; i < ARRAY_LENGTH(screen_columns); i++)
        count = add_entry(entries, count, screen_columns[i].title, screen_columns[i].help);
    count = add_entry(entries, count, "●", "the function is on the stack now");
    count = add_line_table(ui, entries, count, &line_table_of_lines);
    count = add_line_table(ui, entries, count, &line_table_of_opcodes);
    return add_line_table(ui, entries, count, &line_table_of_pairs);
}

static void draw_entry(struct pen line, const struct entry *entry)
{
    struct pen meaning = pen_part(line, line.x + TERM_WIDTH, SHEET_ALL);
    pen_format(&line, entry->meaning ? STYLE_ACCENT : STYLE_STRONG, " %s", entry->term);
    if (entry->meaning)
        pen_text(&meaning, STYLE_PLAIN, entry->meaning);
}

/* A wide screen gets two pages side by side. */
static size_t page_length(const struct ui *ui, size_t count)
{
    return ui->canvas->width >= 2 * PAGE_WIDTH ? (count + 1) / 2 : count;
}

static void draw(struct ui *ui, struct area area)
{
    struct entry entries[MOST_ENTRIES];
    const size_t count = list_entries(ui, entries), rows = page_length(ui, count);
    const struct pen rule = area_next_line(&area);
    const size_t end = window_follow(&ui->help, area, ui->help.first, rows);
    ui_draw_rule(rule, PACKAGE_STRING, end < rows ? "Down shows more" : "man luatop has the rest");
    for (size_t row = ui->help.first; row < end; row++)
        for (size_t i = row; i < count; i += rows)
            draw_entry(pen_part(window_pen(&ui->help, row), i == row ? 0 : PAGE_WIDTH, PAGE_WIDTH),
                       &entries[i]);
}

static void move(struct ui *ui, enum motion motion)
{
    struct entry entries[MOST_ENTRIES];
    window_scroll(&ui->help, page_length(ui, list_entries(ui, entries)), motion);
}

const struct view view_help = {
    .title = "Help",
    .draw = draw,
    .move = move,
};
