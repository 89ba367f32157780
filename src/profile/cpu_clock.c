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
static uint64_t running_in_function(const struct snapshot *snapshot, uint32_t function, uint64_t ns)
{
    const uint64_t *figures = snapshot->functions[function].metrics;
    const uint64_t excl_ns = figures[METRIC_EXCL];
    return portion_of(ns, excl_ns - MIN(figures[METRIC_WAIT], excl_ns), excl_ns);
}

static void convert_lines_and_opcodes(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->line_count; i++) {
        struct line *line = &snapshot->lines[i];
        line->excl_ns = snapshot->contents & CONTENT_LINES
                            ? running_in_function(snapshot, line->function, line->excl_ns)
                            : line->compiled_ns + line->interpreted_ns;
        clamp_subtract(&line->incl_ns, line->incl_wait_ns);
        clamp_subtract(&line->c_ns, line->c_wait_ns);
    }
    for (size_t i = 0; i < snapshot->opcode_count; i++) {
        struct opcode *opcode = &snapshot->opcodes[i];
        opcode->excl_ns = running_in_function(snapshot, opcode->function, opcode->excl_ns);
    }
}

static void convert_functions_and_tracks(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->function_count; i++) {
        uint64_t *figures = snapshot->functions[i].metrics;
        clamp_subtract(&figures[METRIC_EXCL], figures[METRIC_WAIT]);
        clamp_subtract(&figures[METRIC_INCL], figures[METRIC_INCL_WAIT]);
        figures[METRIC_MAX] = figures[METRIC_CPU_MAX];
        figures[METRIC_LAP_MAX] = figures[METRIC_CPU_LAP_MAX];
    }
    for (size_t i = 0; i < snapshot->track_count; i++)
        clamp_subtract(&snapshot->tracks[i].total_ns, snapshot->tracks[i].wait_ns);
    if (snapshot->gc_function)
        clamp_subtract(&snapshot->gc_ns,
                       snapshot->functions[snapshot->gc_function].metrics[METRIC_INCL_WAIT]);
}

bool snapshot_to_cpu_clock(struct snapshot *snapshot)
{
    if (!snapshot_includes_waits(snapshot))
        return true;
    snapshot->clock = PROFILE_CLOCK_CPU;
    /* These go by the proportions of the wall clock, so they come before their functions. */
    convert_lines_and_opcodes(snapshot);
    convert_functions_and_tracks(snapshot);
    snapshot_shorten_paths(snapshot, snapshot->node_metrics[METRIC_WAIT]);
    return clamp_snapshot(snapshot);
}

struct snapshot *snapshot_copy_on_cpu_clock(const struct snapshot *snapshot)
{
    struct snapshot *copy = snapshot_copy(snapshot);
    if (copy && snapshot_to_cpu_clock(copy))
        return copy;
    snapshot_free(copy);
    return NULL;
}
