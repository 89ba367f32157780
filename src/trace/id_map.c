#include "trace/id_map.h"

#include <stdlib.h>

#include "base/array.h"

bool translation_init(struct translation *translation, uint32_t reserved)
{
    *translation = (struct translation){ 0 };
    bool ready = map_init(&translation->by_key);
    for (uint32_t id = 0; ready && id < reserved; id++)
        ready = translation_add(translation, 0, id);
    return ready;
}

void translation_free(struct translation *translation)
{
    free(translation->indexes);
    map_free(&translation->by_key);
}

uint32_t translation_recall(const struct translation *translation, uint64_t key)
{
    return map_get(&translation->by_key, key);
}

bool translation_add(struct translation *translation, uint64_t key, uint32_t index)
{
    if (!array_reserve(translation->indexes, translation->capacity, translation->count + 1) ||
        (key && !map_put(&translation->by_key, key, index)))
        return false;
    translation->indexes[translation->count++] = index;
    return true;
}
