#include "ui/call_charts.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/slow_list.h"
#include "base/portion.h"
#include "profile/histogram.h"
#include "ui/widgets.h"

enum {
    MOST_BARS = 512,
    HISTOGRAM_LEAST_WIDTH = 20,
    HISTOGRAM_MOST_WIDTH = 48,
    NO_BAR = -1,
};

struct chart {
    int x, width;
    const char *title;
    char hint[48];
    struct figure left, right; /* the ends of the axis */
    uint64_t bars[MOST_BARS];
    int marked;
};

static uint64_t tallest_bar(const struct chart *chart)
{
    uint64_t tallest = 0;
    for (int i = 0; i < chart->width; i++)
        tallest = MAX(tallest, chart->bars[i]);
    return tallest;
}

/* A bar that is not 0 always shows, since the rare call is the one that matters. */
static void draw_chart(struct area area, const struct chart *chart)
{
    widget_rule(pen_part(area_next_line(&area), chart->x, chart->width), chart->title, chart->hint);
    struct pen axis = pen_part(area_pen(area_take_bottom(&area, 1), 0), chart->x, chart->width);
    pen_right(&axis, STYLE_FAINT, chart->right.text);
    if ((int)strlen(chart->left.text) < pen_room(&axis))
        pen_text(&axis, STYLE_FAINT, chart->left.text);

    const uint64_t tallest = tallest_bar(chart), steps = (uint64_t)area.height * SPARK_LEVELS;
    for (int i = 0; i < chart->width; i++) {
        int level = chart->bars[i] ? (int)MAX(1, portion_of(steps, chart->bars[i], tallest)) : 0;
        for (int row = area.height - 1; row >= 0 && level > 0; row--, level -= SPARK_LEVELS) {
            const struct pen cell = pen_part(area_pen(area, row), chart->x + i, 1);
            struct pen pen = cell;
            widget_spark(&pen, (unsigned)MIN(level, SPARK_LEVELS));
            if (i == chart->marked)
                pen_restyle(cell, STYLE_BAR);
        }
    }
}

/*
 * The axis is logarithmic, as the buckets are, and spans at least a doubling, so that calls of one
 * length look alike. Calls that are too short to know have a bar of their own on the left.
 */
static void fill_histogram(struct chart *chart, const struct histogram *histogram,
                           const struct slow_call *marked)
{
    uint32_t first = HISTOGRAM_BUCKETS, last = 0;
    for (uint32_t i = 1; i < HISTOGRAM_BUCKETS; i++) {
        first = histogram->counts[i] ? MIN(first, i) : first;
        last = histogram->counts[i] ? i : last;
    }
    const int skipped = histogram->counts[0] > 0;
    if (skipped || last == 0)
        first = 1;
    const uint32_t bars = (uint32_t)(chart->width - skipped);
    const uint32_t span = MAX(last + 1 - MIN(first, last), HISTOGRAM_BUCKETS_PER_DOUBLING);
    /* Every bar has equally many buckets, or else some would stand out for no reason. */
    const uint32_t per_bar = (span + bars - 1) / bars;
    const uint32_t margin = (per_bar * bars - (last + 1 - MIN(first, last))) / 2;
    first -= MIN(first - 1, margin);
    chart->bars[0] = histogram->counts[0];
    for (uint32_t i = first; i <= last; i++)
        chart->bars[(uint32_t)skipped + (i - first) / per_bar] += histogram->counts[i];
    const uint32_t bucket = marked ? histogram_bucket_of(marked->elapsed_ns) : 0;
    chart->marked = bucket >= first ? skipped + (int)((bucket - first) / per_bar) : NO_BAR;

    chart->title = "Calls by length";
    chart->left = skipped ? column_format_bound(SHORTEST_BUCKETED_NS)
                          : units_format(UNIT_TIME, histogram_bucket_start(first));
    chart->right = units_format(
        UNIT_TIME, histogram_bucket_start(MIN(first + per_bar * bars, HISTOGRAM_BUCKETS)));
    snprintf(chart->hint, sizeof chart->hint, "up to %s",
             units_format(UNIT_SHORT_COUNT, tallest_bar(chart)).text);
}

static int bar_at(const struct chart *chart, const struct snapshot *snapshot, uint64_t moment_ns)
{
    const uint64_t since_ns = moment_ns - MIN(moment_ns, snapshot->window_start_ns);
    const uint64_t bar = portion_of((uint64_t)chart->width, since_ns, MAX(1, snapshot->elapsed_ns));
    return MIN((int)bar, chart->width - 1);
}

/* A bar is the longest call that began in its part of the run. */
static void fill_strip(struct chart *chart, const struct snapshot *snapshot, uint32_t function,
                       const struct slow_call *marked)
{
    for (size_t i = 0; i < snapshot->strip_point_count; i++) {
        const struct strip_point *point = &snapshot->strip_points[i];
        if (point->function == function) {
            uint64_t *bar = &chart->bars[bar_at(chart, snapshot, point->start_ns)];
            *bar = MAX(*bar, point->elapsed_ns);
        }
    }
    /* A function may have slow calls, yet no strip. */
    for (size_t i = 0; i < snapshot->slow_call_count; i++) {
        const struct slow_call *call = &snapshot->slow_calls[i];
        if (call->function == function) {
            uint64_t *bar = &chart->bars[bar_at(chart, snapshot, call->start_ns)];
            *bar = MAX(*bar, call->elapsed_ns);
        }
    }
    const bool is_estimate =
        snapshot->functions[function].is_sampled || contents_are_only_sampled(snapshot->contents);
    chart->marked = marked ? bar_at(chart, snapshot, marked->start_ns) : NO_BAR;
    chart->title = is_estimate ? "Stretches, estimated from samples" : "Calls over the run";
    chart->left = slow_list_moment(snapshot->window_start_ns);
    chart->right = slow_list_moment(snapshot->window_start_ns + snapshot->elapsed_ns);
    snprintf(chart->hint, sizeof chart->hint, "up to %s",
             slow_list_time(tallest_bar(chart), is_estimate).text);
}

bool call_charts_exist(const struct snapshot *snapshot, uint32_t function)
{
    for (size_t i = 0; i < snapshot->bucket_count; i++)
        if (snapshot->buckets[i].function == function && snapshot->buckets[i].index > 0)
            return true;
    for (size_t i = 0; i < snapshot->strip_point_count; i++)
        if (snapshot->strip_points[i].function == function)
            return true;
    return false;
}

void call_charts_draw(struct area area, const struct snapshot *snapshot, uint32_t function,
                      const struct slow_call *marked)
{
    struct histogram histogram;
    histogram_read(snapshot, function, &histogram);
    const int width = MIN(area.canvas->width, MOST_BARS);
    struct chart left = { .width = MIN(2 * width / 5, HISTOGRAM_MOST_WIDTH) }, right = { 0 };
    if (histogram.calls > histogram.counts[0] && left.width >= HISTOGRAM_LEAST_WIDTH) {
        fill_histogram(&left, &histogram, marked);
        draw_chart(area, &left);
        right.x = left.width + 2;
    }
    right.width = width - right.x;
    if (right.width > 0) {
        fill_strip(&right, snapshot, function, marked);
        draw_chart(area, &right);
    }
}
