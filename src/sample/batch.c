#include "sample/batch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"

enum {
    ENOUGH_RUNNING_WEIGHT = 16 * BATCH_FULL_WEIGHT,
    MOST_RUNNING_SAMPLES = 128,
    MOST_SAMPLES = 512,
    MOST_FRAMES = 1 << 14,
    LONGEST_UNEXPLAINED_MS = 100,
    LONGEST_RUN_IN_SLEEP_US = 200,
};

void batch_free(struct batch *batch)
{
    for (size_t kind = 0; kind < BATCH_KINDS; kind++)
        free(batch->pools[kind].last_stack);
    free(batch->samples);
    free(batch->frames);
}

bool batch_add(struct batch *batch, enum batch_kind kind, uint64_t weight, bool is_in_lua,
               const struct sample_frame *stack, size_t depth)
{
    if (!array_reserve(batch->samples, batch->capacity, batch->count + 1) ||
        !array_reserve(batch->frames, batch->frame_capacity, batch->frame_count + depth + 1))
        return false;
    /* A thread that is found asleep, but has run for a while since, is in another sleep. */
    const uint64_t running_ns = batch->pools[BATCH_RUNNING].ns;
    const bool has_run =
        running_ns > batch->earlier_running_ns + LONGEST_RUN_IN_SLEEP_US * NS_PER_US;
    const struct sample_span span = { batch->latest_ns, clock_monotonic_ns(),
                                      kind == BATCH_WAITING && has_run, 0 };
    batch->earlier_running_ns = running_ns;
    const uint64_t heap_bytes = batch->track ? batch->track->summary.heap_bytes : 0;
    batch->latest_ns = span.to_ns;
    batch->samples[batch->count++] =
        (struct batch_sample){ kind,  weight, is_in_lua, batch->track, batch->frame_count,
                               depth, span,   heap_bytes };
    memcpy(batch->frames + batch->frame_count, stack, depth * sizeof *stack);
    batch->frame_count += depth;
    batch->pools[kind].weight += weight;
    batch->pools[kind].count++;
    return true;
}

bool batch_is_full(const struct batch *batch)
{
    const struct batch_pool *running = &batch->pools[BATCH_RUNNING];
    return running->weight >= ENOUGH_RUNNING_WEIGHT || running->count == MOST_RUNNING_SAMPLES ||
           batch->count == MOST_SAMPLES || batch->frame_count >= MOST_FRAMES;
}

static struct duration duration_of(enum batch_kind kind, uint64_t ns)
{
    return (struct duration){ ns, kind == BATCH_WAITING ? ns : 0 };
}

static void keep_last_stack(struct batch_pool *pool, const struct sample_frame *stack, size_t depth)
{
    if (!array_reserve(pool->last_stack, pool->last_capacity, depth + 1))
        return;
    memcpy(pool->last_stack, stack, depth * sizeof *stack);
    pool->last_depth = depth;
}

static uint64_t take_share(uint64_t *ns, double share)
{
    const uint64_t part = MIN((uint64_t)(share * (double)*ns), *ns);
    *ns -= part;
    return part;
}

static void give_delays(struct batch *batch, struct track *track, double share)
{
    track->summary.overhead_ns += take_share(&batch->overhead_ns, share);
    track->summary.preempted_ns += take_share(&batch->preempted_ns, share);
}

/*
 * Weights keep system calls from getting too much, but on a crowded machine they leave few samples
 * that count. Within Lua code, the scheduler favours no place in a thread that never sleeps. So
 * those samples share their weights equally.
 */
static void level_weights_in_lua(struct batch *batch)
{
    uint64_t weight = 0, count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        weight += batch->samples[i].is_in_lua ? batch->samples[i].weight : 0;
        count += batch->samples[i].is_in_lua;
    }
    for (size_t i = 0; i < batch->count && count > 0; i++) {
        if (!batch->samples[i].is_in_lua)
            continue;
        batch->samples[i].weight = weight / count--;
        weight -= batch->samples[i].weight;
    }
}

/* After a long time without samples, as in a pause or a stop, one stands only for its own share. */
static struct sample_span span_of(const struct batch_sample *sample, uint64_t share_ns,
                                  uint64_t preempted_ns)
{
    struct sample_span span = sample->span;
    span.preempted_ns = preempted_ns;
    if (span.to_ns - span.from_ns > 4 * share_ns + LONGEST_UNEXPLAINED_MS * NS_PER_MS)
        span.from_ns = span.to_ns - share_ns;
    return span;
}

void batch_flush(struct batch *batch, struct profile *profile)
{
    if (batch->pools[BATCH_WAITING].count == 0)
        level_weights_in_lua(batch);
    for (size_t i = 0; i < batch->count; i++) {
        const struct batch_sample *sample = &batch->samples[i];
        const struct sample_frame *stack = batch->frames + sample->first_frame;
        struct track *track = sample->track ? sample->track : batch->track;
        struct batch_pool *pool = &batch->pools[sample->kind];
        const double share = (double)sample->weight / (double)pool->weight;
        const uint64_t ns = take_share(&pool->ns, share);
        pool->weight -= sample->weight;
        if (--pool->count == 0)
            keep_last_stack(pool, stack, sample->depth);
        const uint64_t preempted_ns = batch->preempted_ns;
        if (sample->kind == BATCH_RUNNING) {
            track->summary.cpu_ns += ns;
            give_delays(batch, track, share);
        }
        if (sample->depth == 0)
            continue;
        profile_switch(profile, track);
        /* Without any time, the callers in a sample would have no rows. */
        profile_add_timed_sample(profile, stack, sample->depth,
                                 duration_of(sample->kind, MAX(ns, 1)),
                                 span_of(sample, ns, preempted_ns - batch->preempted_ns));
        profile_note_heap(profile, track, profile_moment(profile, sample->span.to_ns),
                          sample->heap_bytes);
    }
    give_delays(batch, batch->track, 1);
    batch->earlier_running_ns = MIN(batch->earlier_running_ns, batch->pools[BATCH_RUNNING].ns);
    batch->count = batch->frame_count = 0;
}

void batch_finish(struct batch *batch, struct profile *profile)
{
    batch_flush(batch, profile);
    profile_switch(profile, batch->track);
    batch->track->summary.cpu_ns += batch->pools[BATCH_RUNNING].ns;
    const bool was_running = profile->run.is_running;
    for (enum batch_kind kind = 0; kind < BATCH_KINDS; kind++) {
        const struct batch_pool *pool = &batch->pools[kind];
        if (pool->ns > 0 && pool->last_depth > 0)
            profile_add_sample(profile, pool->last_stack, pool->last_depth,
                               duration_of(kind, pool->ns), 0);
    }
    profile->run.is_running = was_running;
    batch_clear(batch);
}

void batch_clear(struct batch *batch)
{
    for (struct batch_pool *pool = batch->pools; pool < batch->pools + BATCH_KINDS; pool++)
        pool->ns = pool->weight = pool->count = pool->last_depth = 0;
    batch->overhead_ns = batch->preempted_ns = batch->latest_ns = batch->earlier_running_ns = 0;
    batch->count = batch->frame_count = 0;
}
