/* track_paths.h - splits the figures of a pruned tree's nodes by track. */
#ifndef LUATOP_EXPORT_TRACK_PATHS_H
#define LUATOP_EXPORT_TRACK_PATHS_H

#include "export/pruned_tree.h"

/* One track's part of one node, on the snapshot's clock. */
struct track_path {
    uint32_t track; /* the snapshot's track_count for what no track accounts for */
    uint64_t metrics[METRIC_COUNT];
};

struct track_paths {
    const struct pruned_tree *tree;
    struct track_path_figure *figures; /* by node */
    uint32_t *ends;                    /* of each node's figures */
    size_t next_figure, next_node;
    struct track_path rest; /* of the node before `next_node` */
    bool has_rest;
};

/* About how many parts a snapshot's nodes have, and at least one for each. */
size_t track_paths_estimate(const struct snapshot *snapshot);

/* False when memory runs out; call track_paths_free either way. */
bool track_paths_build(struct track_paths *paths, const struct pruned_tree *tree);
void track_paths_free(struct track_paths *paths);

/*
 * Gives the next part of a node, or false after the last. The parts add up to the node's figures
 * exactly, whether or not the tracks' do. Go through all nodes in their order.
 */
bool track_paths_next(struct track_paths *paths, uint32_t node, struct track_path *path);

#endif
