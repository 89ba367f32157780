#include "profile/difference.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "profile/clamp.h"
#include "profile/inclusive.h"

/* An absent array stays absent. */
static void *copy_array(const void *items, size_t count, size_t item_size, bool *copied)
{
    void *copy = items ? array_copy(items, count, item_size) : NULL;
    *copied &= copy || !items;
    return copy;
}

struct snapshot *snapshot_copy(const struct snapshot *snapshot)
{
    struct snapshot *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *snapshot;
    copy->storage = NULL;
    bool copied = true;
    for (enum list_id id = 0; id < LIST_COUNT; id++) {
        struct snapshot_list list = snapshot_get_list(snapshot, id);
        list.items = copy_array(list.items, list.count, list.item_size, &copied);
        snapshot_set_list(copy, id, list);
    }
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        copy->node_metrics[metric] = copy_array(snapshot->node_metrics[metric],
                                                snapshot->node_count, sizeof(uint64_t), &copied);
    if (copied)
        return copy;
    snapshot_free(copy);
    return NULL;
}

/*
 * Returns whether any path's figure shrank. A cost may shrink a little between snapshots, as the
 * estimate of the hook's cost improves.
 */
static bool subtract_metrics(struct snapshot *snapshot, const struct snapshot *earlier)
{
    bool shrank = false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const enum combination combination = metrics[metric].combination;
        if (combination == COMBINE_LEVEL || combination == COMBINE_MAXIMUM)
            continue;
        for (size_t i = 0; i < earlier->function_count; i++)
            clamp_subtract(&snapshot->functions[i].metrics[metric],
                           earlier->functions[i].metrics[metric]);
        uint64_t *now = snapshot->node_metrics[metric];
        const uint64_t *before = earlier->node_metrics[metric];
        for (size_t i = 0; now && before && i < earlier->node_count; i++) {
            shrank |= now[i] < before[i];
            clamp_subtract(&now[i], before[i]);
        }
    }
    return shrank;
}

/* Returns whether any path's wait had grown by more than its time. */
static bool limit_path_waits(struct snapshot *snapshot)
{
    const uint64_t *times = snapshot->node_metrics[METRIC_EXCL];
    uint64_t *waits = snapshot->node_metrics[METRIC_WAIT];
    bool limited = false;
    for (size_t i = 0; waits && i < snapshot->node_count; i++) {
        if (waits[i] > times[i]) {
            waits[i] = times[i];
            limited = true;
        }
    }
    return limited;
}

static void drop_spans_before(struct snapshot *snapshot, uint64_t start_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span span = snapshot->timeline[i];
        if (span.end_ns > start_ns)
            snapshot->timeline[kept++] = (struct span){ span.end_ns - start_ns, span.node };
    }
    snapshot->span_count = kept;
}

/* Inverted, since a map has no key 0. */
static uint64_t key_at(struct snapshot_list list, size_t item)
{
    uint64_t key;
    memcpy(&key, list_counter(list, item, 0), sizeof key);
    return ~key;
}

/* Lists mostly keep their order, so only the items that have moved are looked up. */
static bool subtract_list(struct snapshot *snapshot, enum list_id id, struct snapshot_list earlier)
{
    struct snapshot_list list = snapshot_get_list(snapshot, id);
    struct map moved;
    if (!map_init(&moved))
        return false;
    bool fits = true;
    for (size_t i = 0; fits && i < earlier.count; i++)
        if (i >= list.count || key_at(earlier, i) != key_at(list, i))
            fits = map_put(&moved, key_at(earlier, i), (uint32_t)i + 1);

    size_t kept = 0;
    for (size_t i = 0; fits && i < list.count; i++) {
        const bool stayed = i < earlier.count && key_at(earlier, i) == key_at(list, i);
        const size_t number = stayed ? i + 1 : map_get(&moved, key_at(list, i));
        uint64_t left = 0;
        for (size_t at = sizeof left; at < list.item_size; at += sizeof left) {
            clamp_subtract(list_counter(list, i, at),
                           number ? *list_counter(earlier, number - 1, at) : 0);
            left |= *list_counter(list, i, at);
        }
        if (left)
            memmove(list_counter(list, kept++, 0), list_counter(list, i, 0), list.item_size);
    }
    list.count = kept;
    snapshot_set_list(snapshot, id, list);
    map_free(&moved);
    return fits;
}

bool snapshot_subtract(struct snapshot *snapshot, const struct snapshot *earlier)
{
    const uint64_t whole_ns = snapshot->total_ns;
    const bool shrank = subtract_metrics(snapshot, earlier);
    if ((limit_path_waits(snapshot) || shrank) && !(snapshot->notices & NOTICE_TREE_FULL) &&
        !inclusive_add_up(snapshot, snapshot->functions))
        return false;
    clamp_subtract(&snapshot->elapsed_ns, earlier->elapsed_ns);
    clamp_subtract(&snapshot->overhead_ns, earlier->overhead_ns);
    clamp_subtract(&snapshot->calls, earlier->calls);
    clamp_subtract(&snapshot->samples, earlier->samples);
    clamp_subtract(&snapshot->samples_discarded, earlier->samples_discarded);
    clamp_subtract(&snapshot->gc_ns, earlier->gc_ns);
    clamp_subtract(&snapshot->gc_cycles, earlier->gc_cycles);
    clamp_subtract(&snapshot->preempted_ns, earlier->preempted_ns);
    clamp_subtract(&snapshot->cpu_ns, earlier->cpu_ns);
    for (enum list_id id = LIST_LINES; id < LIST_COUNT; id++)
        if (!subtract_list(snapshot, id, snapshot_get_list(earlier, id)))
            return false;
    if (!clamp_snapshot(snapshot))
        return false;
    drop_spans_before(snapshot, whole_ns - snapshot->total_ns);
    return true;
}
