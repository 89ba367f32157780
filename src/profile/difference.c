#include "profile/difference.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/map.h"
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

/* A cost may shrink a little between snapshots, as the estimate of the hook's cost improves. */
static void reduce(uint64_t *value, uint64_t amount)
{
    *value = *value > amount ? *value - amount : 0;
}

/* Returns whether any path's figure shrank. */
static bool subtract_metrics(struct snapshot *snapshot, const struct snapshot *earlier)
{
    bool shrank = false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const enum combination combination = metrics[metric].combination;
        if (combination == COMBINE_LEVEL || combination == COMBINE_MAXIMUM)
            continue;
        for (size_t i = 0; i < earlier->function_count; i++)
            reduce(&snapshot->functions[i].metrics[metric], earlier->functions[i].metrics[metric]);
        uint64_t *now = snapshot->node_metrics[metric];
        const uint64_t *before = earlier->node_metrics[metric];
        for (size_t i = 0; now && before && i < earlier->node_count; i++) {
            shrank |= now[i] < before[i];
            reduce(&now[i], before[i]);
        }
    }
    return shrank;
}

/* Limits a cost to what is left of a budget, and takes it out of the budget. */
static void spend(uint64_t *cost, uint64_t *left)
{
    *cost = MIN(*cost, *left);
    *left -= *cost;
}

/*
 * Makes the functions and the call paths add up to the same total. They can differ when the tree is
 * full, since the functions cannot then be rebuilt from it; the larger sum is cut down.
 */
static void clamp_total(struct snapshot *snapshot)
{
    uint64_t in_table = 0, in_tree = snapshot_node_total(snapshot, METRIC_EXCL);
    for (size_t i = 0; i < snapshot->function_count; i++)
        in_table += snapshot->functions[i].metrics[METRIC_EXCL];
    snapshot->total_ns = in_table = in_tree = MIN(in_table, in_tree);

    for (size_t i = 0; i < snapshot->node_count; i++)
        spend(&snapshot->node_metrics[METRIC_EXCL][i], &in_tree);
    for (size_t i = 0; i < snapshot->function_count; i++) {
        struct function *function = &snapshot->functions[i];
        spend(&function->metrics[METRIC_EXCL], &in_table);
        function->metrics[METRIC_INCL] =
            MIN(MAX(function->metrics[METRIC_INCL], function->metrics[METRIC_EXCL]),
                snapshot->total_ns);
    }
    snapshot->gc_ns = MIN(snapshot->gc_ns, snapshot->total_ns);
}

/* Lines add up to at most the cost of their function or path. */
static bool clamp_lines(struct snapshot *snapshot)
{
    if (snapshot->line_count == 0 && snapshot->path_line_count == 0)
        return true;
    uint64_t *left = calloc(MAX(snapshot->function_count, snapshot->node_count), sizeof *left);
    if (!left)
        return false;
    for (size_t i = 0; i < snapshot->function_count; i++)
        left[i] = snapshot->functions[i].metrics[METRIC_EXCL];
    for (size_t i = 0; i < snapshot->line_count; i++)
        spend(&snapshot->lines[i].excl_ns, &left[snapshot->lines[i].function]);
    for (size_t i = 0; i < snapshot->node_count; i++)
        left[i] = snapshot->node_metrics[METRIC_EXCL][i];
    for (size_t i = 0; i < snapshot->path_line_count; i++)
        spend(&snapshot->path_lines[i].excl_ns, &left[snapshot->path_lines[i].node]);
    free(left);
    return true;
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
            reduce(list_counter(list, i, at), number ? *list_counter(earlier, number - 1, at) : 0);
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
    if (subtract_metrics(snapshot, earlier) && !(snapshot->notices & NOTICE_TREE_FULL) &&
        !inclusive_add_up(snapshot, snapshot->functions))
        return false;
    reduce(&snapshot->elapsed_ns, earlier->elapsed_ns);
    reduce(&snapshot->overhead_ns, earlier->overhead_ns);
    reduce(&snapshot->calls, earlier->calls);
    reduce(&snapshot->samples, earlier->samples);
    reduce(&snapshot->samples_discarded, earlier->samples_discarded);
    reduce(&snapshot->gc_ns, earlier->gc_ns);
    clamp_total(snapshot);
    drop_spans_before(snapshot, whole_ns - snapshot->total_ns);
    for (enum list_id id = LIST_LINES; id < LIST_COUNT; id++)
        if (!subtract_list(snapshot, id, snapshot_get_list(earlier, id)))
            return false;
    return clamp_lines(snapshot);
}
