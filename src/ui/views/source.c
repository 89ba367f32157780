/* source.c - the selected function's text, and the lines around it. */
#include <inttypes.h>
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
    RULE_WIDTH = 3, /* between a line's number and its text */
    LINE_SIZE = 8192,
    ABORT_SIZE = 2 * SNAPSHOT_NAME_SIZE,
};

struct source_state {
    const struct source *source;
    size_t *starts; /* the offset of each line */
    size_t line_count, capacity;
    bool placed; /* the viewport has been scrolled to the function or the marked line */
    int indent;  /* columns scrolled off the left */
    struct gutter gutter;
    struct source_rows rows;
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
static void scroll_to(struct viewport *viewport, const struct source_rows *rows,
                      const struct function *function, size_t marked_line, size_t height)
{
    const size_t marked = marked_line ? source_rows_find_line(rows, marked_line) + 1 : 0;
    if (!marked)
        viewport->first =
            source_rows_find_line(rows, MAX(function->line, CONTEXT_LINES + 1) - CONTEXT_LINES);
    else if (marked <= viewport->first + CONTEXT_LINES ||
             marked + CONTEXT_LINES > viewport->first + height)
        viewport->first = marked - MIN(marked, height / 2 + 1);
}

static void describe_abort(char text[ABORT_SIZE], const char *prefix,
                           const struct trace_abort *item)
{
    snprintf(text, ABORT_SIZE, "%s %s trace%s aborted: %s", prefix,
             units_format(UNIT_COUNT, item->count).text, item->count == 1 ? "" : "s", item->reason);
}

/* It starts at `x`, beneath the line's text, or as much further left as it needs to fit. */
static void draw_abort(struct pen line, int x, const struct trace_abort *item)
{
    char text[ABORT_SIZE];
    describe_abort(text, "^", item);
    line = pen_part(line, MAX(1, MIN(x, line.end - (int)text_width(text))), PEN_REST);
    pen_text(&line, STYLE_WARNING, text);
}

static void draw_lines(struct ui *ui, struct area area, const struct function *function)
{
    struct source_state *state = ui->view_state;
    struct pen titles = area_next_line(&area);
    struct viewport *viewport = ui->viewport;
    const struct source_rows *rows = &state->rows;
    ui->model.out_of_memory |=
        !source_rows_gather(&state->rows, ui->model.shown, state->source, 1, state->line_count);
    if (!state->placed) {
        scroll_to(viewport, rows, function, ui->model.mark.line, (size_t)area.height);
        state->indent = 0;
        state->placed = true;
    }
    viewport_place(viewport, area, state->line_count + rows->abort_count);
    const int x = gutter_draw(&state->gutter, ui, state->source, rows, titles) + 1;
    const int digits = MAX((int)strlen("LINE"), snprintf(NULL, 0, "%zu", state->line_count));
    titles = pen_part(titles, x, PEN_REST);
    pen_format(&titles, STYLE_TITLE, "%*s", digits, "LINE");

    for (size_t row = viewport->first; row < viewport->end; row++) {
        const struct source_row shown = source_rows_get(rows, row);
        if (shown.abort) {
            draw_abort(viewport_pen(viewport, row), x + digits + RULE_WIDTH, shown.abort);
            continue;
        }
        struct pen line = pen_part(viewport_pen(viewport, row), x, PEN_REST);
        const struct pen whole = line;
        const bool is_own = function->line == 0 ||
                            (shown.line >= function->line && shown.line <= function->last_line);
        pen_format(&line, is_own ? STYLE_ACCENT : STYLE_FAINT, "%*zu ", digits, shown.line);
        pen_text(&line, is_own ? STYLE_BAR : STYLE_FAINT, is_own ? "┃ " : "│ ");
        draw_text(state, line, shown.line - 1, is_own ? STYLE_PLAIN : STYLE_FAINT);
        if (shown.line == ui->model.mark.line)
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
    if (index == snapshot->jit_function)
        return "No source: this is LuaJIT's compiler. Enter shows what it compiles.";
    if (function->kind == FUNCTION_C && (snapshot->contents & CONTENT_CALL_SITES))
        return "No source: this is a C function. ] shows the lines that take the time.";
    if (function->kind == FUNCTION_C)
        return "No source: this is a C function.";
    if (function->kind == FUNCTION_MARKER)
        return "No source: this row stands for many functions.";
    return "No source: the chunk was precompiled, or its text could not be read.";
}

/* Without the text, the function's aborted traces are listed by their lines. */
static void draw_no_source(struct ui *ui, struct area area, uint32_t index)
{
    struct source_rows *rows = &((struct source_state *)ui->view_state)->rows;
    const struct function *function = &ui->model.shown->functions[index];
    struct pen line = area_pen(area, 1);
    pen_format(&line, STYLE_FAINT, " %s", why_no_source(ui->model.shown, index));
    ui->model.out_of_memory |=
        !source_rows_gather(rows, ui->model.shown, function->source, 0, SIZE_MAX);
    area_take_top(&area, 3);
    for (size_t i = 0; i < rows->abort_count && area.height > 0; i++) {
        if (rows->aborts[i].function_line != function->line)
            continue;
        char place[32], text[ABORT_SIZE];
        snprintf(place, sizeof place, " Line %" PRIu32 ":", rows->aborts[i].line);
        describe_abort(text, place, &rows->aborts[i]);
        line = area_next_line(&area);
        pen_text(&line, STYLE_WARNING, text);
    }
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
        draw_no_source(ui, area, selected);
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
    source_rows_free(&state->rows);
}

const struct view view_source = {
    .title = "Source",
    .enter_label = "Callers",
    .follows_weight = true,
    .state_size = sizeof(struct source_state),
    .draw = draw,
    .sort = view_sort_by_weight,
    .restart = restart,
    .move = move,
    .enter = view_open_callers,
    .free = free_state,
};
