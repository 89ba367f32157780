#include "sample/samples.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static bool add_marker(struct profile *profile, const char *name)
{
    return accumulator_add_function(&profile->accumulator, 0) &&
           catalog_add_marker(&profile->catalog, name);
}

bool samples_init(struct samples *samples)
{
    struct profile *profile = profile_create();
    *samples = (struct samples){ .profile = profile };
    if (!profile)
        return false;
    profile_set_contents(profile, CONTENT_SAMPLES);
    /* To the accumulator, all samples are one thread that jumps from stack to stack. */
    return add_marker(profile, "(host)") && add_marker(profile, "(garbage collector)") &&
           accumulator_resume(&profile->accumulator, ACCUMULATOR_HOST + 1, true);
}

void samples_free(struct samples *samples)
{
    profile_destroy(samples->profile);
    free(samples->by_function.items);
    free(samples->by_node.items);
}

static bool make_room(struct counts *counts, size_t index)
{
    if (!array_reserve(counts->items, counts->capacity, index + 1))
        return false;
    while (counts->count <= index)
        counts->items[counts->count++] = 0;
    return true;
}

static bool move_to(struct accumulator *accumulator, const uint32_t *stack, size_t depth)
{
    size_t common = 0;
    while (common < depth && accumulator->frames + common < accumulator->top &&
           accumulator->frames[common + 1].function == stack[common])
        common++;
    while (accumulator->top > accumulator->frames + common)
        accumulator_pop(accumulator);
    for (; common < depth; common++)
        if (!accumulator_push(accumulator, stack[common], false))
            return false;
    return true;
}

void samples_add(struct samples *samples, const uint32_t *stack, size_t depth, uint64_t ns)
{
    struct accumulator *accumulator = &samples->profile->accumulator;
    if (profile_has_stopped(samples->profile))
        return;
    if (!move_to(accumulator, stack, depth) ||
        !make_room(&samples->by_function, accumulator->top->function) ||
        !make_room(&samples->by_node, accumulator->top->node)) {
        samples->profile->notices |= NOTICE_NO_MEMORY;
        return;
    }
    accumulator_charge(accumulator, accumulator->top, ns, false);
    samples->by_function.items[accumulator->top->function]++;
    samples->by_node.items[accumulator->top->node]++;
    samples->taken++;
}

void samples_clear_stack(struct samples *samples)
{
    move_to(&samples->profile->accumulator, NULL, 0);
}

void samples_reset(struct samples *samples)
{
    samples_clear_stack(samples);
    profile_reset(samples->profile);
    samples->by_function.count = samples->by_node.count = 0;
    samples->taken = samples->discarded = samples->overhead_ns = 0;
}

struct snapshot *samples_snapshot(struct samples *samples)
{
    struct snapshot *snapshot = profile_snapshot(samples->profile, false);
    if (!snapshot)
        return NULL;
    for (size_t i = 0; i < samples->by_node.count; i++)
        snapshot->node_metrics[METRIC_SAMPLES][i] = samples->by_node.items[i];
    for (size_t i = 0; i < snapshot->function_count; i++) {
        struct function *function = &snapshot->functions[i];
        function->metrics[METRIC_SAMPLES] =
            i < samples->by_function.count ? samples->by_function.items[i] : 0;
        function->metrics[METRIC_MAX] = function->metrics[METRIC_LAP_MAX] = 0;
    }
    snapshot->samples = samples->taken;
    snapshot->samples_discarded = samples->discarded;
    snapshot->overhead_ns = samples->overhead_ns;
    snapshot->gc_ns = snapshot->functions[FUNCTION_GC].metrics[METRIC_EXCL];
    return snapshot;
}
