#include "ui/track_stats.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/map.h"
#include "profile/clamp.h"
#include "profile/snapshot_tracks.h"

static uint64_t running_ns(const struct track_summary *track)
{
    return track->total_ns - MIN(track->wait_ns, track->total_ns);
}

static bool count_tracks(struct track_stats *stats, const struct snapshot *snapshot)
{
    const struct track_summary *tracks = snapshot->tracks;
    for (size_t i = 0; i < snapshot->track_count; i++)
        *(tracks[i].activity == TRACK_FINISHED ? &stats->finished_states : &stats->alive_states) +=
            tracks[i].count;

    struct map pids = { 0 };
    bool fits = true;
    for (size_t i = 0; fits && i < snapshot->track_count; i++) {
        uint32_t number;
        stats->has_had_several_processes |= !track_set_joins(TRACK_SET_PROCESS, tracks, &tracks[i]);
        if (stats->alive_states && tracks[i].activity == TRACK_FINISHED)
            continue;
        if (tracks[i].pid)
            fits =
                map_number(&pids, (uint64_t)tracks[i].run << 32 | (uint32_t)tracks[i].pid, &number);
        else
            stats->has_more_processes |= tracks[i].count > 1;
    }
    stats->processes = pids.count;
    map_free(&pids);
    return fits;
}

static bool subtract_earlier(struct track_stats *stats, const struct snapshot *before,
                             const struct snapshot *now)
{
    struct map places; /* from an id to its index plus 1 */
    bool fits = map_init(&places);
    size_t first_folded = now->track_count;
    for (size_t i = 0; fits && i < now->track_count; i++) {
        fits = map_put(&places, now->tracks[i].id, (uint32_t)i + 1);
        first_folded = now->tracks[i].count > 1 ? MIN(first_folded, i) : first_folded;
    }
    /* A track that is gone is looked for among the folded ones alone, which are few. */
    const struct snapshot folded = { .tracks = now->tracks + first_folded,
                                     .track_count = now->track_count - first_folded };
    for (size_t i = 0; fits && i < before->track_count; i++) {
        const struct track_summary *earlier = &before->tracks[i];
        const uint32_t number = map_get(&places, earlier->id);
        const size_t place =
            number ? number - 1 : first_folded + snapshot_find_track(&folded, earlier);
        clamp_subtract(&stats->intervals[place].calls, earlier->calls);
        clamp_subtract(&stats->intervals[place].running_ns, running_ns(earlier));
    }
    clamp_subtract(&stats->interval_ns, before->elapsed_ns);
    map_free(&places);
    return fits;
}

bool track_stats_build(struct track_stats *stats, const struct snapshot *before,
                       const struct snapshot *now)
{
    /* The spare interval at the end is for tracks that are not found. */
    *stats = (struct track_stats){
        .interval_ns = now->elapsed_ns,
        .intervals = calloc(now->track_count + 1, sizeof *stats->intervals),
    };
    for (size_t i = 0; stats->intervals && i < now->track_count; i++)
        stats->intervals[i] =
            (struct track_interval){ now->tracks[i].calls, running_ns(&now->tracks[i]) };
    if (stats->intervals && count_tracks(stats, now) &&
        (!before || !now->track_count || subtract_earlier(stats, before, now)))
        return true;
    track_stats_free(stats);
    return false;
}

void track_stats_free(struct track_stats *stats)
{
    free(stats->intervals);
    *stats = (struct track_stats){ 0 };
}

uint64_t track_stats_rate(uint64_t count, uint64_t ns)
{
    return ns ? (uint64_t)((double)count * NS_PER_SECOND / (double)ns + 0.5) : 0;
}

bool track_stats_is_busier(const struct track_stats *stats, const struct snapshot *snapshot,
                           size_t one, size_t other)
{
    const struct track_summary *tracks = snapshot->tracks;
    if (!tracks[one].stack_depth != !tracks[other].stack_depth)
        return tracks[one].stack_depth > 0;
    if (stats->intervals[one].running_ns != stats->intervals[other].running_ns)
        return stats->intervals[one].running_ns > stats->intervals[other].running_ns;
    return running_ns(&tracks[one]) > running_ns(&tracks[other]);
}

const struct track_summary *track_stats_busiest(const struct track_stats *stats,
                                                const struct snapshot *snapshot,
                                                const struct track_set *set)
{
    size_t busiest = SIZE_MAX;
    for (size_t i = 0; i < snapshot->track_count; i++)
        if (track_set_has(set, &snapshot->tracks[i]) &&
            (busiest == SIZE_MAX || track_stats_is_busier(stats, snapshot, i, busiest)))
            busiest = i;
    return busiest == SIZE_MAX ? NULL : &snapshot->tracks[busiest];
}
