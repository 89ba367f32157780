#include "digest.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"
#include "profile/verify.h"
#include "suite.h"

static uint64_t hash_function(const struct snapshot *snapshot, size_t index)
{
    return hash_word(hash_text(snapshot->functions[index].name), snapshot->functions[index].line);
}

/* `usual` is the part for a figure that is no level. */
static enum digest_part part_of_metric(enum metric metric, enum digest_part usual)
{
    return metric == METRIC_PEAK                          ? IN_PEAK_BYTES
           : metrics[metric].combination == COMBINE_LEVEL ? IN_LIVE_BYTES
                                                          : usual;
}

static enum digest_part part_of_counter(enum list_id list, size_t offset)
{
    for (enum metric metric = 0; list == LIST_LINES && metric < METRIC_COUNT; metric++)
        if (metrics[metric].in_line == offset)
            return part_of_metric(metric, IN_LISTS);
    return IN_LISTS;
}

static void add_metrics(const struct snapshot *snapshot, uint64_t digest[DIGEST_PARTS])
{
    uint64_t *paths = calloc(snapshot->node_count, sizeof *paths);
    ck_assert(paths);
    for (size_t i = TREE_ROOT + 1; i < snapshot->node_count; i++)
        paths[i] = hash_word(paths[snapshot->nodes[i].parent] + 1,
                             hash_function(snapshot, snapshot->nodes[i].function));
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        for (size_t i = 0; metric_adds_up(metric) && i < snapshot->function_count; i++)
            digest[part_of_metric(metric, IN_TABLE)] +=
                hash_word(hash_function(snapshot, i), metric) *
                snapshot->functions[i].metrics[metric];
        for (size_t i = 0; snapshot->node_metrics[metric] && i < snapshot->node_count; i++)
            digest[part_of_metric(metric, IN_TREE)] +=
                hash_word(paths[i], metric) * snapshot->node_metrics[metric][i];
    }
    free(paths);
}

void digest_add(const struct snapshot *snapshot, uint64_t digest[DIGEST_PARTS])
{
    const uint64_t header[] = { snapshot->total_ns,     snapshot->calls,  snapshot->overhead_ns,
                                snapshot->preempted_ns, snapshot->cpu_ns, snapshot->gc_cycles,
                                snapshot->samples,      snapshot->gc_ns };
    for (size_t i = 0; i < ARRAY_LENGTH(header); i++)
        digest[IN_HEADER] += hash_word(1, i) * header[i];
    add_metrics(snapshot, digest);
    for (enum list_id id = LIST_LINES; id < LIST_COUNT; id++) {
        const struct snapshot_list list = snapshot_get_list(snapshot, id);
        for (size_t i = 0; id != LIST_PATH_LINES && i < list.count; i++) {
            uint32_t key[2];
            memcpy(key, list_counter(list, i, 0), sizeof key);
            const uint64_t item =
                hash_word(hash_function(snapshot, key[0]), (uint64_t)id << 32 | key[1]);
            for (size_t at = sizeof key; at < list.item_size; at += sizeof(uint64_t))
                digest[part_of_counter(id, at)] += hash_word(item, at) * *list_counter(list, i, at);
        }
    }
}

void assert_verified(const struct snapshot *snapshot)
{
    const char *fault = NULL;
    ck_assert(snapshot && snapshot_verify(snapshot, &fault));
    ck_assert_pstr_eq(fault, NULL);
}

void assert_digest(const struct snapshot *snapshot, const uint64_t *expected, size_t parts)
{
    uint64_t digest[DIGEST_PARTS] = { 0 };
    assert_verified(snapshot);
    digest_add(snapshot, digest);
    for (size_t i = 0; i < parts; i++)
        ck_assert_msg(digest[i] == expected[i], "part %zu of the digest differs", i);
}
