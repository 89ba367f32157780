/*
 * histogram.h - reads the buckets of a snapshot: how many calls of a function took how long.
 *
 * Each doubling of the elapsed time has 32 buckets of equal width, so any call in a bucket is
 * within about 3% of their average.
 */
#ifndef LUATOP_PROFILE_HISTOGRAM_H
#define LUATOP_PROFILE_HISTOGRAM_H

#include "profile/snapshot.h"

enum {
    HISTOGRAM_BUCKETS_PER_DOUBLING = 32,
    HISTOGRAM_DOUBLINGS = 32, /* the last bucket also has the calls of over 13 days */
    HISTOGRAM_BUCKETS = 1 + HISTOGRAM_DOUBLINGS * HISTOGRAM_BUCKETS_PER_DOUBLING,
};

struct histogram {
    uint64_t calls;                     /* all that have ended */
    uint64_t counts[HISTOGRAM_BUCKETS]; /* counts[0] is of all the calls too short to know */
};

uint32_t histogram_bucket_of(uint64_t elapsed_ns);

/* The shortest time in a bucket, and so the end of the one before; up to HISTOGRAM_BUCKETS. */
uint64_t histogram_bucket_start(uint32_t index);

void histogram_read(const struct snapshot *snapshot, uint32_t function, struct histogram *out);

/*
 * Works out every function's COMBINE_DERIVED metrics from its calls and its buckets. Whatever
 * changes either of those calls it afterwards. False when memory runs out.
 */
bool histogram_derive_metrics(struct snapshot *snapshot);

#endif
