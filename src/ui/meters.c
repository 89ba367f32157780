#include "ui/meters.h"

#include <stdio.h>
#include <string.h>

#include "analysis/jit_split.h"
#include "base/clock.h"
#include "ui/widgets.h"

enum {
    NARROW_BAR = 6, /* the figure alone */
    USUAL_BAR = 10,
    WIDE_BAR = 20,
    USUAL_LEAST_WIDTH = 80,
    WIDE_LEAST_WIDTH = 110,
    PREEMPTED_LEAST_SHARE = 20, /* in UNIT_SHARE; even an idle machine takes a little */
};

bool meters_exist(const struct snapshot *snapshot)
{
    return snapshot->contents & (CONTENT_WAITING | CONTENT_GC);
}

static void draw_meter(struct pen *line, const char *label, uint64_t share, int width)
{
    if ((int)strlen(label) + width + 4 > pen_room(line)) {
        line->x = line->end;
        return;
    }
    pen_format(line, STYLE_ACCENT, " %s ", label);
    widget_meter(line, share, width);
    pen_repeat(line, STYLE_PLAIN, ' ', 1);
}

/* A slow rate keeps its decimals, since a large heap may take many seconds for one cycle. */
static struct figure cycle_rate(const struct snapshot *snapshot)
{
    const double rate = snapshot->elapsed_ns ? (double)snapshot->gc_cycles * NS_PER_SECOND /
                                                   (double)snapshot->elapsed_ns
                                             : 0;
    struct figure figure = units_format(UNIT_SHORT_COUNT, (uint64_t)(rate + 0.5));
    if (rate > 0 && rate < 9.95)
        snprintf(figure.text, sizeof figure.text, "%.*f", rate < 0.995 ? 2 : 1, rate);
    return figure;
}

static void draw_cycles_and_pause(const struct snapshot *snapshot, struct pen *line)
{
    static const char label[] = "Max pause";
    char buffer[SNAPSHOT_POSITION_SIZE];
    const struct function *gc = &snapshot->functions[snapshot->gc_function];
    const bool has_pause = snapshot->gc_function && function_has_row(gc) &&
                           column_value(&columns[COLUMN_MAX], gc) != COLUMN_ABSENT;
    const char *pause = has_pause ? column_cell(&columns[COLUMN_MAX], gc, buffer) : "";
    const struct figure rate = cycle_rate(snapshot);
    const int spare = pen_room(line) - (int)strlen(rate.text) -
                      (has_pause ? (int)(sizeof label + strlen(pause)) + 2 : 0);
    const char *unit = spare >= (int)strlen(" cycles/s") ? " cycles/s" : "/s";
    if ((int)(strlen(rate.text) + strlen(unit)) > pen_room(line))
        return;
    pen_format(line, STYLE_STRONG, "%s%s ", rate.text, unit);
    if (has_pause)
        widget_header_figure(line, label, pause, "");
}

void meters_draw_jit(const struct snapshot *snapshot, struct pen line)
{
    const struct jit_split split = jit_split_find(snapshot);
    for (enum jit_part part = 0; part < JIT_PART_COUNT; part++) {
        const uint64_t share = units_share(split.ns[part], snapshot->total_ns);
        widget_header_figure(&line, jit_part_titles[part], units_format(UNIT_SHARE, share).text,
                             "");
    }
}

void meters_draw(const struct snapshot *snapshot, uint64_t shared_ns, struct pen line)
{
    const int bar = line.end >= WIDE_LEAST_WIDTH    ? WIDE_BAR
                    : line.end >= USUAL_LEAST_WIDTH ? USUAL_BAR
                                                    : NARROW_BAR;
    if (snapshot->contents & CONTENT_WAITING)
        draw_meter(&line, "CPU", units_share(snapshot->cpu_ns, snapshot->elapsed_ns), bar);

    /* It comes and goes, so it stands at the right end, where it shifts nothing. */
    const uint64_t preempted = units_share(snapshot->preempted_ns, shared_ns);
    char text[48];
    const int length =
        snprintf(text, sizeof text, " Preempted %s ", units_format(UNIT_SHARE, preempted).text);
    if (preempted >= PREEMPTED_LEAST_SHARE && length <= pen_room(&line))
        pen_right(&line, STYLE_WARNING, text);

    if (contents_have_gc_row(snapshot->contents) && !(snapshot->contents & CONTENT_JIT))
        draw_meter(&line, "GC", units_share(snapshot->gc_ns, snapshot->total_ns), bar);
    if (contents_have_gc_cycles(snapshot->contents))
        draw_cycles_and_pause(snapshot, &line);
}
