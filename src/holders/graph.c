#include "holders/graph.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/sort.h"
#include "holders/graph_state.h"

/* More than an address space has, and far from any overflow when trees are added up. */
#define MOST_BYTES (UINT64_C(1) << 52)

struct chunk {
    const uint32_t *next, *end;
    graph_block_function *on_block;
    void *context;
};

struct graph *graph_new(void)
{
    struct graph *graph = calloc(1, sizeof *graph);
    if (graph)
        graph->object_count = 1;
    return graph;
}

void graph_free(struct graph *graph)
{
    if (!graph)
        return;
    free(graph->objects);
    free(graph->references);
    free(graph->parts);
    free(graph->names);
    free(graph->name_bytes);
    free(graph->origins);
    free(graph->late);
    map_free(&graph->origin_numbers);
    free(graph);
}

bool graph_has_references(const struct graph *graph)
{
    return graph->has_references;
}

uint64_t graph_object_count(const struct graph *graph)
{
    return graph->object_count - 1;
}

static bool is_kept(const struct graph *graph)
{
    return graph->has_references && !graph->lacks_memory;
}

/* The record's further words; NULL if the chunk lacks them. */
static const uint32_t *take(struct chunk *chunk, size_t count)
{
    if ((size_t)(chunk->end - chunk->next) < count)
        return NULL;
    chunk->next += count;
    return chunk->next - count;
}

static uint32_t bits_of(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((1U << count) - 1);
}

/* Sets `latest_origin`. */
static bool number_origin(struct graph *graph, uint64_t origin)
{
    if (graph->origin_numbers.count > 0 && graph->origins[graph->latest_origin] == origin)
        return true;
    if (!array_reserve(graph->origins, graph->origin_capacity, graph->origin_numbers.count + 1) ||
        !map_number(&graph->origin_numbers, hash_word(0, origin), &graph->latest_origin))
        return false;
    graph->origins[graph->latest_origin] = origin;
    return true;
}

static bool keep_object(struct graph *graph, size_t number, enum walk_type type)
{
    if (!array_reserve(graph->objects, graph->object_capacity, number + 1))
        return false;
    graph->objects[number] =
        (struct graph_object){ .type = type,
                               .origin = graph->latest_origin,
                               .first_reference = (uint32_t)graph->reference_count };
    return true;
}

static bool keep_block(struct graph *graph, uint32_t head, uint64_t size, uint64_t origin)
{
    const uint32_t number = (uint32_t)graph->object_count - 1;
    if (!number_origin(graph, origin) ||
        (bits_of(head, 0, WALK_KIND_BITS) == WALK_OBJECT &&
         !keep_object(graph, number, bits_of(head, WALK_KIND_BITS, WALK_TYPE_BITS))))
        return false;
    graph->objects[number].bytes += size;
    if (graph->objects[number].origin == graph->latest_origin)
        return true;
    if (!array_reserve(graph->parts, graph->part_capacity, graph->part_count + 1))
        return false;
    graph->parts[graph->part_count++] = (struct graph_part){ size, number, graph->latest_origin };
    return true;
}

/* These return false for a damaged record. */

static bool read_block(struct graph *graph, struct chunk *chunk, uint32_t head)
{
    const uint32_t *words = take(chunk, 2);
    const uint64_t size = graph->large_size | head >> WALK_SIZE_SHIFT;
    graph->large_size = 0;
    graph->total_bytes += size;
    if (!words || graph->object_count == 1 || graph->total_bytes > MOST_BYTES)
        return false;
    const uint64_t origin =
        chunk->on_block(chunk->context, words[0] | (uint64_t)words[1] << 32, size);
    if (is_kept(graph))
        graph->lacks_memory = !keep_block(graph, head, size, origin);
    return true;
}

static bool read_object(struct graph *graph, struct chunk *chunk, uint32_t head)
{
    if (graph->has_references && graph->object_count > graph->found)
        return false;
    graph->source = (uint32_t)graph->object_count++;
    return read_block(graph, chunk, head);
}

static bool keep_reference(struct graph *graph, struct reference reference)
{
    if (graph->reference_count + graph->late_count >= UINT32_MAX)
        return false;
    if (graph->source == graph->object_count - 1) {
        if (!array_reserve(graph->references, graph->reference_capacity,
                           graph->reference_count + 1))
            return false;
        graph->references[graph->reference_count++] = reference;
        return true;
    }
    if (!array_reserve(graph->late, graph->late_capacity, graph->late_count + 1))
        return false;
    graph->late[graph->late_count++] = (struct late_reference){ graph->source, reference };
    return true;
}

static bool read_reference(struct graph *graph, struct chunk *chunk, uint32_t head)
{
    const uint32_t *target = take(chunk, 1);
    const uint32_t step = bits_of(head, WALK_KIND_BITS, GRAPH_STEP_BITS);
    const uint32_t name = step < STEP_FIRST_UNNAMED
                              ? graph->slots[bits_of(head, WALK_SLOT_SHIFT, WALK_SLOT_BITS)]
                              : 1;
    if (!target || !graph->has_references || *target == WALK_ROOT || *target - 1 > graph->found ||
        *target >= UINT32_MAX - 1 || step >= STEP_ANY_GLOBAL || !name)
        return false;
    graph->found = MAX(graph->found, *target);
    if (is_kept(graph))
        graph->lacks_memory = !keep_reference(graph, (struct reference){ *target, step, name - 1 });
    return true;
}

static bool read_source(struct graph *graph, struct chunk *chunk)
{
    const uint32_t *source = take(chunk, 1);
    if (!source || *source >= graph->object_count)
        return false;
    graph->source = *source;
    return true;
}

static bool keep_name(struct graph *graph, const void *bytes, size_t length, bool is_cut)
{
    const size_t offset = graph->name_bytes_size;
    if (graph->name_count == GRAPH_MOST_NAMES || offset + length > UINT32_MAX ||
        !array_reserve(graph->names, graph->name_capacity, graph->name_count + 1) ||
        !array_reserve(graph->name_bytes, graph->name_bytes_capacity, offset + length + 1))
        return false;
    memcpy(graph->name_bytes + offset, bytes, length);
    graph->name_bytes_size += length;
    graph->names[graph->name_count++] =
        (struct graph_name){ hash_bytes(is_cut ? MAP_MULTIPLIER : 0, bytes, length),
                             (uint32_t)offset, (uint8_t)length, is_cut };
    return true;
}

static bool read_name(struct graph *graph, struct chunk *chunk, uint32_t head)
{
    const size_t given = bits_of(head, WALK_KIND_BITS, WALK_SLOT_SHIFT - WALK_KIND_BITS);
    const size_t length = MIN(given, WALK_LONGEST_NAME);
    const uint32_t *bytes = take(chunk, howmany(length, sizeof *bytes));
    if (!bytes || given > WALK_LONGEST_NAME + 1)
        return false;
    graph->slots[bits_of(head, WALK_SLOT_SHIFT, WALK_SLOT_BITS)] = (uint32_t)graph->name_count + 1;
    if (is_kept(graph))
        graph->lacks_memory = !keep_name(graph, bytes, length, given > length);
    return true;
}

/* Going backwards, it moves each object's references up to make room for the late ones. */
static bool merge_late_references(struct graph *graph)
{
    size_t late = graph->late_count, old_end = graph->reference_count, end = old_end + late;
    struct keyed *order = sort_allocate(late);
    if (!order || !array_reserve(graph->references, graph->reference_capacity, end + 1)) {
        free(order);
        return false;
    }
    for (uint32_t i = 0; i < late; i++)
        order[i] = (struct keyed){ graph->late[i].source, i };
    sort_keyed(order, late, order + late);
    graph->reference_count = end;
    graph->objects[graph->object_count].first_reference = (uint32_t)end;
    for (size_t number = graph->object_count - 1; late > 0; number--) {
        while (late > 0 && order[late - 1].key == number)
            graph->references[--end] = graph->late[order[--late].index].reference;
        while (old_end > graph->objects[number].first_reference)
            graph->references[--end] = graph->references[--old_end];
        graph->objects[number].first_reference = (uint32_t)end;
    }
    free(order);
    return true;
}

static bool read_end(struct graph *graph)
{
    graph->has_ended = true;
    if (graph->has_references && graph->object_count - 1 != graph->found)
        return false;
    if (is_kept(graph))
        graph->lacks_memory =
            !keep_object(graph, graph->object_count, WALK_STRING) || !merge_late_references(graph);
    return true;
}

static bool read_start(struct graph *graph, uint32_t head)
{
    graph->has_started = true;
    graph->has_references = bits_of(head, WALK_KIND_BITS, 1);
    if (is_kept(graph))
        graph->lacks_memory =
            !number_origin(graph, 0) || !keep_object(graph, WALK_ROOT, WALK_TABLE);
    return true;
}

static bool read_record(struct graph *graph, struct chunk *chunk)
{
    const uint32_t head = *chunk->next++;
    const enum walk_record kind = bits_of(head, 0, WALK_KIND_BITS);
    if (graph->has_ended || graph->has_started == (kind == WALK_START))
        return false;
    switch (kind) {
    case WALK_START:
        return read_start(graph, head);
    case WALK_OBJECT:
        return read_object(graph, chunk, head);
    case WALK_BLOCK:
        return read_block(graph, chunk, head);
    case WALK_LARGE:
        graph->large_size = (uint64_t)(head >> WALK_KIND_BITS) << WALK_SIZE_BITS;
        return true;
    case WALK_REFERENCE:
        return read_reference(graph, chunk, head);
    case WALK_SOURCE:
        return read_source(graph, chunk);
    case WALK_NAME:
        return read_name(graph, chunk, head);
    default:
        return read_end(graph);
    }
}

enum graph_status graph_add(struct graph *graph, const uint32_t *words, size_t count,
                            graph_block_function *on_block, void *context)
{
    struct chunk chunk = { words, words + count, on_block, context };
    bool is_sound = !graph->has_ended;
    while (is_sound && chunk.next < chunk.end)
        is_sound = read_record(graph, &chunk);
    if (!is_sound) {
        graph->has_ended = true;
        graph->is_complete = false;
        return GRAPH_DAMAGED;
    }
    graph->is_complete = graph->has_ended && is_kept(graph);
    return !graph->has_ended     ? GRAPH_INCOMPLETE
           : graph->lacks_memory ? GRAPH_NO_MEMORY
                                 : GRAPH_COMPLETE;
}
