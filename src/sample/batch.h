/*
 * batch.h - shares a thread's time among its recent samples. Not thread-safe.
 *
 * The kernel tells how long a thread ran and waited, and samples tell where. Running time goes only
 * to samples that found the thread running, and waiting to those that found it asleep, so it does
 * not matter how often each kind is seen. Many samples share the time. If each took what had built
 * up since the one before, the end of a short burst of work would weigh more than its start.
 */
#ifndef LUATOP_SAMPLE_BATCH_H
#define LUATOP_SAMPLE_BATCH_H

#include "profile/profile.h"

enum {
    BATCH_FULL_WEIGHT = 256
};

enum batch_kind {
    BATCH_RUNNING,
    BATCH_WAITING,
    BATCH_KINDS,
};

struct batch_sample {
    enum batch_kind kind;
    uint64_t weight;
    bool is_in_lua;      /* a Lua function was on top */
    struct track *track; /* NULL if the batch had none yet */
    size_t first_frame, depth;
    struct sample_span span; /* since the sample before; from 0 if there was none */
    uint64_t heap_bytes;
};

struct batch_pool {
    uint64_t ns;     /* yet to be shared; the caller adds to it */
    uint64_t weight; /* of the samples that will share it */
    size_t count;
    struct sample_frame *last_stack; /* of the latest sample of this kind that was charged */
    size_t last_depth, last_capacity;
};

/* Zeroed, it is empty. */
struct batch {
    /* The caller sets the track of the next samples, which also gets what no sample stands for. */
    struct track *track;
    uint64_t overhead_ns, preempted_ns; /* the caller adds to them; shared like running time */
    uint64_t latest_ns;                 /* the monotonic clock when the latest sample was added */
    uint64_t earlier_running_ns;        /* what the pool of running time held then */
    struct batch_pool pools[BATCH_KINDS];
    struct batch_sample *samples;
    size_t count, capacity;
    struct sample_frame *frames;
    size_t frame_count, frame_capacity;
};

void batch_free(struct batch *batch);

/*
 * `weight` is from 1 to BATCH_FULL_WEIGHT. A sample without frames takes its share of the time out
 * of the profile. False when memory runs out.
 */
bool batch_add(struct batch *batch, enum batch_kind kind, uint64_t weight, bool is_in_lua,
               const struct sample_frame *stack, size_t depth);

/* Whether it is time to flush. */
bool batch_is_full(const struct batch *batch);

/* To be flushed, a batch must have a track. */

/* Charges the samples in their order. Time of a kind that has no sample is kept for later ones. */
void batch_flush(struct batch *batch, struct profile *profile);

/* Flushes for the last time. What is left goes to the last stack of its kind, if there was one. */
void batch_finish(struct batch *batch, struct profile *profile);

/* Forgets the samples and the time. */
void batch_clear(struct batch *batch);

#endif
