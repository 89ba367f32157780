#include "profile/paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* Sparse, because a second probe is a mispredicted branch and a slot is only four bytes. */
enum {
    FIRST_SLOTS = 4096,
    SLOTS_PER_NODE = 4
};

static bool index_nodes(struct paths *paths, size_t slot_count)
{
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(paths->slots);
    paths->slots = slots;
    paths->mask = slot_count - 1;
    for (uint32_t node = 1; node < paths->count; node++)
        *paths_slot(paths, paths->nodes[node].parent, paths->nodes[node].function) = node;
    return true;
}

bool paths_init(struct paths *paths)
{
    *paths = (struct paths){ 0 };
    if (!array_reserve(paths->nodes, paths->capacity, 1) || !index_nodes(paths, FIRST_SLOTS))
        return false;
    paths_clear(paths);
    return true;
}

void paths_free(struct paths *paths)
{
    free(paths->nodes);
    free(paths->slots);
}

void paths_clear(struct paths *paths)
{
    memset(paths->slots, 0, (paths->mask + 1) * sizeof *paths->slots);
    paths->nodes[0] = (struct path){ .function = FUNCTION_ROOT };
    paths->count = 1;
    paths->deep_count = 0;
    paths->full = false;
}

uint32_t paths_add(struct paths *paths, uint32_t parent, uint32_t function, size_t depth)
{
    if (paths->nodes[parent].function == FUNCTION_OTHER_PATHS)
        return parent;
    const bool is_deep = depth >= PATHS_DEEP;
    if ((is_deep ? paths->deep_count : paths->count - paths->deep_count) >= PATHS_LIMIT) {
        paths->full = true;
        function = FUNCTION_OTHER_PATHS;
        const uint32_t gathering = *paths_slot(paths, parent, function);
        if (gathering)
            return gathering;
    }
    /* Once the tree is full, what it still gains is not worth a table twice the size. */
    const size_t slots_per_node = paths->count < PATHS_LIMIT ? SLOTS_PER_NODE : 2;
    if (paths->count * slots_per_node > paths->mask + 1 &&
        !index_nodes(paths, (paths->mask + 1) * 2))
        return 0;
    paths->deep_count += is_deep;
    if (!array_reserve(paths->nodes, paths->capacity, paths->count + 1))
        return 0;
    paths->nodes[paths->count] = (struct path){ .parent = parent, .function = function };
    *paths_slot(paths, parent, function) = (uint32_t)paths->count;
    return (uint32_t)paths->count++;
}
