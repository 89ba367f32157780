#include "ui/header.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "profile/cpu_clock.h"
#include "profile/snapshot_tracks.h"
#include "ui/bindings.h"
#include "ui/meters.h"
#include "ui/view.h"

/* A screen with fewer rows than these leaves the line out, to make room for the view. */
enum {
    JIT_LEAST_HEIGHT = 13,
    METERS_LEAST_HEIGHT = 12,
    STACK_LEAST_HEIGHT = 11,
    FIGURES_LEAST_HEIGHT = 9,
    TABS_LEAST_HEIGHT = 7,
};

enum {
    FAILURE_ROWS = 3,
    CLOCK_TITLE_LEAST_WIDTH = 60,
    RESIDENT_LEAST_WIDTH = 110, /* beside all other figures */
    COMMAND_LEAST_WIDTH = 12,
    LONG_TREND_LEAST_WIDTH = 100,
};

static void describe_run(const struct run *run, char *text, size_t size)
{
    if (run->state == RUN_RUNNING)
        snprintf(text, size, " %s%s ",
                 run->attached           ? "attached"
                 : run->has_only_workers ? "workers running"
                                         : "running",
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

/* Those that are alive or, once none is, those that have been. A narrow line gets fewer parts. */
static void draw_track_counts(struct ui *ui, struct pen *line)
{
    const struct track_stats *stats = &ui->model.track_stats;
    if (stats->alive_states + stats->finished_states <= 1)
        return;
    const struct track_name states = track_count_name(
        stats->alive_states ? stats->alive_states : stats->finished_states, "state", "states");
    char processes[64] = "", finished[64] = "", text[256];
    if (stats->processes > 1 || stats->has_more_processes)
        snprintf(processes, sizeof processes, "%s%s processes, ",
                 units_format(UNIT_COUNT, MAX(2, stats->processes)).text,
                 stats->has_more_processes ? "+" : "");
    if (stats->alive_states && stats->finished_states)
        snprintf(finished, sizeof finished, ", %s finished",
                 units_format(UNIT_COUNT, stats->finished_states).text);

    const int command = MIN((int)text_width(ui->model.all->command), COMMAND_LEAST_WIDTH);
    const struct pen end = pen_part(*line, line->end, 0);
    for (int parts = 3; parts > 0; parts--) {
        if (snprintf(text, sizeof text, "  %s%s%s ", parts > 1 ? processes : "", states.text,
                     parts > 2 ? finished : "") <= pen_room(line) - command) {
            pen_right(line, STYLE_BANNER, text);
            state_add_button(ui, &end, line->end, binding_key_of_view(VIEW_STATES));
            return;
        }
    }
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
    draw_track_counts(ui, &line);
    pen_elide(&line, STYLE_BANNER, ui->model.all->command);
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
    const struct snapshot *whole = &ui->model.totals;
    uint64_t rate = ui->model.calls_per_second;
    if (!state_script_is_alive(ui) && whole->elapsed_ns)
        rate = track_stats_rate(whole->calls, whole->elapsed_ns);
    const uint64_t overhead = units_share(whole->overhead_ns, snapshot_gross_ns(whole));

    widget_header_figure(&line, "Time", clock_time(whole->elapsed_ns).text, "");
    const bool sampled = whole->contents & CONTENT_SAMPLES;
    if (!contents_are_only_sampled(whole->contents))
        widget_header_figure(&line, sampled ? "Traced calls" : "Calls",
                             units_format(UNIT_SHORT_COUNT, rate).text, "/s");
    if (sampled)
        draw_samples(&line, whole);
    const uint64_t resident_bytes = ui->model.resident_bytes;
    const bool has_memory = whole->contents & CONTENT_MEMORY,
               is_wide = line.end >= RESIDENT_LEAST_WIDTH;
    if (is_wide || !has_memory || !resident_bytes)
        widget_header_figure(&line, "Functions", units_format(UNIT_COUNT, ui->model.row_count).text,
                             "");
    widget_header_figure(&line, "Heap", units_format(UNIT_BYTES, whole->heap_bytes).text, "");
    if (has_memory && ui->run.state != RUN_SAVED && !ui->model.narrowed)
        draw_heap_trend(&line, &ui->model.history);
    if (resident_bytes && (is_wide || has_memory || sampled))
        widget_header_figure(&line, "RSS", units_format(UNIT_BYTES, resident_bytes).text, "");
    if (sampled)
        return;
    widget_header_figure(&line, "Overhead", units_format(UNIT_SHARE, overhead).text, "");
    widget_header_figure(&line, "All calls", units_format(UNIT_COUNT, whole->calls).text, "");
}

/* It leaves out what goes without saying: the only process, a main thread and a first state. */
static void draw_stack_owner(struct pen *line, const struct model *model,
                             const struct track_summary *track)
{
    const bool names_process = model->track_stats.has_had_several_processes;
    const bool names_thread = track->tid != track->pid;
    if (names_process)
        pen_format(line, STYLE_STRONG, "pid %" PRId32 " ", track->pid);
    if (names_thread)
        pen_format(line, STYLE_STRONG, "thread %" PRId32 " ", track->tid);
    if (track->state > 1 || (!names_process && !names_thread))
        pen_format(line, STYLE_STRONG, "state %" PRIu32 " ", track->state);
    pen_repeat(line, STYLE_PLAIN, ' ', 1);
}

static void draw_stack(struct ui *ui, struct area *area)
{
    const struct call_stack stack = state_stack(ui);
    if (!state_script_is_alive(ui) && (ui->run.state == RUN_SAVED || !ui->model.all->stack_depth))
        return;
    struct pen line = area_next_line(area);
    pen_text(&line, STYLE_ACCENT, state_script_is_alive(ui) ? " Now " : " End ");
    state_add_button(ui, &line, 0, binding_key_of_view(VIEW_STACK));
    const struct track_summary *owner = state_stack_track(ui);
    if (owner && stack.depth)
        draw_stack_owner(&line, &ui->model, owner);
    widget_stack(line, ui->model.all, stack);
}

static const char *narrowed_remark(const struct model *model)
{
    const struct snapshot *narrowed = model->narrowed;
    const enum track_set_kind kind = model->narrowed_to.kind;
    if (track_set_has_lost_states(&model->narrowed_to, model->all))
        return ", less its folded states";
    if (kind == TRACK_SET_FINISHED || model->narrowed_to.member.count > 1 ||
        !model->track_stats.alive_states)
        return "";
    for (size_t i = 0; i < narrowed->track_count; i++)
        if (narrowed->tracks[i].activity != TRACK_FINISHED)
            return "";
    return kind == TRACK_SET_STATE ? ", finished" : ", no state alive";
}

static void draw_narrowed(struct ui *ui, struct pen line)
{
    const struct track_set *set = &ui->model.narrowed_to;
    const struct pen whole = line;
    pen_format(&line, STYLE_ON_BAR, " Only %s%s  ", track_set_name(set).text,
               narrowed_remark(&ui->model));
    if (set->kind != TRACK_SET_FINISHED)
        widget_command(&line, STYLE_ON_BAR, set->member.command);
    pen_restyle(whole, STYLE_ON_BAR);
    line.x = line.end;
    state_add_button(ui, &line, 0, binding_key_of_view(VIEW_STATES));
}

static void draw_failure(const struct ui *ui, struct area *area)
{
    const int most_rows = MAX(1, MIN(FAILURE_ROWS, area->height - STACK_LEAST_HEIGHT + 1));
    const char *text = ui->run.failure;
    widget_paragraph(area_take_top(area, MIN(widget_paragraph_rows(*area, text), most_rows)),
                     STYLE_ERROR, text);
}

static void draw_scope(struct ui *ui, struct pen *line)
{
    char text[4 * FILTER_SIZE];
    if (ui->model.recent) {
        snprintf(text, sizeof text, " last %s ", clock_time(ui->model.recent->elapsed_ns).text);
        pen_right(line, STYLE_ON_BAR, text);
    }
    if (ui->model.call) {
        pen_right(line, STYLE_FLAME_C, " one call ");
    } else if (ui->model.weight != &columns[COLUMN_EXCL] && views[ui->view]->follows_weight) {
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

/* Tabs first move closer together, and then those that are not open lose their titles. */
struct tab_fit {
    bool is_tight;
    int first_untitled;
};

static bool shows_title(const struct ui *ui, struct tab_fit fit, int tab)
{
    return tab < fit.first_untitled || ui->tab == (enum view_id)tab;
}

static int tabs_width(const struct ui *ui, struct tab_fit fit)
{
    int width = ui->view == ui->tab ? 0 : (int)(text_width(" › ") + strlen(views[ui->view]->title));
    for (int tab = 0; tab < VIEW_COUNT; tab++)
        if (view_has_tab(ui, (enum view_id)tab))
            width += (fit.is_tight ? 2 : 3) +
                     (shows_title(ui, fit, tab) ? (int)strlen(views[tab]->title) + 1 : 0);
    return width + fit.is_tight;
}

static void draw_tabs(struct ui *ui, struct pen line)
{
    draw_scope(ui, &line);
    struct tab_fit fit = { false, VIEW_COUNT };
    fit.is_tight = tabs_width(ui, fit) > pen_room(&line);
    while (fit.first_untitled > 0 && tabs_width(ui, fit) > pen_room(&line))
        fit.first_untitled--;

    pen_repeat(&line, STYLE_PLAIN, ' ', fit.is_tight);
    for (int tab = 0; tab < VIEW_COUNT; tab++) {
        if (!view_has_tab(ui, (enum view_id)tab))
            continue;
        const int key = binding_key_of_view(tab), x = line.x;
        const bool is_open = ui->tab == (enum view_id)tab;
        pen_format(&line, is_open ? STYLE_BANNER : STYLE_STRONG, "%s%c ", fit.is_tight ? "" : " ",
                   key);
        if (shows_title(ui, fit, tab))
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
    if (model_is_narrowed(&ui->model))
        draw_narrowed(ui, area_next_line(area));
    if (height >= FIGURES_LEAST_HEIGHT)
        draw_figures(ui, area_next_line(area));
    if (height >= METERS_LEAST_HEIGHT && meters_exist(ui->model.shown))
        meters_draw(ui->model.shown, snapshot_gross_ns(ui->model.wall), area_next_line(area));
    if (height >= JIT_LEAST_HEIGHT && (ui->model.shown->contents & CONTENT_JIT))
        meters_draw_jit(ui->model.shown, area_next_line(area));
    if (height >= STACK_LEAST_HEIGHT)
        draw_stack(ui, area);
    draw_failure(ui, area);
    char buffer[SNAPSHOT_NOTICE_SIZE];
    const char *notice;
    for (unsigned place = 0; (notice = snapshot_next_notice(ui->model.shown, &place, buffer));) {
        struct pen line = area_next_line(area);
        pen_format(&line, STYLE_WARNING, " %s", notice);
    }
    if (height >= TABS_LEAST_HEIGHT)
        draw_tabs(ui, area_next_line(area));
}
