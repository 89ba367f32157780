/* id_map.h - from the ids that one Lua state's collector gives out to the profile's indexes. */
#ifndef LUATOP_TRACE_ID_MAP_H
#define LUATOP_TRACE_ID_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct id_map {
    uint32_t *indexes; /* by id */
    size_t count, capacity;
};

/* The first few ids stand for themselves. Call id_map_free afterwards, whatever the result. */
bool id_map_init(struct id_map *ids, uint32_t reserved);
void id_map_free(struct id_map *ids);

/* Gives the next id this index. False when memory runs out. */
bool id_map_add(struct id_map *ids, uint32_t index);

#endif
