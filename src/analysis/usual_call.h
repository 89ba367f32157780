/*
 * usual_call.h - one slow call beside a usual call of its function, path by path.
 *
 * No usual call is recorded. It is the average of the function's other calls, which the call tree
 * gives once this call is taken out. All times are on the wall clock.
 */
#ifndef LUATOP_ANALYSIS_USUAL_CALL_H
#define LUATOP_ANALYSIS_USUAL_CALL_H

#include "analysis/columns.h"

/* What all comparisons with one snapshot share. The snapshot must outlive it. */
struct usual_index {
    const struct snapshot *snapshot;
    struct indexed_path *paths; /* by node */
    uint32_t *first_paths;      /* by function: the first of its outermost nodes */
};

/* False when memory runs out; free it either way. */
bool usual_index_build(struct usual_index *index, const struct snapshot *snapshot);
void usual_index_free(struct usual_index *index);

/* A node of the slow call's tree. Index 0, the call itself, also means "none". */
struct compared_path {
    uint32_t function, parent;
    uint32_t first_child, next_sibling;
    /* Without and with its callees. All four include suspensions. */
    uint64_t own_ns, total_ns, usual_own_ns, usual_total_ns;
    uint64_t suspended_ns; /* the part of total_ns */
    bool is_rare;          /* most other calls do not take this path */
};

struct compared_call {
    struct slow_call call;
    struct compared_path *paths; /* call.node_count of them */
    /* COLUMN_ABSENT where unknown, as they all are if the function has had no other call. */
    uint64_t usual_elapsed_ns, usual_parts_ns[PART_COUNT];
};

/* The result points into no snapshot. False, with nothing to free, when memory runs out. */
bool usual_call_compare(struct compared_call *out, const struct usual_index *index,
                        const struct slow_call *call);
void usual_call_free(struct compared_call *compared);

static inline bool usual_call_is_known(const struct compared_call *compared)
{
    return compared->usual_parts_ns[PART_RUNNING] != COLUMN_ABSENT;
}

#endif
