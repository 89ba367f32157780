/* samples.h - adds samples to a profile. Not thread-safe. */
#ifndef LUATOP_SAMPLE_SAMPLES_H
#define LUATOP_SAMPLE_SAMPLES_H

#include "profile/profile.h"

/* The markers that follow those of every profile. */
enum {
    FUNCTION_HOST = FUNCTION_FIRST_REAL,
    FUNCTION_GC,
};

struct counts {
    uint64_t *items;
    size_t count, capacity;
};

struct samples {
    struct profile *profile;
    struct counts by_function, by_node;
    uint64_t taken, discarded, overhead_ns;
};

/* Call samples_free afterwards, whatever the result. */
bool samples_init(struct samples *samples);
void samples_free(struct samples *samples);

/* One sample that stands for `ns`. The stack is not empty, and has its outermost function first. */
void samples_add(struct samples *samples, const uint32_t *stack, size_t depth, uint64_t ns);

/* Says that nothing runs. */
void samples_clear_stack(struct samples *samples);

void samples_reset(struct samples *samples);

/* As profile_snapshot. */
struct snapshot *samples_snapshot(struct samples *samples);

#endif
