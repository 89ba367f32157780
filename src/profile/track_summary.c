#include "profile/track_summary.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "profile/metrics.h"

const char *track_mode_name(unsigned mode)
{
    if (mode & CONTENT_SAMPLES)
        return mode & CONTENT_MIXED ? "mixed" : "sample";
    return mode & CONTENT_OPCODES ? "opcodes" : mode & CONTENT_LINES ? "lines" : "calls";
}

enum track_fit track_fit(const struct track_summary *folded, const struct track_summary *track)
{
    const bool has_command = strcmp(folded->command, track->command) == 0;
    if ((folded->mode ^ track->mode) & CONTENT_SAMPLES)
        return FIT_NONE;
    if (folded->pid)
        return has_command && folded->pid == track->pid && track->state > 1 ? FIT_PROCESS
                                                                            : FIT_NONE;
    if (!folded->command[0])
        return FIT_ANY;
    return has_command ? FIT_COMMAND : FIT_NONE;
}

void track_summary_widen(struct track_summary *summary, enum track_fit fit)
{
    if (fit < FIT_PROCESS) {
        summary->pid = summary->tid = 0;
        summary->state = 0;
    }
    if (fit < FIT_COMMAND)
        summary->command[0] = '\0';
}

void track_summary_add(struct track_summary *sum, const struct track_summary *other)
{
    sum->count += other->count;
    sum->run = sum->run == other->run ? sum->run : 0;
    sum->pid = sum->pid == other->pid ? sum->pid : 0;
    sum->tid = sum->tid == other->tid ? sum->tid : 0;
    sum->state = sum->state == other->state ? sum->state : 0;
    if (sum->mode != other->mode)
        sum->mode =
            (sum->mode | other->mode) & CONTENT_SAMPLES ? CONTENT_SAMPLES | CONTENT_MIXED : 0;
    if (strcmp(sum->command, other->command) != 0)
        sum->command[0] = '\0';
    if (strcmp(sum->lua, other->lua) != 0)
        sum->lua[0] = '\0';
    sum->calls += other->calls;
    sum->total_ns += other->total_ns;
    sum->wait_ns += other->wait_ns;
    sum->overhead_ns += other->overhead_ns;
    sum->preempted_ns += other->preempted_ns;
    sum->cpu_ns += other->cpu_ns;
    sum->gc_cycles += other->gc_cycles;
    sum->heap_bytes += other->heap_bytes;
    sum->resident_bytes = MAX(sum->resident_bytes, other->resident_bytes);
}

static void subtract(uint64_t *value, uint64_t amount)
{
    *value -= MIN(*value, amount);
}

void track_summary_subtract(struct track_summary *summary, const struct track_summary *earlier)
{
    subtract(&summary->calls, earlier->calls);
    subtract(&summary->total_ns, earlier->total_ns);
    subtract(&summary->wait_ns, earlier->wait_ns);
    subtract(&summary->overhead_ns, earlier->overhead_ns);
    subtract(&summary->preempted_ns, earlier->preempted_ns);
    subtract(&summary->cpu_ns, earlier->cpu_ns);
    subtract(&summary->gc_cycles, earlier->gc_cycles);
}

void track_summary_clear(struct track_summary *summary)
{
    track_summary_subtract(summary, summary);
}
