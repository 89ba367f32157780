/*
 * id_map.h - from the ids of the state now being profiled to the profile's indexes.
 *
 * States that follow one another each count from the start. Their keys say what is the same.
 */
#ifndef LUATOP_TRACE_ID_MAP_H
#define LUATOP_TRACE_ID_MAP_H

#include "base/map.h"

struct id_map {
    uint32_t *indexes; /* by id */
    size_t count, capacity;
    struct map by_key;
};

/* The first few ids stand for themselves. Call id_map_free afterwards, whatever the result. */
bool id_map_init(struct id_map *ids, uint32_t reserved);
void id_map_free(struct id_map *ids);

/* The index that an earlier state gave this key, or 0. */
uint32_t id_map_recall(const struct id_map *ids, uint64_t key);

/* Gives the next id this index. The key may be 0. False when memory runs out. */
bool id_map_add(struct id_map *ids, uint64_t key, uint32_t index);

#endif
