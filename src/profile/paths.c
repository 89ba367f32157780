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
    if (paths_is_overflow(paths, parent))
        return parent;
    const bool is_deep = depth >= PATHS_DEEP;
    if ((is_deep ? paths->deep_count : paths->count - paths->deep_count) >= PATHS_LIMIT) {
        paths->full = true;
        function = FUNCTION_OTHER_PATHS;
        const uint32_t overflow = *paths_slot(paths, parent, function);
        if (overflow)
            return overflow;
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

/* A node and all beneath it. */
struct subtree {
    uint64_t ns;
    uint32_t size;
    uint32_t next; /* the place in depth-first order of its next child */
};

/*
 * Gives each function the time beneath its outermost nodes, but for that of (other paths). In
 * depth-first order a subtree is a range, and a node is outermost if it lies past the range of its
 * function's last outermost node. The arrays are zeroed.
 */
static void add_up_inclusive(const struct paths *paths, struct function *functions,
                             struct subtree *subtrees, uint32_t *order, uint32_t *range_ends)
{
    const struct path *nodes = paths->nodes;
    for (uint32_t node = (uint32_t)paths->count - 1; node > 0; node--) {
        subtrees[node].ns += paths_is_overflow(paths, node) ? 0 : nodes[node].excl_ns;
        subtrees[nodes[node].parent].ns += subtrees[node].ns;
        subtrees[nodes[node].parent].size += ++subtrees[node].size;
    }
    for (uint32_t node = 1; node < paths->count; node++) {
        uint32_t *place = &subtrees[nodes[node].parent].next;
        order[*place] = node;
        subtrees[node].next = *place + 1;
        *place += subtrees[node].size;
    }
    for (uint32_t place = 0; place + 1 < paths->count; place++) {
        const uint32_t node = order[place], function = nodes[node].function;
        if (place < range_ends[function])
            continue;
        range_ends[function] = place + subtrees[node].size;
        functions[function].metrics[METRIC_INCL] += subtrees[node].ns;
    }
}

bool paths_read(const struct paths *paths, struct snapshot *snapshot)
{
    snapshot->notices |= paths->full ? NOTICE_TREE_FULL : 0;
    snapshot->nodes = calloc(paths->count, sizeof *snapshot->nodes);
    snapshot->node_count = paths->count;
    struct subtree *subtrees = calloc(paths->count, sizeof *subtrees);
    uint32_t *order = calloc(paths->count + snapshot->function_count, sizeof *order);
    const bool ready =
        snapshot->nodes && subtrees && order && snapshot_allocate_node_metrics(snapshot);
    if (ready)
        add_up_inclusive(paths, snapshot->functions, subtrees, order, order + paths->count);
    free(subtrees);
    free(order);
    for (size_t i = 0; ready && i < paths->count; i++) {
        const struct path *path = &paths->nodes[i];
        snapshot->nodes[i] = (struct node){ path->parent, path->function };
        snapshot->node_metrics[METRIC_CALLS][i] = path->calls;
        snapshot->node_metrics[METRIC_EXCL][i] = path->excl_ns;
        if (snapshot->node_metrics[METRIC_SAMPLES])
            snapshot->node_metrics[METRIC_SAMPLES][i] = path->samples;
    }
    return ready;
}
