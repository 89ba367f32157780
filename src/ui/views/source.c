/* source.c - the selected function's text, and the lines around it. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "ui/state.h"

enum {
    CONTEXT_LINES = 2,
    TAB_WIDTH = 4,
    SIDEWAYS_STEP = 8,
    LINE_SIZE = 8192,
};

static bool index_lines(struct source_state *state, const struct source *source)
{
    state->source = NULL;
    state->line_count = 0;
    for (size_t start = 0, next = 0, length; source_next_line(source, &next, &length);
         start = next) {
        if (!array_reserve(state->starts, state->capacity, state->line_count + 1))
            return false;
        state->starts[state->line_count++] = start;
    }
    state->source = source;
    return true;
}

static void draw_text(const struct source_state *state, struct pen cell, size_t line,
                      enum style style)
{
    size_t offset = state->starts[line], size;
    const char *start = source_next_line(state->source, &offset, &size), *end = start + size;
    char text[LINE_SIZE] = "";
    for (size_t length = 0, width = 0;
         start < end && length < sizeof text - 2 * (size_t)TAB_WIDTH;) {
        const char *tab = memchr(start, '\t', (size_t)(end - start));
        const size_t added = text_clean(text + length, sizeof text - TAB_WIDTH - length, start,
                                        (size_t)((tab ? tab : end) - start));
        if (!tab)
            break;
        width += text_width(text + length);
        const size_t blanks = TAB_WIDTH - width % TAB_WIDTH;
        memset(text + length + added, ' ', blanks);
        length += added + blanks;
        width += blanks;
        text[length] = '\0';
        start = tab + 1;
    }
    pen_text(&cell, style, text + text_fitting(text, state->indent));
}

static void place_window(struct source_state *state, const struct function *function, int height)
{
    const size_t line = state->marked ? state->marked : function->line;
    const size_t above = state->marked ? (size_t)height / 2 : CONTEXT_LINES;
    const bool is_in_sight = state->marked && line > state->window.first + CONTEXT_LINES &&
                             line + CONTEXT_LINES <= state->window.first + (size_t)height;
    if (!is_in_sight)
        state->window.first = line - MIN(line, above + 1);
    state->indent = 0;
    state->placed = true;
}

static void draw_lines(struct ui *ui, struct area area, const struct function *function)
{
    struct source_state *state = &ui->source;
    struct pen titles = area_next_line(&area);
    if (!state->placed)
        place_window(state, function, area.height);
    const size_t end = window_follow(&state->window, area, state->window.first, state->line_count);
    const int x = margin_draw(ui, titles, end) + 1;
    const int digits = MAX((int)strlen("LINE"), snprintf(NULL, 0, "%zu", state->line_count));
    titles = pen_part(titles, x, SHEET_ALL);
    pen_format(&titles, STYLE_TITLE, "%*s", digits, "LINE");

    for (size_t row = state->window.first; row < end; row++) {
        struct pen line = pen_part(window_pen(&state->window, row), x, SHEET_ALL);
        const struct pen whole = line;
        const bool is_own =
            function->line == 0 || (row + 1 >= function->line && row < function->last_line);
        pen_format(&line, is_own ? STYLE_ACCENT : STYLE_FAINT, "%*zu ", digits, row + 1);
        pen_text(&line, is_own ? STYLE_BAR : STYLE_FAINT, is_own ? "┃ " : "│ ");
        draw_text(state, line, row, is_own ? STYLE_PLAIN : STYLE_FAINT);
        if (row + 1 == state->marked)
            sheet_select(whole);
    }
}

void source_open(struct ui *ui, uint32_t function, uint32_t line)
{
    ui->model.chosen = ui->source.function = function;
    ui->source.marked = line;
    ui->source.placed = false;
    ui_open(ui, VIEW_SOURCE);
}

static const char *why_no_source(const struct function *function)
{
    if (function->kind == FUNCTION_C)
        return "No source: this is a C function.";
    if (function->kind == FUNCTION_MARKER)
        return "No source: this row stands for many functions.";
    return "No source: the chunk was precompiled, or its text could not be read.";
}

static void draw(struct ui *ui, struct area area)
{
    struct source_state *state = &ui->source;
    const uint32_t selected = model_selected(&ui->model);
    if (selected == NO_FUNCTION) {
        ui_draw_empty(ui, area);
        return;
    }
    if (ui->prompt != PROMPT_FILTER)
        ui->model.chosen = selected;
    const struct function *function = &ui->model.shown->functions[selected];
    if (state->function != selected) {
        state->function = selected;
        state->marked = 0;
        state->placed = false;
    }
    sheet_summary(&area, ui->model.shown, selected);
    if (!function->source->text) {
        struct pen line = area_pen(area, 1);
        pen_format(&line, STYLE_FAINT, " %s", why_no_source(function));
        return;
    }
    if (state->source != function->source && !index_lines(state, function->source)) {
        ui->model.starved = true;
        return;
    }
    draw_lines(ui, area, function);
}

static void move(struct ui *ui, enum motion motion)
{
    struct source_state *state = &ui->source;
    if (motion == MOVE_LEFT)
        state->indent = MAX(0, state->indent - SIDEWAYS_STEP);
    else if (motion == MOVE_RIGHT)
        state->indent = MIN(LINE_SIZE, state->indent + SIDEWAYS_STEP);
    else
        window_scroll(&state->window, state->line_count, motion);
}

static void enter(struct ui *ui)
{
    callers_open(ui, model_selected(&ui->model));
}

static void free_state(struct ui *ui)
{
    free(ui->source.starts);
}

const struct view view_source = {
    .title = "Source",
    .enter_label = "Callers",
    .draw = draw,
    .move = move,
    .enter = enter,
    .free = free_state,
};
