#include "ui/call_summary.h"

#include "analysis/slow_list.h"
#include "ui/layout.h"
#include "ui/widgets.h"

enum {
    PARTS_LEAST_HEIGHT = 8,
    LABEL_FIELD = 0, /* ELAPSED and the parts follow */
    FIELD_COUNT = 2 + PART_COUNT,
};

void call_summary_draw_cause(struct pen *pen, const struct snapshot *snapshot,
                             struct slow_cause cause)
{
    if (cause.is_preempted)
        pen_text(pen, STYLE_WARNING, slow_cause_name(cause, snapshot));
    else
        widget_name(pen, &snapshot->functions[cause.function]);
}

static void draw_heading(const struct snapshot *snapshot, const struct open_call *open,
                         struct pen line)
{
    const struct slow_call *call = &open->compared.call;
    line = pen_part(line, 1, PEN_REST);
    widget_styled_name(&line, STYLE_STRONG, &snapshot->functions[call->function]);
    if (call->number)
        pen_format(&line, STYLE_STRONG, ", call %s", slow_list_cell(call, SLOW_COLUMN_CALL).text);
    pen_text(&line, STYLE_ACCENT, "  began ");
    pen_text(&line, STYLE_PLAIN, slow_list_moment(call->start_ns).text);
    pen_text(&line, STYLE_ACCENT, "  cause ");
    call_summary_draw_cause(&line, snapshot, open->cause);
    if (call->is_estimate)
        pen_text(&line, STYLE_FAINT, "  estimated from samples");
}

static void draw_parts(const struct layout *layout, struct pen line, const char *label,
                       uint64_t elapsed_ns, const uint64_t parts_ns[PART_COUNT], bool is_estimate)
{
    struct pen cell = layout_cell(layout, line, LABEL_FIELD);
    pen_text(&cell, STYLE_ACCENT, label);
    for (int field = LABEL_FIELD + 1; field < FIELD_COUNT; field++) {
        const uint64_t ns = field == LABEL_FIELD + 1 ? elapsed_ns : parts_ns[field - 2];
        const bool is_blank = ns == 0 || ns == COLUMN_ABSENT;
        cell = layout_cell(layout, line, field);
        pen_right(&cell, is_blank ? STYLE_FAINT : STYLE_PLAIN,
                  ns == 0 ? "0" : slow_list_time(ns, is_estimate).text);
    }
}

void call_summary_draw(const struct ui *ui, struct area *area)
{
    const struct compared_call *compared = &ui->model.call->compared;
    const struct slow_call *call = &compared->call;
    draw_heading(ui->model.shown, ui->model.call, area_next_line(area));
    if (area->height < PARTS_LEAST_HEIGHT)
        return;
    struct layout layout = { .room = ui->canvas->width };
    layout_add(&layout, (struct layout_field){ .title = "", .is_text = true });
    layout_claim(&layout, LABEL_FIELD, sizeof "usual call" - 1);
    for (int id = SLOW_COLUMN_ELAPSED; id < SLOW_COLUMN_COUNT; id++) {
        layout_add(&layout, (struct layout_field){ .title = slow_columns[id].title });
        layout_claim(&layout, layout.count - 1, TIME_WIDTH + 1);
    }
    layout_finish(&layout, area_next_line(area));
    draw_parts(&layout, area_next_line(area), "this call", call->elapsed_ns, call->parts_ns,
               call->is_estimate);
    struct pen line = area_next_line(area);
    if (usual_call_is_known(compared))
        draw_parts(&layout, line, "usual call", compared->usual_elapsed_ns,
                   compared->usual_parts_ns, call->is_estimate);
    else
        pen_text(&line, STYLE_FAINT, " There is no other call to compare it with.");
}
