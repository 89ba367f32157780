#include "trace/id_map.h"

#include <stdlib.h>

#include "base/array.h"

bool id_map_init(struct id_map *ids, uint32_t reserved)
{
    *ids = (struct id_map){ 0 };
    bool ready = map_init(&ids->by_key);
    for (uint32_t id = 0; ready && id < reserved; id++)
        ready = id_map_add(ids, 0, id);
    return ready;
}

void id_map_free(struct id_map *ids)
{
    free(ids->indexes);
    map_free(&ids->by_key);
}

uint32_t id_map_recall(const struct id_map *ids, uint64_t key)
{
    return map_get(&ids->by_key, key);
}

bool id_map_add(struct id_map *ids, uint64_t key, uint32_t index)
{
    if (!array_reserve(ids->indexes, ids->capacity, ids->count + 1) ||
        (key && !map_put(&ids->by_key, key, index)))
        return false;
    ids->indexes[ids->count++] = index;
    return true;
}
