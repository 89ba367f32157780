/*
 * track_tree.h - a snapshot's tracks as a tree of processes, threads and states.
 *
 * A level that would have one node is left out, so a process with one state is a leaf. While any
 * track is alive, the finished ones are a tree of their own beneath the last root.
 */
#ifndef LUATOP_UI_TRACK_TREE_H
#define LUATOP_UI_TRACK_TREE_H

#include "ui/track_stats.h"

enum track_order {
    TRACK_ORDER_PID,
    TRACK_ORDER_COMMAND,
    TRACK_ORDER_RATE,
    TRACK_ORDER_CALLS,
    TRACK_ORDER_TIME,
    TRACK_ORDER_HEAP,
    TRACK_ORDER_COUNT,
};

/* The texts and tracks point into the snapshot. */
struct track_node {
    enum track_set_kind kind;
    uint32_t depth, parent; /* a root has depth 0, and no parent */
    uint32_t end;           /* the index after its last descendant */
    const struct track_summary *newest, *busiest;
    enum track_activity activity; /* of its most active track */
    const char *lua;              /* empty if its tracks differ */
    bool has_sampled, has_traced;
    uint64_t states, calls, calls_per_second, time_ns, wait_ns, heap_bytes;
};

/* All zeros is an empty tree. */
struct track_tree {
    struct track_node *nodes; /* in depth-first order */
    size_t count;
    uint32_t *leaves; /* by track: the node that shows it; UINT32_MAX for one that is left out */
};

struct track_tree_options {
    const struct snapshot *snapshot; /* on the wall clock */
    const struct track_stats *stats;
    const bool *is_listed; /* by track */
    enum profile_clock clock;
    bool is_live; /* rates are of the last interval, rather than of the snapshot's whole time */
    enum track_order order; /* of siblings: figures fall and the rest rise, unless reversed */
    bool reversed;
};

/* Replaces the tree. False, with the tree empty, when memory runs out. */
bool track_tree_build(struct track_tree *tree, const struct track_tree_options *options);
void track_tree_free(struct track_tree *tree);

#endif
