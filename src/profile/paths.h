/* paths.h - the call tree while it grows: finds the node for a call. */
#ifndef LUATOP_PROFILE_PATHS_H
#define LUATOP_PROFILE_PATHS_H

#include "base/map.h"
#include "profile/code_times.h"
#include "profile/duration.h"
#include "profile/snapshot.h"

enum {
    PATHS_LIMIT = 1 << 20,
    /* Deeper paths have a limit of their own, so a stack overflow leaves room for the rest. */
    PATHS_DEEP = 10000,
};

/* The figures that every call changes share a cache line with the key that finds them. */
struct path {
    uint32_t parent, function;
    uint64_t calls, samples;
    struct duration excl;
};

struct paths {
    struct path *nodes;
    size_t count, capacity;
    uint32_t *slots; /* node indexes, open-addressed by parent and function; 0 is empty */
    size_t mask;
    size_t deep_count;
    bool full;
    struct code_times code_times; /* by node */
};

/* Call paths_free afterwards, whatever the result. */
bool paths_init(struct paths *paths);
void paths_free(struct paths *paths);

/* Fills in the nodes, and adds their calls and inclusive times to the functions. False without
 * memory. */
bool paths_read(const struct paths *paths, struct snapshot *snapshot);

/* Whether this is an (other paths) node, which stands for all new paths from its parent on. */
static inline bool paths_is_overflow(const struct paths *paths, uint32_t node)
{
    return paths->nodes[node].function == FUNCTION_OTHER_PATHS;
}

/* Leaves only the root. */
void paths_clear(struct paths *paths);

static inline uint32_t *paths_slot(const struct paths *paths, uint32_t parent, uint32_t function)
{
    size_t slot = (size_t)((((uint64_t)function << 32 | parent) * MAP_MULTIPLIER) >> 36);
    for (;; slot++) {
        uint32_t *entry = &paths->slots[slot & paths->mask];
        const struct path *node = &paths->nodes[*entry];
        if (__builtin_expect(node->parent == parent && node->function == function, 1) || !*entry)
            return entry;
    }
}

/* The slow part of paths_child, for a path that has no node yet. */
uint32_t paths_add(struct paths *paths, uint32_t parent, uint32_t function, size_t depth);

/* Past the limit, new paths share one (other paths) node per parent. 0 when memory runs out. */
static inline uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function,
                                   size_t depth)
{
    const uint32_t node = *paths_slot(paths, parent, function);
    return __builtin_expect(node != 0, 1) ? node : paths_add(paths, parent, function, depth);
}

#endif
