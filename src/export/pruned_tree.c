#include "export/pruned_tree.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/sort.h"
#include "profile/inclusive.h"

/* Tried in turn until the tree fits its budget. */
static const struct detail {
    uint32_t exact_depth;
    uint32_t finest_share; /* paths under this fraction of the total are gathered; 0 for none */
} details[] = {
    { PRUNED_TREE_EXACT_DEPTH, 0 },
    { 0, 0 },
    { 0, 1 << 19 },
    { 0, 1 << 16 },
    { 0, 1 << 13 },
    { 0, 1 << 10 },
    { 0, 1 << 6 },
    { 0, 1 },
};

/* What is known of a node of the pruned tree while it is built. */
struct node_notes {
    uint64_t path_bytes; /* to write every frame from the root to here */
    bool is_charged;     /* to the budget */
    bool gathers;        /* an (other paths) node that pruning made */
};

struct pruner {
    struct pruned_tree *tree;
    const struct pruned_tree_budget *budget;
    enum metric weight;
    uint32_t *frame_bytes; /* by function */

    /* By node of the snapshot. */
    struct inclusive weights;
    bool *has_callees;
    uint32_t *anchors; /* the node of the pruned tree that its callees go under */

    struct tree_builder builder;
    struct node_notes *notes;
    uint64_t bytes; /* charged so far */
};

static uint32_t child_of(struct pruner *pruner, uint32_t parent, uint32_t function)
{
    const uint32_t child =
        tree_child(&pruner->builder, parent, function, (uint32_t)pruner->tree->count);
    if (child == pruner->tree->count)
        pruner->notes[pruner->tree->count++] =
            (struct node_notes){ .path_bytes = pruner->notes[parent].path_bytes +
                                               pruner->frame_bytes[function] };
    return child;
}

/* Places a node below the exact depth, where several paths of the snapshot may become one. */
static void merge_node(struct pruner *pruner, uint32_t index, uint32_t anchor, uint64_t lightest)
{
    const struct tree_node *nodes = pruner->tree->nodes;
    const uint32_t function = pruner->tree->snapshot->nodes[index].function;
    bool keeps_frame = pruner->weights.outermost[index] && !pruner->notes[anchor].gathers;
    if (!nodes[anchor].shared)
        tree_share(&pruner->builder, anchor);
    if (keeps_frame && pruner->has_callees[index] &&
        (pruner->weights.totals[index] < lightest ||
         nodes[anchor].depth + 2 >= PRUNED_TREE_DEEPEST)) {
        anchor = child_of(pruner, anchor, FUNCTION_OTHER_PATHS);
        tree_share(&pruner->builder, anchor);
        pruner->notes[anchor].gathers = true;
        keeps_frame = false;
    }
    const uint32_t place =
        nodes[anchor].function == function ? anchor : child_of(pruner, anchor, function);
    pruner->tree->places[index] = place;
    pruner->anchors[index] = keeps_frame ? place : anchor;
}

/* Counts the bytes that the format writes for a node, unless an earlier path has paid for them. */
static void charge(struct pruner *pruner, uint32_t node)
{
    const struct tree_node *nodes = pruner->tree->nodes;
    for (; node != TREE_ROOT && !pruner->notes[node].is_charged; node = nodes[node].parent) {
        pruner->notes[node].is_charged = true;
        if (pruner->budget->output != PRUNED_TREE_COSTLY_FRAMES) {
            pruner->bytes += pruner->notes[node].path_bytes;
            return;
        }
        pruner->bytes += pruner->frame_bytes[nodes[node].function];
    }
}

/* Builds the tree afresh. Gives up, with false, as soon as it is over `most_bytes`. */
static bool attempt(struct pruner *pruner, const struct detail *detail, uint64_t most_bytes)
{
    struct pruned_tree *tree = pruner->tree;
    const struct snapshot *snapshot = tree->snapshot;
    const uint64_t lightest =
        detail->finest_share ? pruner->weights.totals[TREE_ROOT] / detail->finest_share + 1 : 0;
    map_clear(&pruner->builder.children);
    tree->nodes[TREE_ROOT] = (struct tree_node){ 0 };
    pruner->notes[TREE_ROOT] = (struct node_notes){ 0 };
    tree->count = 1;
    pruner->bytes = 0;
    for (uint32_t i = 1; i < snapshot->node_count && pruner->bytes <= most_bytes; i++) {
        const uint32_t anchor = pruner->anchors[snapshot->nodes[i].parent];
        if (tree->nodes[anchor].depth < detail->exact_depth)
            tree->places[i] = pruner->anchors[i] =
                child_of(pruner, anchor, snapshot->nodes[i].function);
        else
            merge_node(pruner, i, anchor, lightest);
        if (pruner->budget && (pruner->budget->output == PRUNED_TREE_ALL_STACKS ||
                               snapshot->node_metrics[pruner->weight][i]))
            charge(pruner, tree->places[i]);
    }
    return pruner->bytes <= most_bytes;
}

static void fit(struct pruner *pruner)
{
    const struct snapshot *snapshot = pruner->tree->snapshot;
    const struct pruned_tree_budget *budget = pruner->budget;
    for (size_t i = 1; i < snapshot->node_count; i++)
        pruner->has_callees[snapshot->nodes[i].parent] = true;
    for (size_t i = 0; budget && i < snapshot->function_count; i++)
        pruner->frame_bytes[i] =
            (uint32_t)budget->frame_bytes(&snapshot->functions[i], &pruner->tree->labels[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(details); i++)
        if (attempt(pruner, &details[i],
                    budget && i + 1 < ARRAY_LENGTH(details) ? budget->bytes : UINT64_MAX))
            return;
}

static bool place_nodes(struct pruned_tree *tree, enum metric weight,
                        const struct pruned_tree_budget *budget)
{
    const struct snapshot *snapshot = tree->snapshot;
    /* A path adds at most two nodes, its own and (other paths). Pages never used cost nothing. */
    const size_t most = 2 * snapshot->node_count;
    tree->nodes = malloc(most * sizeof *tree->nodes);
    struct pruner pruner = {
        .tree = tree,
        .budget = budget,
        .weight = weight,
        .frame_bytes = calloc(snapshot->function_count, sizeof *pruner.frame_bytes),
        .has_callees = calloc(snapshot->node_count, sizeof *pruner.has_callees),
        .anchors = calloc(snapshot->node_count, sizeof *pruner.anchors),
        .builder = { .nodes = tree->nodes },
        .notes = malloc(most * sizeof *pruner.notes),
    };
    const bool allocated = tree->nodes && pruner.frame_bytes && pruner.has_callees &&
                           pruner.anchors && pruner.notes && map_init(&pruner.builder.children) &&
                           inclusive_build(&pruner.weights, snapshot, weight);
    if (allocated)
        fit(&pruner);
    free(pruner.frame_bytes);
    free(pruner.has_callees);
    free(pruner.anchors);
    free(pruner.notes);
    map_free(&pruner.builder.children);
    inclusive_free(&pruner.weights);
    return allocated && !pruner.builder.failed;
}

static bool add_up_metrics(struct pruned_tree *tree, enum metric weight)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const uint64_t *figures = tree->snapshot->node_metrics[metric];
        if (!figures)
            continue;
        uint64_t *sums = tree->metrics[metric] = calloc(tree->count, sizeof *sums);
        if (!sums)
            return false;
        for (size_t i = 0; i < tree->snapshot->node_count; i++)
            sums[tree->places[i]] += figures[i];
    }
    for (size_t i = 0; i < tree->count; i++)
        tree->nodes[i].own = tree->metrics[weight][i];
    return true;
}

/* The lines of (other paths) belong to no one function, so they are dropped. */
static void merge_lines(struct pruned_tree *tree, struct keyed *order)
{
    const struct snapshot *snapshot = tree->snapshot;
    size_t count = 0;
    for (uint32_t i = 0; i < snapshot->path_line_count; i++) {
        const struct path_line *line = &snapshot->path_lines[i];
        if (line->excl_ns &&
            snapshot->functions[snapshot->nodes[line->node].function].kind == FUNCTION_LUA)
            order[count++] =
                (struct keyed){ (uint64_t)tree->places[line->node] << 32 | line->line, i };
    }
    sort_keyed(order, count, order + count);
    for (size_t i = 0, merged = 0; i < count; i++) {
        const struct path_line *line = &snapshot->path_lines[order[i].index];
        if (i == 0 || order[i].key != order[i - 1].key) {
            const uint32_t place = tree->places[line->node];
            tree->lines[merged++] = (struct path_line){ place, line->line, 0 };
            tree->first_lines[place + 1]++;
        }
        tree->lines[merged - 1].excl_ns += line->excl_ns;
    }
    for (size_t i = 0; i < tree->count; i++)
        tree->first_lines[i + 1] += tree->first_lines[i];
}

bool pruned_tree_build(struct pruned_tree *tree, const struct snapshot *snapshot,
                       enum metric weight, const struct pruned_tree_budget *budget)
{
    *tree = (struct pruned_tree){
        .snapshot = snapshot,
        .labels = labels_build(snapshot),
        .places = calloc(snapshot->node_count, sizeof *tree->places),
        .lines = calloc(snapshot->path_line_count + 1, sizeof *tree->lines),
    };
    if (!tree->labels || !tree->places || !tree->lines || !place_nodes(tree, weight, budget) ||
        !add_up_metrics(tree, weight))
        return false;
    tree->first_lines = calloc(tree->count + 1, sizeof *tree->first_lines);
    struct keyed *order = tree->first_lines ? sort_allocate(snapshot->path_line_count) : NULL;
    if (!order)
        return false;
    merge_lines(tree, order);
    free(order);
    return true;
}

void pruned_tree_free(struct pruned_tree *tree)
{
    free(tree->nodes);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        free(tree->metrics[metric]);
    labels_free(tree->labels);
    free(tree->places);
    free(tree->lines);
    free(tree->first_lines);
}

/*
 * The nodes' times are laid end to end, function by function, and each node counts the microsecond
 * boundaries that it covers. Rounding errors then cancel instead of adding up.
 */
bool pruned_tree_round_to_microseconds(struct pruned_tree *tree)
{
    const size_t function_count = tree->snapshot->function_count;
    uint64_t *starts = calloc(function_count + 1, sizeof *starts);
    if (!starts)
        return false;
    starts[0] = NS_PER_US / 2;
    for (size_t i = 0; i < tree->count; i++)
        starts[tree->nodes[i].function + 1] += tree->nodes[i].own;
    for (size_t i = 1; i < function_count; i++)
        starts[i] += starts[i - 1];
    for (struct tree_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        const uint64_t start = starts[node->function];
        starts[node->function] += node->own;
        node->own = starts[node->function] / NS_PER_US - start / NS_PER_US;
    }
    free(starts);
    return true;
}
