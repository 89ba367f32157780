#include "ui/footer.h"

#include <string.h>
#include <sys/param.h>

#include "ui/bindings.h"
#include "ui/heap_keys.h"
#include "ui/prompt.h"
#include "ui/view.h"

enum {
    KEY_BAR_LEAST_HEIGHT = 4,
    PANE_LEAST_HEIGHT = 12,
    PANE_PART = 6, /* of the area's height */
    PANE_MOST_ROWS = 8,
};

static void draw_key_bar(struct ui *ui, struct pen line)
{
    for (const struct binding *binding = bindings; binding->run; binding++) {
        const char *label = binding_label(binding, ui);
        if (!label)
            continue;
        const struct key_name key = key_name(binding->keys[0]);
        if ((int)(strlen(key.text) + strlen(label)) + 2 > pen_room(&line))
            break;
        const int x = line.x;
        pen_format(&line, STYLE_STRONG, " %s", key.text);
        pen_repeat(&line, STYLE_PLAIN, ' ', 1);
        pen_text(&line, STYLE_ACCENT, label);
        state_add_button(ui, &line, x, binding->keys[0]);
        pen_repeat(&line, STYLE_PLAIN, ' ', 1);
    }
}

void footer_draw(struct ui *ui, struct area *area)
{
    if (ui->prompt != PROMPT_NONE)
        prompt_draw(ui, area_pen(area_take_bottom(area, 1), 0));
    else if (area->height >= KEY_BAR_LEAST_HEIGHT)
        draw_key_bar(ui, area_pen(area_take_bottom(area, 1), 0));
    if (*ui->message) {
        struct pen line = pen_part(area_pen(area_take_bottom(area, 1), 0), 1, PEN_REST);
        pen_elide(&line, ui->message_is_error ? STYLE_ERROR : STYLE_GOOD, ui->message);
    }
    heap_keys_draw_progress(ui, area);
}

void footer_draw_output(struct ui *ui, struct area *area)
{
    const struct scrollback *scrollback = &ui->scrollback;
    const size_t end = scrollback_end(scrollback);
    if (ui->view == VIEW_OUTPUT || ui->view == VIEW_HELP || end == 0 ||
        area->height < PANE_LEAST_HEIGHT)
        return;
    const size_t rows = MIN(end, (size_t)MIN(area->height / PANE_PART, PANE_MOST_ROWS));
    struct area pane = area_take_bottom(area, (int)rows + 1);
    struct pen rule = area_next_line(&pane);
    widget_rule(rule, views[VIEW_OUTPUT]->title,
                state_script_is_alive(ui) ? "6 shows more, then Enter types" : "6 shows more");
    rule.x = rule.end;
    state_add_button(ui, &rule, 0, binding_key_of_view(VIEW_OUTPUT));
    for (size_t row = end - rows; row < end; row++) {
        struct pen line = area_next_line(&pane);
        const char *text = scrollback_row(scrollback, row);
        pen_bytes(&line, STYLE_PLAIN, text, strlen(text));
    }
}
