/* history.h - the latest snapshot of a run, and enough earlier ones to show recent activity. */
#ifndef LUATOP_ANALYSIS_HISTORY_H
#define LUATOP_ANALYSIS_HISTORY_H

#include "profile/snapshot.h"

enum {
    HISTORY_MARKS = 4,
    TREND_LENGTH = 16,
    TREND_LEVELS = 8,
};

/*
 * A function's exclusive share in each of the last intervals, oldest first. Level 0 is none, and
 * the others follow the share's square root, so that small shares show.
 */
struct trend {
    uint8_t levels[TREND_LENGTH];
    uint8_t cpu_levels[TREND_LENGTH]; /* the same on the CPU clock */
};

/* A function's live bytes at the last snapshots that followed a collection, oldest first. */
struct live_trend {
    float bytes[TREND_LENGTH];
};

/* All zeros is an empty history. */
struct history {
    struct snapshot *latest;
    struct snapshot *marks[HISTORY_MARKS]; /* oldest first; the first starts the recent window */
    size_t mark_count;
    struct trend *trends; /* one per function of `latest` */
    size_t trend_capacity;
    struct live_trend *live_trends; /* likewise, with CONTENT_MEMORY */
    size_t live_trend_count, live_trend_capacity;
    uint64_t heap_bytes[TREND_LENGTH]; /* at the last snapshots, oldest first; 0 before the first */
    uint64_t calls_per_second;         /* in the last interval */
};

/*
 * Takes over a snapshot that began a new lap; one from after a reset starts the history afresh.
 * False, with the snapshot freed and the history unchanged, when memory runs out.
 */
bool history_add(struct history *history, struct snapshot *snapshot);

/* The last four to six seconds, to be freed by the caller; NULL when memory runs out. */
struct snapshot *history_recent(const struct history *history);

/*
 * A function's live bytes as levels of a trend, which it returns. They reach from its least to its
 * most, but a change of under an eighth does not fill that height.
 */
const uint8_t *history_live_levels(const struct history *history, uint32_t function,
                                   uint8_t levels[TREND_LENGTH]);

void history_free(struct history *history);

#endif
