/* hot_lines.c - steps through the program's lines from the hottest down, without sorting them. */
#include <inttypes.h>

#include "ui/state.h"

static bool is_hotter(const struct line *a, const struct line *b)
{
    if (a->excl_ns != b->excl_ns)
        return a->excl_ns > b->excl_ns;
    return a->function != b->function ? a->function < b->function : a->line < b->line;
}

static bool counts(struct ui *ui, const struct line *line)
{
    return (line->hits || line->excl_ns) && model_matches(&ui->model, line->function);
}

/* NULL unless the source view is on a line that this file led to. */
static const struct line *marked_line(const struct ui *ui)
{
    const struct snapshot *snapshot = ui->model.shown;
    for (size_t i = 0; ui->view == VIEW_SOURCE && i < snapshot->line_count; i++)
        if (snapshot->lines[i].function == ui->source.function &&
            snapshot->lines[i].line == ui->source.marked && ui->source.marked)
            return &snapshot->lines[i];
    return NULL;
}

void hot_lines_step(struct ui *ui, int step)
{
    const struct snapshot *snapshot = ui->model.shown;
    const struct line *from = marked_line(ui), *best = NULL;
    const bool cooler = step > 0 || !from;
    for (size_t i = 0; i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        if (line != from && counts(ui, line) && (!from || is_hotter(from, line) == cooler) &&
            (!best || is_hotter(line, best) == cooler))
            best = line;
    }
    best = best ? best : from;
    if (!best) {
        ui_tell(ui, false, "no line has run");
        return;
    }
    size_t rank = 1, all = 0;
    for (const struct line *line = snapshot->lines; line < snapshot->lines + snapshot->line_count;
         line++) {
        if (counts(ui, line)) {
            all++;
            rank += is_hotter(line, best);
        }
    }
    char text[128];
    snprintf(text, sizeof text, "hot line %s of %s: line %" PRIu32,
             units_format(UNIT_COUNT, rank).text, units_format(UNIT_COUNT, all).text, best->line);
    ui_tell(ui, false, text);
    source_open(ui, best->function, best->line);
}
