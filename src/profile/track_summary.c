#include "profile/track_summary.h"

#include <string.h>

void track_summary_add(struct track_summary *sum, const struct track_summary *other)
{
    sum->count += other->count;
    sum->pid = sum->pid == other->pid ? sum->pid : 0;
    sum->tid = sum->tid == other->tid ? sum->tid : 0;
    sum->state = sum->state == other->state ? sum->state : 0;
    sum->mode = sum->mode == other->mode ? sum->mode : 0;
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
}

void track_summary_clear(struct track_summary *summary)
{
    summary->calls = summary->total_ns = summary->wait_ns = summary->overhead_ns = 0;
    summary->preempted_ns = summary->cpu_ns = summary->gc_cycles = 0;
}
