#include "ui/header.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "profile/cpu_clock.h"
#include "ui/bindings.h"
#include "ui/meters.h"
#include "ui/view.h"

/* A screen with fewer rows than these leaves the line out, to make room for the view. */
enum {
    METERS_LEAST_HEIGHT = 12,
    STACK_LEAST_HEIGHT = 11,
    FIGURES_LEAST_HEIGHT = 9,
    TABS_LEAST_HEIGHT = 7,
};

enum {
    FAILURE_ROWS = 3,
    CLOCK_TITLE_LEAST_WIDTH = 60,
    LONG_TREND_LEAST_WIDTH = 100,
};

static void describe_run(const struct run *run, char *text, size_t size)
{
    if (run->state == RUN_RUNNING)
        snprintf(text, size, " %s%s ", run->attached ? "attached" : "running",
                 run->collecting ? "" : ", not collecting");
    else if (run->state == RUN_KILLED)
        snprintf(text, size, " killed by signal %d (%s) ", run->code, strsignal(run->code));
    else if (run->state == RUN_EXITED && run->attached)
        snprintf(text, size, " exited ");
    else if (run->state == RUN_EXITED)
        snprintf(text, size, " exited with status %d ", run->code);
    else
        snprintf(text, size, " %s ", run->state == RUN_SAVED ? "saved profile" : "stopped");
}

/* A profile with one clock does not name it. */
static void draw_clock(struct ui *ui, struct pen *line)
{
    const struct snapshot *snapshot = ui->model.shown;
    if (!(snapshot->contents & CONTENT_WAITING))
        return;
    const bool is_narrow = ui->canvas->width < CLOCK_TITLE_LEAST_WIDTH;
    char text[32];
    snprintf(text, sizeof text, " %s ", (is_narrow ? clock_names : clock_titles)[snapshot->clock]);
    const struct pen end = pen_part(*line, line->end, 0);
    pen_right(line, snapshot->clock == PROFILE_CLOCK_CPU ? STYLE_FLAME_C : STYLE_BANNER, text);
    state_add_button(ui, &end, line->end, BINDING_CLOCK_KEY);
}

static void draw_banner(struct ui *ui, struct pen line)
{
    char state[80];
    describe_run(&ui->run, state, sizeof state);
    pen_restyle(line, STYLE_BANNER);
    pen_right(&line, STYLE_BANNER, state);
    if (ui->frozen)
        pen_right(&line, STYLE_ON_BAR, " paused ");
    draw_clock(ui, &line);
    pen_text(&line, STYLE_BANNER, " luatop  ");
    pen_elide(&line, STYLE_BANNER, ui->model.shown->command);
}

static struct figure clock_time(uint64_t ns)
{
    const uint64_t seconds = ns / 1000000000;
    struct figure figure = units_format(UNIT_TIME, ns);
    if (seconds >= 100)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ":%02u:%02u", seconds / 3600,
                 (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
    return figure;
}

/* Scaled from the lowest to the highest size shown, so that a slow leak is a visible slope. */
static void draw_heap_trend(struct pen *line, const struct history *history)
{
    const int length = line->end >= LONG_TREND_LEAST_WIDTH ? TREND_LENGTH : TREND_LENGTH / 2;
    const uint64_t *sizes = history->heap_bytes + TREND_LENGTH - length;
    uint64_t least = UINT64_MAX, most = 0;
    for (int i = 0; i < length; i++) {
        least = sizes[i] ? MIN(least, sizes[i]) : least;
        most = MAX(most, sizes[i]);
    }
    for (int i = 0; i < length; i++) {
        const uint64_t rise = (sizes[i] - least) * (SPARK_LEVELS - 1) / MAX(1, most - least);
        widget_spark(line, sizes[i] ? 1 + (unsigned)rise : 0);
    }
}

static void draw_samples(struct pen *line, const struct snapshot *snapshot)
{
    char discarded[48];
    snprintf(discarded, sizeof discarded, " (%s discarded)",
             units_format(UNIT_SHORT_COUNT, snapshot->samples_discarded).text);
    widget_header_figure(line, "Samples", units_format(UNIT_COUNT, snapshot->samples).text,
                         discarded);
    if (meters_exist(snapshot))
        return;
    const uint64_t gc_share = units_share(snapshot->gc_ns, snapshot->total_ns);
    widget_header_figure(line, "GC", units_format(UNIT_SHARE, gc_share).text, "");
}

static void draw_figures(const struct ui *ui, struct pen line)
{
    const struct snapshot *whole = ui->model.history.latest;
    uint64_t rate = ui->model.history.calls_per_second;
    if (!state_script_is_alive(ui) && whole->elapsed_ns)
        rate = (uint64_t)((double)whole->calls * 1e9 / (double)whole->elapsed_ns + 0.5);
    const uint64_t overhead = units_share(whole->overhead_ns, whole->elapsed_ns);

    widget_header_figure(&line, "Time", clock_time(whole->elapsed_ns).text, "");
    const bool sampled = whole->contents & CONTENT_SAMPLES;
    if (sampled)
        draw_samples(&line, whole);
    else
        widget_header_figure(&line, "Calls", units_format(UNIT_SHORT_COUNT, rate).text, "/s");
    widget_header_figure(&line, "Functions", units_format(UNIT_COUNT, ui->model.row_count).text,
                         "");
    widget_header_figure(&line, "Heap", units_format(UNIT_BYTES, whole->heap_bytes).text, "");
    if ((whole->contents & CONTENT_MEMORY) && ui->run.state != RUN_SAVED)
        draw_heap_trend(&line, &ui->model.history);
    if (sampled)
        return;
    widget_header_figure(&line, "Overhead", units_format(UNIT_SHARE, overhead).text, "");
    widget_header_figure(&line, "All calls", units_format(UNIT_COUNT, whole->calls).text, "");
}

/* How many frames in a row, from `end` downwards, are of the same function. */
static size_t count_repeats(const uint32_t *stack, size_t end)
{
    size_t start = end - 1;
    while (start > 0 && stack[start - 1] == stack[end - 1])
        start--;
    return end - start;
}

/* Builds the text from the innermost frame outwards, since that end matters most. */
static void draw_stack(struct ui *ui, struct pen line)
{
    const struct snapshot *snapshot = ui->model.shown;
    pen_text(&line, STYLE_ACCENT, state_script_is_alive(ui) ? " Now " : " End ");
    state_add_button(ui, &line, 0, binding_key_of_view(VIEW_STACK));

    char text[4096] = "", *start = text + sizeof text - 1;
    for (size_t end = snapshot->stack_depth, frames; end > 0; end -= frames) {
        frames = count_repeats(snapshot->stack, end);
        const struct function *function = &snapshot->functions[snapshot->stack[end - 1]];
        char count[24] = "", label[SNAPSHOT_POSITION_SIZE], piece[sizeof label + 32];
        if (frames > 1)
            snprintf(count, sizeof count, " (%zu)", frames);
        const int length =
            snprintf(piece, sizeof piece, "%s%s%s", end > frames ? " › " : "",
                     function->line ? widget_label(function, label) : function->name, count);
        if (length > start - text)
            break;
        start = memcpy(start - length, piece, (size_t)length);
    }
    pen_tail(&line, STYLE_PLAIN, start);
}

static void draw_failure(const struct ui *ui, struct area *area)
{
    const char *text = ui->run.failure;
    for (int row = 0; *text && row < FAILURE_ROWS; row++) {
        struct pen line = pen_part(area_next_line(area), 1, PEN_REST);
        const bool is_last = row == FAILURE_ROWS - 1 || area->height < STACK_LEAST_HEIGHT;
        const size_t length = is_last ? strlen(text) : text_fitting(text, pen_room(&line));
        pen_bytes(&line, STYLE_ERROR, text, length);
        text += length;
    }
}

static void draw_scope(struct ui *ui, struct pen *line)
{
    char text[4 * FILTER_SIZE];
    if (ui->model.recent) {
        snprintf(text, sizeof text, " last %s ", clock_time(ui->model.recent->elapsed_ns).text);
        pen_right(line, STYLE_ON_BAR, text);
    }
    if (ui->model.weight != &columns[COLUMN_EXCL]) {
        snprintf(text, sizeof text, " by %s ", ui->model.weight->name);
        pen_right(line, STYLE_FLAME_C, text);
    }
    if (*ui->model.filter) {
        text[0] = '/';
        text_clean(text + 1, sizeof text - 1, ui->model.filter, strlen(ui->model.filter));
        pen_right(line, STYLE_PLAIN, " ");
        pen_right(line, STYLE_MATCH, text);
    }
}

static void draw_tabs(struct ui *ui, struct pen line)
{
    draw_scope(ui, &line);
    for (int tab = 0; tab < VIEW_COUNT; tab++) {
        if (!view_has_tab(ui, (enum view_id)tab))
            continue;
        const int key = binding_key_of_view(tab), x = line.x;
        const bool is_open = ui->tab == (enum view_id)tab;
        pen_format(&line, is_open ? STYLE_BANNER : STYLE_STRONG, " %c ", key);
        pen_format(&line, is_open ? STYLE_BANNER : STYLE_FAINT, "%s ", views[tab]->title);
        state_add_button(ui, &line, x, key);
    }
    if (ui->view != ui->tab)
        pen_format(&line, STYLE_STRONG, " › %s", views[ui->view]->title);
}

void header_draw(struct ui *ui, struct area *area)
{
    const int height = area->canvas->height;
    draw_banner(ui, area_next_line(area));
    if (height >= FIGURES_LEAST_HEIGHT)
        draw_figures(ui, area_next_line(area));
    if (height >= METERS_LEAST_HEIGHT && meters_exist(ui->model.shown))
        meters_draw(ui->model.shown, area_next_line(area));
    if (height >= STACK_LEAST_HEIGHT &&
        (state_script_is_alive(ui) || (ui->run.state != RUN_SAVED && ui->model.shown->stack_depth)))
        draw_stack(ui, area_next_line(area));
    draw_failure(ui, area);
    for (unsigned notice = 1; notice < NOTICE_END; notice <<= 1) {
        if (ui->model.shown->notices & notice) {
            struct pen line = area_next_line(area);
            pen_format(&line, STYLE_WARNING, " %s", snapshot_notice_text(notice));
        }
    }
    if (height >= TABS_LEAST_HEIGHT)
        draw_tabs(ui, area_next_line(area));
}
