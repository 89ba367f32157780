/* output.c - the script's output: all that is kept, or its last rows beneath another view. */
#include <string.h>
#include <sys/param.h>

#include "ui/bindings.h"
#include "ui/state.h"

enum {
    PANE_LEAST_HEIGHT = 12,
    PANE_PART = 6, /* of the area's height */
    PANE_MOST_ROWS = 8,
};

static struct pen draw_row(const struct scrollback *scrollback, struct pen line, size_t number)
{
    const char *text = scrollback_row(scrollback, number);
    pen_bytes(&line, STYLE_PLAIN, text, strlen(text));
    return line;
}

void output_draw_pane(struct ui *ui, struct area *area)
{
    const struct scrollback *scrollback = &ui->output.scrollback;
    const size_t end = scrollback_end(scrollback);
    if (end == 0 || area->height < PANE_LEAST_HEIGHT)
        return;
    const size_t rows = MIN(end, (size_t)MIN(area->height / PANE_PART, PANE_MOST_ROWS));
    struct area pane = area_take_bottom(area, (int)rows + 1);
    struct pen rule = area_next_line(&pane);
    ui_draw_rule(rule, view_output.title,
                 ui_script_is_alive(ui) ? "6 shows more, then Enter types" : "6 shows more");
    rule.x = rule.end;
    ui_add_button(ui, &rule, 0, binding_key_of_view(VIEW_OUTPUT));
    for (size_t row = end - rows; row < end; row++)
        draw_row(scrollback, area_next_line(&pane), row);
}

/* While the user types, the row with the cursor shows even if it is empty. */
static size_t row_end(const struct ui *ui)
{
    const struct scrollback *scrollback = &ui->output.scrollback;
    return ui->prompt == PROMPT_TYPING && scrollback->rows ? scrollback->last + 1
                                                           : scrollback_end(scrollback);
}

static void draw(struct ui *ui, struct area area)
{
    struct output_state *state = &ui->output;
    const size_t count = row_end(ui), oldest = scrollback_first(&state->scrollback);
    const struct pen rule = area_next_line(&area);
    state->window.first = state->scrolled ? MAX(state->window.first, oldest) : count;
    const size_t end = window_follow(&state->window, area, state->window.first, count);

    char hint[64] = "";
    if (end < count)
        snprintf(hint, sizeof hint, "%s rows below; End follows",
                 units_format(UNIT_COUNT, count - end).text);
    ui_draw_rule(rule, view_output.title, hint);
    for (size_t row = state->window.first; row < end; row++) {
        struct pen line = draw_row(&state->scrollback, window_pen(&state->window, row), row);
        if (ui->prompt == PROMPT_TYPING && row + 1 == count)
            pen_repeat(&line, STYLE_SELECTED, ' ', 1);
    }
    if (count == 0) {
        struct pen line = area_pen(area, 1);
        pen_text(&line, STYLE_FAINT, " The script has written nothing to the terminal.");
    }
}

static void move(struct ui *ui, enum motion motion)
{
    struct window *window = &ui->output.window;
    window_scroll(window, row_end(ui), motion);
    ui->output.scrolled = window->first + (size_t)window->area.height < row_end(ui);
}

static void enter(struct ui *ui)
{
    ui->output.scrolled = false;
    if (!ui_script_is_alive(ui))
        return;
    prompt_open(ui, PROMPT_TYPING);
    ui->frozen = false;
}

static void free_state(struct ui *ui)
{
    scrollback_free(&ui->output.scrollback);
}

const struct view view_output = {
    .title = "Output",
    .enter_label = "Type",
    .draw = draw,
    .move = move,
    .enter = enter,
    .free = free_state,
};
