#include "profile/histogram.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/sort.h"

uint32_t histogram_bucket_of(uint64_t elapsed_ns)
{
    if (elapsed_ns < SHORTEST_BUCKETED_NS)
        return 0;
    const uint32_t doublings = (uint32_t)(63 - __builtin_clzll(elapsed_ns / SHORTEST_BUCKETED_NS));
    if (doublings >= HISTOGRAM_DOUBLINGS)
        return HISTOGRAM_BUCKETS - 1;
    const uint64_t width = SHORTEST_BUCKETED_NS / HISTOGRAM_BUCKETS_PER_DOUBLING;
    const uint64_t step = ((elapsed_ns >> doublings) - SHORTEST_BUCKETED_NS) / width;
    return 1 + doublings * HISTOGRAM_BUCKETS_PER_DOUBLING + (uint32_t)step;
}

uint64_t histogram_bucket_start(uint32_t index)
{
    if (index == 0)
        return 0;
    const uint64_t width = SHORTEST_BUCKETED_NS / HISTOGRAM_BUCKETS_PER_DOUBLING;
    const uint32_t step = (index - 1) % HISTOGRAM_BUCKETS_PER_DOUBLING;
    return (SHORTEST_BUCKETED_NS + step * width) << (index - 1) / HISTOGRAM_BUCKETS_PER_DOUBLING;
}

/* A call that was never timed has ended between two readings of the clock, so it was short. */
static uint64_t short_calls(const struct function *function, const struct bucket *first)
{
    const uint64_t calls = function->metrics[METRIC_CALLS];
    return calls - MIN(first->begun, calls) + first->count;
}

void histogram_read(const struct snapshot *snapshot, uint32_t function, struct histogram *out)
{
    *out = (struct histogram){ 0 };
    out->counts[0] = snapshot->functions[function].metrics[METRIC_CALLS];
    for (size_t i = 0; i < snapshot->bucket_count; i++) {
        const struct bucket *bucket = &snapshot->buckets[i];
        if (bucket->function == function)
            out->counts[bucket->index] =
                bucket->index ? bucket->count : short_calls(&snapshot->functions[function], bucket);
    }
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        out->calls += out->counts[i];
}

/* `keys` are those of one function's buckets from 1 on, in order. */
struct long_calls {
    const struct bucket *buckets;
    const struct keyed *keys;
    size_t count;
};

/* The time that `slower` calls exceed at most; 0 if that falls among the short ones. */
static uint64_t time_before(struct long_calls calls, uint64_t slower)
{
    for (size_t i = calls.count; i-- > 0;) {
        const struct bucket *bucket = &calls.buckets[calls.keys[i].index];
        if (bucket->count > slower)
            return bucket->total_ns / bucket->count;
        slower -= bucket->count;
    }
    return 0;
}

/* Until the average is worked out, its place has the number of calls that have ended. */
static size_t add_up_buckets(struct snapshot *snapshot, struct keyed *keys)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->function_count; i++) {
        uint64_t *figures = snapshot->functions[i].metrics;
        figures[METRIC_ELAPSED] = figures[METRIC_P50] = figures[METRIC_P99] = 0;
        figures[METRIC_AVG_ELAPSED] = figures[METRIC_CALLS];
    }
    for (size_t i = 0; i < snapshot->bucket_count; i++) {
        const struct bucket *bucket = &snapshot->buckets[i];
        uint64_t *figures = snapshot->functions[bucket->function].metrics;
        figures[METRIC_ELAPSED] += bucket->total_ns;
        figures[METRIC_AVG_ELAPSED] += bucket->count;
        if (bucket->index == 0)
            figures[METRIC_AVG_ELAPSED] -= MIN(bucket->begun, figures[METRIC_CALLS]);
        else
            keys[count++] =
                (struct keyed){ (uint64_t)bucket->function << 32 | bucket->index, (uint32_t)i };
    }
    return count;
}

bool histogram_derive_metrics(struct snapshot *snapshot)
{
    if (!(snapshot->contents & CONTENT_ELAPSED))
        return true;
    struct keyed *keys = sort_allocate(snapshot->bucket_count);
    if (!keys)
        return false;
    const size_t count = add_up_buckets(snapshot, keys);
    sort_keyed(keys, count, keys + count);
    size_t next = 0;
    for (size_t i = 0; i < snapshot->function_count; i++) {
        uint64_t *figures = snapshot->functions[i].metrics;
        struct long_calls calls = { snapshot->buckets, &keys[next], 0 };
        for (; next < count && keys[next].key >> 32 == i; next++)
            calls.count++;
        const uint64_t ended = figures[METRIC_AVG_ELAPSED];
        figures[METRIC_AVG_ELAPSED] = ended ? (figures[METRIC_ELAPSED] + ended / 2) / ended : 0;
        figures[METRIC_P50] = time_before(calls, ended / 2);
        figures[METRIC_P99] = time_before(calls, ended / 100);
    }
    free(keys);
    return true;
}
