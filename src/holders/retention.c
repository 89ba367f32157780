#include "holders/retention.h"

#include <stdlib.h>
#include <sys/param.h>

#include "holders/dominators.h"

enum {
    MOST_LIKE_FIELDS = 24,
    MOST_LIKE_ROOTS = 500, /* globals or modules, which are seldom made in a loop */
    OUTSTANDING_TIMES_MEAN = 4,
    OUTSTANDING_PART = 20, /* it has at least a twentieth */
    MOST_REFERENCES_IN_SHAPE = 64,
};

bool retention_find(struct retention *retention, const struct graph *graph)
{
    *retention = (struct retention){ .graph = graph, .dominators = dominators_find(graph) };
    retention->bytes = calloc(graph->object_count, sizeof *retention->bytes);
    retention->heights = calloc(graph->object_count, sizeof *retention->heights);
    if (!retention->dominators || !retention->bytes || !retention->heights)
        return false;
    for (size_t object = graph->object_count - 1; object > WALK_ROOT; object--) {
        const uint32_t dominator = retention->dominators[object];
        const uint8_t height = MIN(retention->heights[object] + 1, UINT8_MAX);
        retention->bytes[object] += graph->objects[object].bytes;
        retention->bytes[dominator] += retention->bytes[object];
        retention->heights[dominator] = MAX(retention->heights[dominator], height);
    }
    return true;
}

void retention_free(struct retention *retention)
{
    free(retention->dominators);
    free(retention->bytes);
    free(retention->heights);
}

bool retention_stands_out(uint64_t bytes, uint64_t all, size_t count)
{
    return bytes >= all / OUTSTANDING_PART && bytes / OUTSTANDING_TIMES_MEAN > all / count;
}

static void fold_like(const struct retention *retention, struct reference_list list,
                      enum walk_step step, enum walk_step folded)
{
    const struct graph_object *objects = retention->graph->objects;
    const size_t most = step == STEP_FIELD ? MOST_LIKE_FIELDS : MOST_LIKE_ROOTS;
    size_t counts[WALK_TYPE_COUNT] = { 0 };
    uint64_t bytes[WALK_TYPE_COUNT] = { 0 };
    for (const struct reference *reference = list.first; reference < list.end; reference++) {
        if (reference->step == step) {
            counts[objects[reference->target].type]++;
            bytes[objects[reference->target].type] += retention->bytes[reference->target];
        }
    }
    for (struct reference *reference = list.first; reference < list.end; reference++) {
        if (reference->step != step)
            continue;
        const enum walk_type type = objects[reference->target].type;
        if (counts[type] > most &&
            !retention_stands_out(retention->bytes[reference->target], bytes[type], counts[type]))
            reference->step = folded;
    }
}

void retention_fold_fields(const struct retention *retention)
{
    const struct graph *graph = retention->graph;
    fold_like(retention, graph_references(graph, WALK_ROOT), STEP_GLOBAL, STEP_ANY_GLOBAL);
    fold_like(retention, graph_references(graph, WALK_ROOT), STEP_MODULE, STEP_ANY_MODULE);
    for (uint32_t object = 1; object < graph->object_count; object++) {
        const struct reference_list list = graph_references(graph, object);
        if (list.end - list.first > MOST_LIKE_FIELDS)
            fold_like(retention, list, STEP_FIELD, STEP_ELEMENT);
    }
}

/* A sum does not depend on the order of the fields. Objects with very many are all alike. */
uint32_t retention_shape(const struct retention *retention, uint32_t object)
{
    const struct graph *graph = retention->graph;
    const struct reference_list list = graph_references(graph, object);
    uint64_t shape = 0;
    if (list.end - list.first > MOST_REFERENCES_IN_SHAPE)
        return 1;
    for (const struct reference *reference = list.first; reference < list.end; reference++)
        if (reference->step == STEP_STRING_KEY)
            shape += hash_word(0, reference->target);
        else if (graph_has_name(*reference))
            shape += graph->names[reference->name].hash;
    return (uint32_t)shape;
}

bool retention_is_link(const struct retention *retention, uint32_t source, uint32_t target,
                       uint32_t earlier_shape)
{
    const uint32_t shape = retention_shape(retention, source);
    return shape == earlier_shape || shape == retention_shape(retention, target);
}
