#include "trace/id_map.h"

#include <stdlib.h>

#include "base/array.h"

bool id_map_init(struct id_map *ids, uint32_t reserved)
{
    *ids = (struct id_map){ 0 };
    while (ids->count < reserved)
        if (!id_map_add(ids, (uint32_t)ids->count))
            return false;
    return true;
}

void id_map_free(struct id_map *ids)
{
    free(ids->indexes);
}

bool id_map_add(struct id_map *ids, uint32_t index)
{
    if (!array_reserve(ids->indexes, ids->capacity, ids->count + 1))
        return false;
    ids->indexes[ids->count++] = index;
    return true;
}
