#include "ui/hot_lines.h"

#include <inttypes.h>

#include "ui/view.h"

struct ranking {
    const struct line *lines;
    const uint64_t *heats;
};

static bool is_hotter(const struct ranking *ranking, const struct line *a, const struct line *b)
{
    const uint64_t heat_a = ranking->heats[a - ranking->lines];
    const uint64_t heat_b = ranking->heats[b - ranking->lines];
    if (heat_a != heat_b)
        return heat_a > heat_b;
    if (a->incl_ns != b->incl_ns)
        return a->incl_ns > b->incl_ns;
    return a->function != b->function ? a->function < b->function : a->line < b->line;
}

static bool is_ranked(struct ui *ui, const struct line *line)
{
    return (line->hits || line->excl_ns || line->incl_ns || line->allocs || line->live_bytes) &&
           model_matches(&ui->model, line->function);
}

/* NULL unless the source view is open with a marked line. */
static const struct line *marked_line(const struct ui *ui)
{
    const struct snapshot *snapshot = ui->model.shown;
    for (size_t i = 0; ui->view == VIEW_SOURCE && i < snapshot->line_count; i++)
        if (snapshot->lines[i].function == ui->model.mark.function &&
            snapshot->lines[i].line == ui->model.mark.line && ui->model.mark.line)
            return &snapshot->lines[i];
    return NULL;
}

void hot_lines_step(struct ui *ui, int step)
{
    const struct snapshot *snapshot = ui->model.shown;
    const struct ranking ranking = { snapshot->lines, model_line_heats(&ui->model) };
    if (!ranking.heats)
        return;
    const struct line *from = marked_line(ui), *best = NULL;
    const bool cooler = step > 0 || !from;
    for (size_t i = 0; i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        if (line != from && is_ranked(ui, line) &&
            (!from || is_hotter(&ranking, from, line) == cooler) &&
            (!best || is_hotter(&ranking, line, best) == cooler))
            best = line;
    }
    best = best ? best : from;
    if (!best) {
        state_tell(ui, false,
                   snapshot->contents & CONTENT_LINES ? "no line has run"
                                                      : "no line has a call that took time");
        return;
    }
    size_t rank = 1, all = 0;
    for (const struct line *line = snapshot->lines; line < snapshot->lines + snapshot->line_count;
         line++) {
        if (is_ranked(ui, line)) {
            all++;
            rank += is_hotter(&ranking, line, best);
        }
    }
    state_tell(ui, false, "hot line %s of %s: line %" PRIu32, units_format(UNIT_COUNT, rank).text,
               units_format(UNIT_COUNT, all).text, best->line);
    ui->model.mark.function = best->function;
    ui->model.mark.line = best->line;
    view_open_at(ui, VIEW_SOURCE, best->function);
}
