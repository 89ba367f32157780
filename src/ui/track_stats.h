/* track_stats.h - how many tracks a snapshot has, and what each did since the snapshot before. */
#ifndef LUATOP_UI_TRACK_STATS_H
#define LUATOP_UI_TRACK_STATS_H

#include "ui/track_set.h"

struct track_interval {
    uint64_t calls, running_ns;
};

/* All zeros is a snapshot without tracks. */
struct track_stats {
    uint64_t alive_states, finished_states;
    size_t processes;        /* those with a state alive or, once there is none, all of them */
    bool has_more_processes; /* folded tracks hide some of those */
    bool has_had_several_processes;
    uint64_t interval_ns;
    struct track_interval *intervals; /* by track */
};

/* `before` is NULL for the first snapshot since a reset. False when memory runs out. */
bool track_stats_build(struct track_stats *stats, const struct snapshot *before,
                       const struct snapshot *now);
void track_stats_free(struct track_stats *stats);

/* A count per second, rounded; 0 if no time has passed. */
uint64_t track_stats_rate(uint64_t count, uint64_t ns);

/*
 * Whether the stack of the track at one index is of more interest than that at another: it is
 * within a function, and it ran for longer in the interval or else in all.
 */
bool track_stats_is_busier(const struct track_stats *stats, const struct snapshot *snapshot,
                           size_t one, size_t other);

/* NULL if the set is empty. */
const struct track_summary *track_stats_busiest(const struct track_stats *stats,
                                                const struct snapshot *snapshot,
                                                const struct track_set *set);

#endif
