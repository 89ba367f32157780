/* snapshot_tracks.h - finds the tracks of a snapshot, and goes through their figures. */
#ifndef LUATOP_PROFILE_SNAPSHOT_TRACKS_H
#define LUATOP_PROFILE_SNAPSHOT_TRACKS_H

#include "base/map.h"
#include "profile/snapshot.h"

/*
 * The index of a track that an earlier snapshot of the run had, or of the track that it has been
 * folded into since. track_count if there is neither, as after a reset.
 */
size_t snapshot_find_track(const struct snapshot *snapshot, const struct track_summary *earlier);

/* A track that stands for the whole of a snapshot, such as one that was saved without tracks. */
struct track_summary snapshot_as_track(const struct snapshot *snapshot);

struct track_census {
    uint64_t states, processes;
    uint32_t runs; /* the profiles that were added up; 0 if it is no such sum */
    /* There may be more than are counted, where a track does not say. */
    bool has_more_processes, has_more_runs;
};

/* False when memory runs out. */
bool snapshot_count_tracks(const struct snapshot *snapshot, struct track_census *census);

/*
 * The resident memory of the processes whose tracks are alive, or once none is, the most that one
 * ended with. 0 if it is not known.
 */
uint64_t snapshot_resident_bytes(const struct snapshot *snapshot);

/* Returns whether to go on. */
typedef bool figure_visitor(struct track_figure figure, void *context);

/*
 * Visits the figures of all tracks. Those of a snapshot with at most one track, which need not list
 * them, are all its own and count as track 0's. False if the visitor stopped.
 */
bool snapshot_visit_figures(const struct snapshot *snapshot, figure_visitor *visit, void *context);

/* Whether tracks keep such a figure: that list has them, and its items have that counter. */
bool track_figure_has_known_counter(const struct track_figure *figure);

/* A hash of all but the value, so the same for the parts of one figure of one track. */
static inline uint64_t track_figure_key(const struct track_figure *figure)
{
    const uint32_t kind = (uint32_t)figure->list << 16 | figure->counter;
    return hash_word(hash_word(0, figure->item), (uint64_t)figure->track << 32 | kind);
}

/* Whether a figure adds up over time, unlike a longest call or live bytes. */
static inline bool track_figure_is_sum(const struct track_figure *figure)
{
    if (figure->list == LIST_LINES)
        return figure->counter * sizeof figure->value < LINE_FIRST_LEVEL;
    return figure->list > LIST_LINES || metrics[figure->counter].combination == COMBINE_SUM;
}

/*
 * What overhead and preemption are shares of. Tracks that run side by side have more time between
 * them than has passed.
 */
uint64_t snapshot_gross_ns(const struct snapshot *snapshot);

#endif
