/* view_source.c - the selected function's text, with figures where each function is defined. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "ui/state.h"
#include "util/array.h"
#include "util/text.h"

enum {
    CONTEXT_LINES = 2,
    TAB_WIDTH = 4,
    SIDEWAYS_STEP = 8,
    LINE_SIZE = 8192,
    MARGIN_LEAST_WIDTH = 70, /* a narrower screen has no figures in the margin */
};

enum {
    FIELD_CALLS,
    FIELD_COST,
    FIELD_LINE,
    FIELD_TEXT,
    FIELD_COUNT
};

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* Lines end as Lua's lexer ends them, at \n, \r, \r\n or \n\r, so that their numbers agree. */
static bool index_lines(struct source_state *state, const struct source *source)
{
    const char *text = source->text;
    state->source = NULL;
    state->line_count = 0;
    size_t at = source->length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (;; state->line_count++) {
        if (!array_reserve(state->starts, state->capacity, state->line_count + 1))
            return false;
        state->starts[state->line_count] = MIN(at, source->length);
        if (at >= source->length)
            break;
        while (at < source->length && !is_line_end(text[at]))
            at++;
        at += at + 1 < source->length && is_line_end(text[at + 1]) && text[at + 1] != text[at] ? 2
                                                                                               : 1;
    }
    state->source = source;
    return true;
}

static void draw_text(const struct source_state *state, struct pen cell, size_t line,
                      enum style style)
{
    const char *start = state->source->text + state->starts[line];
    const char *end = state->source->text + state->starts[line + 1];
    while (end > start && is_line_end(end[-1]))
        end--;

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
    pen_text(&cell, style, text + canvas_fitting(text, state->indent));
}

/* Where one line defines several functions, the margin has the costliest. */
static void draw_margin(struct ui *ui, const struct field *fields, size_t end)
{
    const struct snapshot *snapshot = ui->model.shown;
    const struct window *window = &ui->source.window;
    uint32_t *defined = calloc(end - window->first + 1, sizeof *defined);
    ui->model.starved |= !defined;
    for (uint32_t i = 0; defined && i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (function->source != ui->source.source || function->line <= window->first ||
            function->line > end || !function_has_row(function))
            continue;
        uint32_t *best = &defined[function->line - 1 - window->first];
        if (*best == NO_FUNCTION || function->excl_ns > snapshot->functions[*best].excl_ns)
            *best = i;
    }
    for (size_t row = window->first; defined && row < end; row++) {
        if (defined[row - window->first] == NO_FUNCTION)
            continue;
        const struct function *function = &snapshot->functions[defined[row - window->first]];
        const struct pen line = window_pen(window, row);
        sheet_running_mark(line, function);
        sheet_figure(sheet_cell(line, &fields[FIELD_CALLS]), UNIT_COUNT, function->calls);
        sheet_figure(sheet_cell(line, &fields[FIELD_COST]), UNIT_TIME, function->excl_ns);
    }
    free(defined);
}

static void draw_lines(struct ui *ui, struct area area, const struct function *function)
{
    struct source_state *state = &ui->source;
    struct field fields[FIELD_COUNT] = {
        [FIELD_CALLS] = { .title = columns[COLUMN_CALLS].title },
        [FIELD_COST] = { .title = columns[COLUMN_EXCL].title },
        [FIELD_LINE] = { .title = "LINE" },
        [FIELD_TEXT] = { .title = "", .is_text = true },
    };
    const bool has_margin = area.canvas->width >= MARGIN_LEAST_WIDTH;
    const struct claim claims[] = {
        { FIELD_TEXT, 12 },
        { FIELD_LINE, snprintf(NULL, 0, "%zu", state->line_count) },
        { FIELD_COST, has_margin ? SHEET_TIME_WIDTH : 0 },
        { FIELD_CALLS, has_margin ? SHEET_COUNT_WIDTH : 0 },
        { FIELD_TEXT, SHEET_ALL },
    };
    sheet_fit(fields, FIELD_COUNT, claims, ARRAY_LENGTH(claims), area.canvas->width);
    sheet_titles(area_next_line(&area), fields, FIELD_COUNT);

    const size_t end = window_follow(&state->window, area, state->window.first, state->line_count);
    for (size_t row = state->window.first; row < end; row++) {
        const struct pen line = window_pen(&state->window, row);
        const bool is_own =
            function->line == 0 || (row + 1 >= function->line && row < function->last_line);
        char number[24];
        snprintf(number, sizeof number, "%zu", row + 1);
        struct pen cell = sheet_cell(line, &fields[FIELD_LINE]);
        pen_right(&cell, is_own ? STYLE_ACCENT : STYLE_FAINT, number);
        cell = sheet_cell(line, &fields[FIELD_TEXT]);
        pen_repeat(&cell, is_own ? STYLE_BAR : STYLE_FAINT, is_own ? U'┃' : U'│', 1);
        pen_repeat(&cell, STYLE_PLAIN, ' ', 1);
        draw_text(state, cell, row, is_own ? STYLE_PLAIN : STYLE_FAINT);
    }
    draw_margin(ui, fields, end);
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
    sheet_summary(&area, function, ui->model.shown->total_ns);
    if (!function->source->text) {
        struct pen line = area_pen(area, 1);
        pen_format(&line, STYLE_FAINT, " %s", why_no_source(function));
        return;
    }
    if (state->source != function->source && !index_lines(state, function->source)) {
        ui->model.starved = true;
        return;
    }
    if (state->function != selected) {
        state->function = selected;
        state->indent = 0;
        state->window.first = function->line - MIN(function->line, CONTEXT_LINES + 1);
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
