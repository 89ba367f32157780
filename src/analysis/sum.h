/*
 * sum.h - adds the figures of several profiles into one snapshot.
 *
 * merge.h does that for saved profiles, and live_merge.h for the two parts of a run. Counts and
 * times add up, and of longest calls the longest stays. Each track stays apart, until their figures
 * pass a limit; the tracks of later profiles are then folded into one.
 *
 * The sum has only the contents that all its profiles have, and says so in a notice if some had
 * more. But traced and sampled profiles go together, into one with CONTENT_MIXED, and it has
 * CONTENT_JIT if any has: the time of another Lua is neither compiled nor interpreted.
 *
 * After a function has run out of memory, the sum is fit only to be freed.
 */
#ifndef LUATOP_ANALYSIS_SUM_H
#define LUATOP_ANALYSIS_SUM_H

#include "analysis/merge_functions.h"
#include "profile/aborts.h"
#include "profile/timeline.h"

/* What the profiles that have a say in the sum's contents hold. Zeroed, there are none. */
struct sum_contents {
    unsigned of_any;
    unsigned lacked, lacked_by_traced; /* the contents that one of them does not have */
    bool has_traced;
};

struct sum {
    struct snapshot *snapshot; /* it has all that any profile has, but no timeline or aborts */
    struct sum_contents contents;
    struct merge_functions functions;
    size_t capacities[LIST_COUNT], metric_capacities[METRIC_COUNT];
    struct map indexes[LIST_COUNT]; /* from a key to the index of its item */
    size_t first_folded_figure;
    bool is_folding; /* into the last track */
    struct aborts aborts;
    struct timeline timeline;
    uint64_t timed_ns; /* where the timeline ends */
};

/* One profile's places in the sum, which hold for its later snapshots too. Zeroed, it has none. */
struct sum_part {
    struct merge_places places;
    uint32_t *nodes;
    size_t node_count, node_capacity;
    uint64_t timed_ns; /* how much of its timeline the sum's has */
};

/* `sum` must be zeroed. Call sum_free afterwards, whatever the result. */
bool sum_init(struct sum *sum);
void sum_free(struct sum *sum);
void sum_part_free(struct sum_part *part);

void sum_note_contents(struct sum_contents *contents, unsigned of_profile);

/* Changes a copy of a profile's track, such as its id, before that is added to the sum. */
typedef void sum_track_editor(void *context, struct track_summary *track);

/*
 * Adds a sound profile on the wall clock. The sum keeps no pointer into it. Its command and its
 * elapsed time are left to the caller. False when memory runs out.
 */
bool sum_add(struct sum *sum, struct sum_part *part, const struct snapshot *profile,
             sum_track_editor *edit, void *context);

/*
 * Zeroes all figures, so that later snapshots of the same profiles can be added. Functions and call
 * paths keep their indexes, and the timeline goes on.
 */
void sum_clear_figures(struct sum *sum);

/* Forgets the call paths and the timeline, as after a reset. Each part must then do so too. */
void sum_forget_paths(struct sum *sum);

static inline void sum_part_forget_paths(struct sum_part *part)
{
    part->node_count = part->timed_ns = 0;
}

/* Gives the sum's snapshot, or a copy of it, its timeline, aborts and contents. False without
 * memory. */
bool sum_finish(const struct sum *sum, struct snapshot *snapshot);

#endif
