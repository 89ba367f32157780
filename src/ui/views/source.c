/* source.c - the selected function's text, and the lines around it. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/text.h"
#include "ui/function_list.h"
#include "ui/view.h"
#include "ui/views/gutter.h"

enum {
    CONTEXT_LINES = 2,
    TAB_WIDTH = 4,
    SIDEWAYS_STEP = 8,
    LINE_SIZE = 8192,
};

struct source_state {
    const struct source *source;
    size_t *starts; /* the offset of each line */
    size_t line_count, capacity;
    bool placed; /* the viewport has been scrolled to the function or the marked line */
    int indent;  /* columns scrolled off the left */
    struct gutter gutter;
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

/* A marked line is centred, unless it is well in sight. Otherwise the function is at the top. */
static void scroll_to(struct viewport *viewport, const struct function *function, size_t marked,
                      size_t height)
{
    if (!marked)
        viewport->first = function->line - MIN(function->line, CONTEXT_LINES + 1);
    else if (marked <= viewport->first + CONTEXT_LINES ||
             marked + CONTEXT_LINES > viewport->first + height)
        viewport->first = marked - MIN(marked, height / 2 + 1);
}

static void draw_lines(struct ui *ui, struct area area, const struct function *function)
{
    struct source_state *state = ui->view_state;
    struct pen titles = area_next_line(&area);
    struct viewport *viewport = ui->viewport;
    if (!state->placed) {
        scroll_to(viewport, function, ui->model.mark.line, (size_t)area.height);
        state->indent = 0;
        state->placed = true;
    }
    viewport_place(viewport, area, state->line_count);
    const int x = gutter_draw(&state->gutter, ui, state->source, titles) + 1;
    const int digits = MAX((int)strlen("LINE"), snprintf(NULL, 0, "%zu", state->line_count));
    titles = pen_part(titles, x, PEN_REST);
    pen_format(&titles, STYLE_TITLE, "%*s", digits, "LINE");

    for (size_t row = viewport->first; row < viewport->end; row++) {
        struct pen line = pen_part(viewport_pen(viewport, row), x, PEN_REST);
        const struct pen whole = line;
        const bool is_own =
            function->line == 0 || (row + 1 >= function->line && row < function->last_line);
        pen_format(&line, is_own ? STYLE_ACCENT : STYLE_FAINT, "%*zu ", digits, row + 1);
        pen_text(&line, is_own ? STYLE_BAR : STYLE_FAINT, is_own ? "┃ " : "│ ");
        draw_text(state, line, row, is_own ? STYLE_PLAIN : STYLE_FAINT);
        if (row + 1 == ui->model.mark.line)
            widget_highlight(whole);
    }
}

static void restart(struct ui *ui)
{
    struct source_state *state = ui->view_state;
    state->placed = false;
}

static const char *why_no_source(const struct snapshot *snapshot, uint32_t index)
{
    const struct function *function = &snapshot->functions[index];
    if (index == snapshot->gc_function)
        return "No source: this is Lua's garbage collector. Enter shows what sets it off.";
    if (function->kind == FUNCTION_C && (snapshot->contents & CONTENT_CALL_SITES))
        return "No source: this is a C function. ] shows the lines that take the time.";
    if (function->kind == FUNCTION_C)
        return "No source: this is a C function.";
    if (function->kind == FUNCTION_MARKER)
        return "No source: this row stands for many functions.";
    return "No source: the chunk was precompiled, or its text could not be read.";
}

static void draw(struct ui *ui, struct area area)
{
    struct source_state *state = ui->view_state;
    const uint32_t selected = model_selected(&ui->model);
    if (selected == NO_FUNCTION) {
        function_list_draw_empty(ui, area);
        return;
    }
    if (ui->prompt != PROMPT_FILTER)
        ui->model.chosen = selected;
    const struct function *function = &ui->model.shown->functions[selected];
    if (ui->model.mark.function != selected) {
        ui->model.mark.function = selected;
        ui->model.mark.line = 0;
        state->placed = false;
    }
    widget_summary(&area, ui->model.shown, selected);
    if (!function->source->text) {
        struct pen line = area_pen(area, 1);
        pen_format(&line, STYLE_FAINT, " %s", why_no_source(ui->model.shown, selected));
        return;
    }
    if (state->source != function->source && !index_lines(state, function->source)) {
        ui->model.out_of_memory = true;
        return;
    }
    draw_lines(ui, area, function);
}

static void move(struct ui *ui, enum motion motion)
{
    struct source_state *state = ui->view_state;
    if (motion == MOVE_LEFT)
        state->indent = MAX(0, state->indent - SIDEWAYS_STEP);
    else if (motion == MOVE_RIGHT)
        state->indent = MIN(LINE_SIZE, state->indent + SIDEWAYS_STEP);
    else
        viewport_scroll(ui->viewport, motion);
}

static void free_state(void *memory)
{
    struct source_state *state = memory;
    free(state->starts);
    gutter_free(&state->gutter);
}

const struct view view_source = {
    .title = "Source",
    .enter_label = "Callers",
    .state_size = sizeof(struct source_state),
    .draw = draw,
    .restart = restart,
    .move = move,
    .enter = view_open_callers,
    .free = free_state,
};
