/* output.c - the script's output: all that is kept of it. */
#include <string.h>
#include <sys/param.h>

#include "ui/prompt.h"
#include "ui/view.h"

struct output_state {
    bool scrolled; /* away from the end, which it otherwise follows */
};

/* While the user types, the row with the cursor shows even if it is empty. */
static size_t row_end(const struct ui *ui)
{
    const struct scrollback *scrollback = &ui->scrollback;
    return ui->prompt == PROMPT_TYPING && scrollback->rows ? scrollback->last + 1
                                                           : scrollback_end(scrollback);
}

static void draw(struct ui *ui, struct area area)
{
    struct output_state *state = ui->view_state;
    struct viewport *viewport = ui->viewport;
    const size_t count = row_end(ui), oldest = scrollback_first(&ui->scrollback);
    const struct pen rule = area_next_line(&area);
    viewport->first = state->scrolled ? MAX(viewport->first, oldest) : count;
    viewport_place(viewport, area, count);

    char hint[64] = "";
    if (viewport->end < count)
        snprintf(hint, sizeof hint, "%s rows below; End follows",
                 units_format(UNIT_COUNT, count - viewport->end).text);
    widget_rule(rule, view_output.title, hint);
    for (size_t row = viewport->first; row < viewport->end; row++) {
        struct pen line = viewport_pen(viewport, row);
        const char *text = scrollback_row(&ui->scrollback, row);
        pen_bytes(&line, STYLE_PLAIN, text, strlen(text));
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
    struct output_state *state = ui->view_state;
    struct viewport *viewport = ui->viewport;
    viewport->count = row_end(ui);
    viewport_scroll(viewport, motion);
    state->scrolled = viewport->first + (size_t)viewport->area.height < viewport->count;
}

static void enter(struct ui *ui)
{
    move(ui, MOVE_END);
    if (!state_script_is_alive(ui))
        return;
    prompt_open(ui, PROMPT_TYPING);
    ui->frozen = false;
}

static bool exists(const struct ui *ui)
{
    return ui->run.state != RUN_SAVED && !ui->run.attached;
}

const struct view view_output = {
    .title = "Output",
    .enter_label = "Type",
    .state_size = sizeof(struct output_state),
    .draw = draw,
    .exists = exists,
    .move = move,
    .enter = enter,
};
