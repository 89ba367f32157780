#include "analysis/live_merge.h"

#include <stdlib.h>

#include "analysis/sum.h"
#include "profile/difference.h"

struct live_merge {
    struct sum sum;
    struct sum_part traced, sampled;
    uint32_t resets;
    bool has_failed;
};

struct live_merge *live_merge_new(void)
{
    struct live_merge *merge = calloc(1, sizeof *merge);
    if (merge && sum_init(&merge->sum))
        return merge;
    live_merge_free(merge);
    return NULL;
}

void live_merge_free(struct live_merge *merge)
{
    if (!merge)
        return;
    sum_free(&merge->sum);
    sum_part_free(&merge->traced);
    sum_part_free(&merge->sampled);
    free(merge);
}

/* Both parts number their tracks from 1, so the sampled ones take the upper half of the ids. */
static void number_track(void *context, struct track_summary *track)
{
    (void)context;
    track->id |= track->mode & CONTENT_SAMPLES ? UINT32_C(1) << 31 : 0;
}

/* A part without tracks has no say. If neither has any, as after a reset, nothing changes. */
static void choose_contents(struct sum *sum, const struct snapshot *traced,
                            const struct snapshot *sampled)
{
    struct sum_contents contents = { 0 };
    if (traced->track_count > 0)
        sum_note_contents(&contents, traced->contents);
    if (sampled && sampled->track_count > 0)
        sum_note_contents(&contents, sampled->contents);
    if (contents.of_any)
        sum->contents = contents;
    else if (!sum->contents.of_any)
        sum_note_contents(&sum->contents, traced->contents);
}

static bool has_live_track(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->track_count; i++)
        if (snapshot->tracks[i].activity != TRACK_FINISHED)
            return true;
    return false;
}

static bool add_parts(struct live_merge *merge, const struct snapshot *traced,
                      const struct snapshot *sampled)
{
    struct sum *sum = &merge->sum;
    if (merge->resets != traced->resets) {
        sum_forget_paths(sum);
        sum_part_forget_paths(&merge->traced);
        sum_part_forget_paths(&merge->sampled);
        merge->resets = traced->resets;
    }
    sum_clear_figures(sum);
    choose_contents(sum, traced, sampled);
    /* The traced part comes first, so that what it had before the first result keeps its index. */
    if (!sum_add(sum, &merge->traced, traced, number_track, NULL) ||
        (sampled && !sum_add(sum, &merge->sampled, sampled, number_track, NULL)))
        return false;
    sum->functions.has_shared_sources = true;
    struct snapshot *all = sum->snapshot;
    all->command = traced->command;
    all->elapsed_ns = traced->elapsed_ns;
    all->resets = traced->resets;
    all->notices |= NOTICE_SAMPLED; /* sum_finish clears it if the sum has no samples */
    /* The heaps of finished tracks count only once none is alive. */
    if (sampled && has_live_track(traced) != has_live_track(sampled))
        all->heap_bytes = (has_live_track(traced) ? traced : sampled)->heap_bytes;
    return true;
}

struct snapshot *live_merge_add_up(struct live_merge *merge, const struct snapshot *traced,
                                   const struct snapshot *sampled)
{
    merge->has_failed =
        merge->has_failed ||
        !add_parts(merge, traced, sampled->resets == traced->resets ? sampled : NULL);
    struct snapshot *all = merge->has_failed ? NULL : snapshot_copy(merge->sum.snapshot);
    if (all && sum_finish(&merge->sum, all))
        return all;
    snapshot_free(all);
    return NULL;
}
