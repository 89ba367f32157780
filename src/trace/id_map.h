/*
 * id_map.h - what has been announced in one ring: its sources and its functions.
 * It turns the collector's ids into the profile's indexes.
 */
#ifndef LUATOP_TRACE_ID_MAP_H
#define LUATOP_TRACE_ID_MAP_H

#include "profile/profile.h"
#include "ring/records.h"

struct id_list {
    uint32_t *indexes; /* by id; 0 for a function that has not been announced */
    size_t count, capacity;
};

/* A list of functions always has the ids up to FUNCTION_ID_FIRST. */
static inline bool id_list_has_function(struct id_list functions, uint32_t id)
{
    return (size_t)id - FUNCTION_ID_EXCESS < functions.count - FUNCTION_ID_EXCESS;
}

struct id_map {
    struct id_list functions, sources;
    uint32_t latest_code; /* the code_number of the latest function; 0 unless that is a real one */
};

/* Forgets all that was announced; also sets up a zeroed map. False when memory runs out. */
bool id_map_begin(struct id_map *ids);
void id_map_free(struct id_map *ids);

/*
 * Checks a message of a source, a function or its call sites, and adds what it announces.
 * The bytes may change while they are read. Returns the notice that stops the profile, or 0.
 */
unsigned id_map_add(struct id_map *ids, struct profile *profile, enum message_type type,
                    struct bytes message);

#endif
