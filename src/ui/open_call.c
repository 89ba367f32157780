#include "ui/open_call.h"

#include <stdlib.h>

/* Every path gets one call, so that all three trees link the same nodes. */
static bool build_trees(struct open_call *call, const struct slow_node *slow_nodes)
{
    const size_t count = call->node_count;
    uint64_t *figures = calloc(2 * count, sizeof *figures);
    if (!figures)
        return false;
    struct snapshot paths = { .nodes = call->nodes, .node_count = count };
    uint64_t *weights = paths.node_metrics[METRIC_EXCL] = figures;
    uint64_t *calls = paths.node_metrics[METRIC_CALLS] = figures + count;
    const struct compared_path *compared = call->compared.paths;
    for (size_t i = 1; i < count; i++) {
        call->nodes[i] = (struct node){ i > 1 ? compared[i - 1].parent + 1 : TREE_ROOT,
                                        compared[i - 1].function };
        calls[i] = 1;
        weights[i] = compared[i - 1].own_ns;
    }
    call->tree = tree_for_display(&paths, METRIC_EXCL);
    for (size_t i = 1; i < count; i++)
        weights[i] = compared[i - 1].usual_own_ns;
    call->usual_tree = tree_for_display(&paths, METRIC_EXCL);
    for (size_t i = 1; i < count; i++)
        weights[i] = slow_nodes[i - 1].wait_ns + slow_nodes[i - 1].suspended_ns;
    call->wait_tree = tree_for_display(&paths, METRIC_EXCL);
    free(figures);
    return call->tree && call->usual_tree && call->wait_tree;
}

struct open_call *open_call_new(const struct usual_index *index, const struct slow_call *slow)
{
    struct open_call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->node_count = (size_t)slow->node_count + 1;
    call->nodes = calloc(call->node_count, sizeof *call->nodes);
    if (!call->nodes || !usual_call_compare(&call->compared, index, slow) ||
        !build_trees(call, &index->snapshot->slow_nodes[slow->first_node])) {
        open_call_free(call);
        return NULL;
    }
    call->cause = slow_cause_of(&call->compared, index->snapshot);
    /* A recursive call has been merged into its caller. */
    call->cause_node = call->cause.path + 1;
    while (call->cause_node != TREE_ROOT && !call->tree[call->cause_node].present)
        call->cause_node = call->nodes[call->cause_node].parent;
    return call;
}

void open_call_free(struct open_call *call)
{
    if (!call)
        return;
    usual_call_free(&call->compared);
    free(call->nodes);
    free(call->tree);
    free(call->usual_tree);
    free(call->wait_tree);
    free(call);
}

bool open_call_is_suspended_at(const struct open_call *call, uint32_t node)
{
    const struct compared_path *paths = call->compared.paths, *path = &paths[node - 1];
    uint64_t beneath_ns = 0;
    for (uint32_t child = path->first_child; child; child = paths[child].next_sibling)
        beneath_ns += paths[child].suspended_ns;
    return path->suspended_ns > beneath_ns;
}
