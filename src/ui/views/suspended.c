#include "ui/views/suspended.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "ui/layout.h"
#include "ui/widgets.h"

enum {
    FIELD_COUNT,
    FIELD_LONGEST,
    FIELD_SHORTEST,
    FIELD_OWNER,
    FIELD_PLACE,
    FIELD_STACK,
};

enum {
    MOST_FRAMES = 64 /* more than a row can show */
};

static const struct function *function_of(const struct snapshot *snapshot,
                                          const struct suspended_frame *frame)
{
    return &snapshot->functions[frame->function];
}

/* The line that waits, or else its function's first. */
static const char *place_of(const struct snapshot *snapshot, const struct suspension *suspension,
                            char buffer[SNAPSHOT_POSITION_SIZE])
{
    const struct suspended_frame *frame = slow_cause_of_suspension(snapshot, suspension);
    struct function at_line = *function_of(snapshot, frame);
    at_line.line = frame->line ? frame->line : at_line.line;
    return widget_file_and_line(function_position(&at_line, buffer));
}

/* It ends with the call that the place makes, since the scheduler's frames are always the same. */
static void draw_stack(struct pen cell, const struct snapshot *snapshot,
                       const struct suspension *suspension)
{
    const struct suspended_frame *frames = &snapshot->suspended_frames[suspension->first_frame];
    const size_t place = (size_t)(slow_cause_of_suspension(snapshot, suspension) - frames);
    const size_t end = MIN(place + 2, suspension->depth), depth = MIN(end, MOST_FRAMES);
    uint32_t functions[MOST_FRAMES];
    for (size_t i = 0; i < depth; i++)
        functions[i] = frames[end - depth + i].function;
    widget_stack(cell, snapshot, (struct call_stack){ functions, depth });
}

static void draw_row(const struct snapshot *snapshot, const struct layout *layout, struct pen line,
                     const struct suspension *suspension)
{
    char buffer[SNAPSHOT_POSITION_SIZE];
    layout_draw_figure(layout, line, FIELD_COUNT, suspension->count);
    layout_draw_figure(layout, line, FIELD_LONGEST, suspension->longest_ns);
    if (suspension->count > 1)
        layout_draw_figure(layout, line, FIELD_SHORTEST, suspension->shortest_ns);
    struct pen cell = layout_cell(layout, line, FIELD_OWNER);
    if (suspension->track < snapshot->track_count)
        pen_format(&cell, STYLE_PLAIN, "%" PRId32 "/%" PRIu32,
                   snapshot->tracks[suspension->track].pid,
                   snapshot->tracks[suspension->track].state);
    cell = layout_cell(layout, line, FIELD_PLACE);
    pen_tail(&cell, STYLE_FAINT, place_of(snapshot, suspension, buffer));
    draw_stack(layout_cell(layout, line, FIELD_STACK), snapshot, suspension);
}

static struct layout fit_fields(const struct ui *ui, const struct viewport *list)
{
    const struct snapshot *snapshot = ui->model.shown;
    struct layout layout = { .room = ui->canvas->width };
    layout_add(&layout, (struct layout_field){ .title = "COUNT", .unit = UNIT_COUNT });
    layout_add(&layout, (struct layout_field){ .title = "LONGEST", .unit = UNIT_TIME });
    layout_add(&layout, (struct layout_field){ .title = "SHORTEST", .unit = UNIT_TIME });
    layout_add(&layout, (struct layout_field){ .title = "PID/STATE",
                                               .is_text = true,
                                               .is_absent = snapshot->track_count <= 1 });
    layout_add(&layout, (struct layout_field){ .title = "WHERE", .is_text = true });
    layout_add(&layout, (struct layout_field){ .title = "STACK", .is_text = true });
    int place = 1;
    for (size_t row = list->first; row < list->end; row++) {
        char buffer[SNAPSHOT_POSITION_SIZE];
        const char *text = place_of(snapshot, &snapshot->suspensions[row], buffer);
        place = MAX(place, (int)text_width(text));
    }
    layout_claim(&layout, FIELD_STACK, 20);
    layout_claim_figure(&layout, FIELD_LONGEST);
    layout_claim_figure(&layout, FIELD_COUNT);
    layout_claim(&layout, FIELD_PLACE, MIN(place, 24));
    layout_claim_figure(&layout, FIELD_SHORTEST);
    layout_claim(&layout, FIELD_OWNER, 10);
    layout_claim(&layout, FIELD_STACK, PEN_REST);
    return layout;
}

void suspended_draw(struct ui *ui, struct area area, struct viewport *list)
{
    const struct snapshot *snapshot = ui->model.shown;
    uint64_t count = 0;
    for (size_t i = 0; i < snapshot->suspension_count; i++)
        count += snapshot->suspensions[i].count;
    widget_rule(area_next_line(&area),
                track_count_name(count, "suspended coroutine", "suspended coroutines").text,
                "the longest wait first");
    const struct pen titles = area_next_line(&area);
    viewport_follow(list, area, snapshot->suspension_count);
    struct layout layout = fit_fields(ui, list);
    layout_finish(&layout, titles);
    for (size_t row = list->first; row < list->end; row++)
        draw_row(snapshot, &layout, viewport_pen(list, row), &snapshot->suspensions[row]);
}
