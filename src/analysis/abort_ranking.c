#include "analysis/abort_ranking.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/sort.h"

static uint64_t place_key(uint64_t file_hash, uint32_t line)
{
    return hash_word(file_hash, line);
}

/* Of several functions that start on one line, the one that was interpreted the longest counts. */
static bool index_functions(struct map *places, const struct snapshot *snapshot)
{
    const struct function *functions = snapshot->functions;
    uint64_t file_hash = 0;
    for (uint32_t i = 0; i < snapshot->function_count; i++) {
        if (i == 0 || functions[i].source != functions[i - 1].source)
            file_hash = hash_text(functions[i].source->file);
        if (functions[i].kind != FUNCTION_LUA)
            continue;
        const uint64_t key = place_key(file_hash, functions[i].line);
        const uint32_t known = map_get(places, key);
        if ((!known || functions[i].metrics[METRIC_INTERPRETED] >
                           functions[known].metrics[METRIC_INTERPRETED]) &&
            !map_put(places, key, i))
            return false;
    }
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const struct ranked_abort *a = left, *b = right;
    if (a->interpreted_ns != b->interpreted_ns)
        return sort_compare(b->interpreted_ns, a->interpreted_ns);
    if (a->abort->count != b->abort->count)
        return sort_compare(b->abort->count, a->abort->count);
    return sort_compare((uintptr_t)a->abort, (uintptr_t)b->abort);
}

struct ranked_abort *abort_ranking_build(const struct snapshot *snapshot)
{
    struct map places;
    struct ranked_abort *rows = map_init(&places) && index_functions(&places, snapshot)
                                    ? calloc(snapshot->abort_count + 1, sizeof *rows)
                                    : NULL;
    for (size_t i = 0; rows && i < snapshot->abort_count; i++) {
        const struct trace_abort *item = &snapshot->aborts[i];
        const uint32_t index =
            map_get(&places, place_key(hash_text(item->file), item->function_line));
        const struct function *function = index ? &snapshot->functions[index] : NULL;
        rows[i] = (struct ranked_abort){ item, function,
                                         function ? function->metrics[METRIC_INTERPRETED] : 0 };
    }
    if (rows)
        qsort(rows, snapshot->abort_count, sizeof *rows, compare_rows);
    map_free(&places);
    return rows;
}
