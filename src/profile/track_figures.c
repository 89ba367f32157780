#include "profile/track_figures.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "profile/code_times.h"

const size_t item_counter_counts[ITEM_KIND_COUNT] = {
    [ITEM_PATH] = 4,
    [ITEM_ROW] = ITEM_MOST_COUNTERS,
    [ITEM_PAIR] = 1,
    [ITEM_BLOCKS] = 2,
    [ITEM_FUNCTION] = 2,
    [ITEM_PATH_CODE] = CODE_TIME_COUNTERS,
    [ITEM_ROW_CODE] = CODE_TIME_COUNTERS,
    [ITEM_BUCKET] = 3,
    [ITEM_ROW_BLOCKS] = 2,
};

void track_figures_free(struct track_figures *figures)
{
    map_free(&figures->by_item);
    free(figures->words);
    *figures = (struct track_figures){ 0 };
}

bool track_figures_add(struct track_figures *figures, struct item item, const uint64_t *counters)
{
    const size_t count = item_counter_counts[item.kind];
    const uint64_t key = (uint64_t)(item.kind + 1) << 32 | item.index;
    if (!figures->by_item.entries && !map_init(&figures->by_item))
        return false;
    size_t offset = map_get(&figures->by_item, key);
    if (!offset) {
        offset = figures->count + 1;
        if (!array_reserve(figures->words, figures->capacity, offset + count) ||
            !map_put(&figures->by_item, key, (uint32_t)offset))
            return false;
        figures->words[offset - 1] = key;
        memset(&figures->words[offset], 0, count * sizeof *counters);
        figures->count = offset + count;
    }
    uint64_t *own = &figures->words[offset];
    for (size_t i = 0; i < count; i++)
        own[i] = item.kind == ITEM_FUNCTION ? MAX(own[i], counters[i]) : own[i] + counters[i];
    return true;
}

const uint64_t *track_figures_next(const struct track_figures *figures, size_t *place,
                                   struct item *item)
{
    if (*place >= figures->count)
        return NULL;
    const uint64_t *key = &figures->words[*place];
    *item = (struct item){ (enum item_kind)((*key >> 32) - 1), (uint32_t)*key };
    *place += 1 + item_counter_counts[item->kind];
    return key + 1;
}

void changes_free(struct changes *changes)
{
    for (enum item_kind kind = 0; kind < ITEM_KIND_COUNT; kind++)
        free(changes->kinds[kind].is_noted);
    free(changes->list);
}

void changes_clear(struct changes *changes)
{
    for (; changes->count > 0; changes->count--) {
        const struct item item = changes->list[changes->count - 1].item;
        changes->kinds[item.kind].is_noted[item.index] = false;
    }
}

void changes_add(struct changes *changes, struct item item, const void *counters)
{
    bool **is_noted = &changes->kinds[item.kind].is_noted;
    size_t *capacity = &changes->kinds[item.kind].capacity;
    const size_t old_capacity = *capacity;
    if (!array_reserve(changes->list, changes->capacity, changes->count + 1) ||
        !array_reserve(*is_noted, *capacity, (size_t)item.index + 1)) {
        changes->has_failed = true;
        return;
    }
    memset(*is_noted + old_capacity, false, *capacity - old_capacity);
    (*is_noted)[item.index] = true;
    struct item_change *change = &changes->list[changes->count++];
    change->item = item;
    memcpy(change->before, counters, item_counter_counts[item.kind] * sizeof *change->before);
}
