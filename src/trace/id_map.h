/*
 * id_map.h - what one Lua state's collector has announced: its sources, its functions and their
 * instructions. It turns the collector's ids into the profile's indexes.
 */
#ifndef LUATOP_TRACE_ID_MAP_H
#define LUATOP_TRACE_ID_MAP_H

#include "profile/profile.h"
#include "ring/records.h"

struct id_list {
    uint32_t *indexes; /* by id */
    size_t count, capacity;
};

/* An instruction, as in struct instruction, and the entries in the profile that it counts for. */
struct step_site {
    uint32_t key;
    uint32_t row;  /* in the profile's steps; 0 until the instruction has run */
    uint32_t pair; /* the opcode pair that this instruction completed when it last ran */
    uint8_t after; /* that pair's first opcode plus 1 */
    uint8_t search;
    uint16_t length;
};

struct site_range {
    uint32_t first, count;
};

struct id_map {
    struct id_list functions, sources;
    struct site_range *codes; /* by the function's index */
    size_t code_count, code_capacity;
    struct step_site *sites;
    size_t site_count, site_capacity;
    /* The function that the next code message belongs to; 0 if that message is to be ignored. */
    uint32_t awaiting_code;
    uint32_t latest_function;
};

/* Forgets all that was announced; also sets up a zeroed map. False when memory runs out. */
bool id_map_begin(struct id_map *ids);
void id_map_free(struct id_map *ids);

/*
 * Checks a message of a source, a function, its code or its call sites, and adds what it announces.
 * The bytes may change while they are read. Returns the notice that stops the profile, or 0.
 */
unsigned id_map_add(struct id_map *ids, struct profile *profile, enum message_type type,
                    struct bytes message);

/* NULL where the code is not known. */
static inline struct step_site *id_map_site(const struct id_map *ids, uint32_t function,
                                            uint32_t position)
{
    if (unlikely(function >= ids->code_count || position >= ids->codes[function].count))
        return NULL;
    return &ids->sites[ids->codes[function].first + position];
}

#endif
