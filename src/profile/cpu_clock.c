#include "profile/cpu_clock.h"

#include <string.h>
#include <sys/param.h>

#include "base/portion.h"
#include "profile/clamp.h"
#include "profile/difference.h"

const char *const clock_names[PROFILE_CLOCK_COUNT] = { "wall", "cpu" };
const char *const clock_titles[PROFILE_CLOCK_COUNT] = { "wall clock", "CPU clock" };

bool clock_named(const char *name, enum profile_clock *clock)
{
    for (*clock = 0; *clock < PROFILE_CLOCK_COUNT; ++*clock)
        if (strcmp(name, clock_names[*clock]) == 0)
            return true;
    return false;
}

bool clock_check(enum profile_clock clock, const struct snapshot *snapshot, const char *name,
                 struct error *error)
{
    return clock == PROFILE_CLOCK_WALL || (snapshot->contents & CONTENT_WAITING) ||
           error_set(error, "%s has no CPU clock: its waits were not recorded", name);
}

/* What is left of a part of an exclusive time, if the wait is spread evenly over that time. */
static uint64_t running_part(uint64_t ns, uint64_t excl_ns, uint64_t wait_ns)
{
    return portion_of(ns, excl_ns - MIN(wait_ns, excl_ns), excl_ns);
}

static uint64_t running_in_function(const struct snapshot *snapshot, uint32_t function, uint64_t ns)
{
    const uint64_t *figures = snapshot->functions[function].metrics;
    return running_part(ns, figures[METRIC_EXCL], figures[METRIC_WAIT]);
}

static uint64_t running_in_node(const struct snapshot *snapshot, uint32_t node, uint64_t ns)
{
    return running_part(ns, snapshot_node_metric(snapshot, node, METRIC_EXCL),
                        snapshot_node_metric(snapshot, node, METRIC_WAIT));
}

static void convert_lines_and_opcodes(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->line_count; i++) {
        struct line *line = &snapshot->lines[i];
        line->excl_ns = running_in_function(snapshot, line->function, line->excl_ns);
        clamp_subtract(&line->incl_ns, line->incl_wait_ns);
        clamp_subtract(&line->c_ns, line->c_wait_ns);
    }
    for (size_t i = 0; i < snapshot->path_line_count; i++) {
        struct path_line *line = &snapshot->path_lines[i];
        line->excl_ns = running_in_node(snapshot, line->node, line->excl_ns);
    }
    for (size_t i = 0; i < snapshot->opcode_count; i++) {
        struct opcode *opcode = &snapshot->opcodes[i];
        opcode->excl_ns = running_in_function(snapshot, opcode->function, opcode->excl_ns);
    }
}

static void convert_timeline(struct snapshot *snapshot)
{
    uint64_t wall_ns = 0, cpu_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span span = snapshot->timeline[i];
        const uint64_t length_ns = running_in_node(snapshot, span.node, span.end_ns - wall_ns);
        wall_ns = span.end_ns;
        cpu_ns += length_ns;
        if (length_ns > 0)
            snapshot->timeline[kept++] = (struct span){ cpu_ns, span.node };
    }
    snapshot->span_count = kept;
}

/* A thinned timeline has only an estimate of each path's time, and so of the total. */
static void stretch_timeline_to_total(struct snapshot *snapshot)
{
    const size_t count = snapshot->span_count;
    const uint64_t end_ns = count ? snapshot->timeline[count - 1].end_ns : 0;
    for (struct span *span = snapshot->timeline; count && span < snapshot->timeline + count; span++)
        span->end_ns = portion_of(snapshot->total_ns, span->end_ns, end_ns);
}

static void convert_functions_and_paths(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->function_count; i++) {
        uint64_t *figures = snapshot->functions[i].metrics;
        clamp_subtract(&figures[METRIC_EXCL], figures[METRIC_WAIT]);
        clamp_subtract(&figures[METRIC_INCL], figures[METRIC_INCL_WAIT]);
        figures[METRIC_MAX] = figures[METRIC_CPU_MAX];
        figures[METRIC_LAP_MAX] = figures[METRIC_CPU_LAP_MAX];
    }
    for (size_t i = 0; i < snapshot->node_count; i++)
        clamp_subtract(&snapshot->node_metrics[METRIC_EXCL][i],
                       snapshot->node_metrics[METRIC_WAIT][i]);
    if (snapshot->gc_function)
        clamp_subtract(&snapshot->gc_ns,
                       snapshot->functions[snapshot->gc_function].metrics[METRIC_INCL_WAIT]);
}

bool snapshot_to_cpu_clock(struct snapshot *snapshot)
{
    if (!snapshot_includes_waits(snapshot))
        return true;
    snapshot->clock = PROFILE_CLOCK_CPU;
    /* These two go by the proportions of the wall clock, so they come first. */
    convert_lines_and_opcodes(snapshot);
    convert_timeline(snapshot);
    convert_functions_and_paths(snapshot);
    if (!clamp_snapshot(snapshot))
        return false;
    stretch_timeline_to_total(snapshot);
    return true;
}

struct snapshot *snapshot_copy_on_cpu_clock(const struct snapshot *snapshot)
{
    struct snapshot *copy = snapshot_copy(snapshot);
    if (copy && snapshot_to_cpu_clock(copy))
        return copy;
    snapshot_free(copy);
    return NULL;
}
