#include "profile/paths.h"

#include <stdlib.h>
#include <string.h>

#include "util/array.h"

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
    paths->nodes[0] = (struct node){ .function = FUNCTION_ROOT };
    paths->count = 1;
    paths->full = false;
}

uint32_t paths_add(struct paths *paths, uint32_t parent, uint32_t function)
{
    if (paths->count >= PATHS_LIMIT) {
        paths->full = true;
        if (paths->nodes[parent].function == FUNCTION_OTHER_PATHS)
            return parent;
        function = FUNCTION_OTHER_PATHS;
        const uint32_t gathering = *paths_slot(paths, parent, function);
        if (gathering)
            return gathering;
    } else if (paths->count * SLOTS_PER_NODE > paths->mask + 1 &&
               !index_nodes(paths, (paths->mask + 1) * 2)) {
        return 0;
    }
    if (!array_reserve(paths->nodes, paths->capacity, paths->count + 1))
        return 0;
    paths->nodes[paths->count] = (struct node){ .parent = parent, .function = function };
    *paths_slot(paths, parent, function) = (uint32_t)paths->count;
    return (uint32_t)paths->count++;
}
