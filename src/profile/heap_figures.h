/* heap_figures.h - adds the figures of heaps to a snapshot's functions, call paths and lines. */
#ifndef LUATOP_PROFILE_HEAP_FIGURES_H
#define LUATOP_PROFILE_HEAP_FIGURES_H

#include "profile/heap.h"
#include "profile/steps.h"

/* Besides what it has allocated, which of a heap's figures count. */
enum heap_part {
    HEAP_PART_LIVE = 1 << 0, /* with growth */
    HEAP_PART_PEAK = 1 << 1,
};

enum {
    HEAP_METRIC_COUNT = 5
};

extern const enum metric heap_metrics[HEAP_METRIC_COUNT];

struct heap_figures {
    uint64_t values[HEAP_METRIC_COUNT]; /* in the order of heap_metrics */
};

/* `parts` are bits of enum heap_part. */
struct heap_figures heap_figures_of(const struct heap *heap, size_t owner, unsigned parts);

struct heap_reading {
    struct snapshot *snapshot;
    const struct steps *steps;
    uint32_t *lines; /* by row in the steps: 1 more than its index in the snapshot, or 0 */
};

/*
 * For a snapshot that steps_read has filled in, which leaves room for a line for each row. False,
 * with nothing to end, when memory runs out.
 */
bool heap_reading_begin(struct heap_reading *reading, struct snapshot *snapshot,
                        const struct steps *steps);
void heap_reading_add(struct heap_reading *reading, const struct heap *heap, unsigned parts);
void heap_reading_end(struct heap_reading *reading);

#endif
