/* graph_state.h - what a graph is made of, for the files that build a tree from it. */
#ifndef LUATOP_HOLDERS_GRAPH_STATE_H
#define LUATOP_HOLDERS_GRAPH_STATE_H

#include "base/map.h"
#include "vm/heap_stream.h"

enum {
    GRAPH_STEP_BITS = 5,
    GRAPH_MOST_NAMES = 1 << (32 - GRAPH_STEP_BITS),
};

_Static_assert(STEP_COUNT <= 1 << GRAPH_STEP_BITS, "a reference has room for its step");

struct reference {
    uint32_t target;
    uint32_t step : GRAPH_STEP_BITS;      /* enum walk_step */
    uint32_t name : 32 - GRAPH_STEP_BITS; /* an index in `names`, if the step has one */
};

struct graph_object {
    uint64_t bytes : 64 - WALK_TYPE_BITS; /* of all its blocks */
    uint64_t type : WALK_TYPE_BITS;       /* enum walk_type */
    uint32_t origin;                      /* of all but its `parts`; an index in `origins` */
    uint32_t first_reference;             /* the next object's ends them */
};

/* A block from another origin than its object's first. */
struct graph_part {
    uint64_t bytes;
    uint32_t object, origin;
};

/* The same text may be several names, which then have the same hash. */
struct graph_name {
    uint64_t hash;
    uint32_t offset; /* in `name_bytes` */
    uint8_t length;
    bool is_cut;
};

/* One that came after its source had been left. */
struct late_reference {
    uint32_t source;
    struct reference reference;
};

/*
 * Every object but the root has a reference from one with a lower number. So all can be reached,
 * and an object's dominators have lower numbers than it.
 */
struct graph {
    struct graph_object *objects; /* when it is complete, with one more that ends the references */
    struct reference *references;
    struct graph_part *parts; /* in the order of their objects */
    struct graph_name *names;
    char *name_bytes;
    uint64_t *origins;
    size_t object_count, reference_count, part_count, name_count, name_bytes_size;
    bool is_complete; /* with references; without this, the members above are not to be used */

    /* The rest is for reading the stream. */
    size_t object_capacity, reference_capacity, part_capacity, name_capacity, name_bytes_capacity,
        origin_capacity;
    struct late_reference *late;
    size_t late_count, late_capacity;
    struct map origin_numbers;
    uint32_t latest_origin;
    uint32_t source, found;
    uint64_t large_size, total_bytes;
    bool has_started, has_ended, has_references, lacks_memory;
    uint32_t slots[WALK_SLOTS]; /* 1 + the name in each */
};

struct reference_list {
    struct reference *first, *end;
};

static inline struct reference_list graph_references(const struct graph *graph, uint32_t object)
{
    return (struct reference_list){ graph->references + graph->objects[object].first_reference,
                                    graph->references +
                                        graph->objects[object + 1].first_reference };
}

static inline bool graph_has_name(struct reference reference)
{
    return reference.step < STEP_FIRST_UNNAMED;
}

#endif
