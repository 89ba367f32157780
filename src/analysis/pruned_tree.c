#include "analysis/pruned_tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/sort.h"

/* Tried in turn until the pruned tree fits. */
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

struct extent {
    uint64_t path_bytes;
    uint32_t depth;
    bool is_charged; /* to the budget */
    bool gathers;    /* an (other paths) node of the pruned tree's own making */
};

struct builder {
    struct pruned_tree *pruned_tree;
    const struct snapshot *snapshot;
    const struct branch *branches; /* the snapshot's */
    const struct column *weight;
    const uint64_t *weights; /* likewise; inclusive */
    const struct pruned_tree_budget *budget;
    uint32_t *frame_bytes; /* per function */
    uint32_t *anchors; /* for each node of the snapshot, the node here that its callees go under */

    struct map children; /* the merged nodes, by their parent and function */
    struct extent *extents;
    size_t node_capacity, extent_capacity;
    uint64_t bytes;
};

static bool add_child(struct builder *builder, uint32_t parent, uint32_t function, uint32_t *child)
{
    struct snapshot *tree = &builder->pruned_tree->tree;
    if (!array_reserve(tree->nodes, builder->node_capacity, tree->node_count + 1) ||
        !array_reserve(builder->extents, builder->extent_capacity, tree->node_count + 1))
        return false;
    *child = (uint32_t)tree->node_count++;
    tree->nodes[*child] = (struct node){ .parent = parent, .function = function };

    struct extent extent = { 0 };
    if (*child != TREE_ROOT) {
        extent.depth = builder->extents[parent].depth + 1;
        extent.path_bytes = builder->extents[parent].path_bytes + builder->frame_bytes[function];
    }
    builder->extents[*child] = extent;
    return true;
}

static bool find_child(struct builder *builder, uint32_t parent, uint32_t function, uint32_t *child)
{
    const uint64_t key = hash_word(0, (uint64_t)parent << 32 | function);
    *child = map_get(&builder->children, key);
    return *child != TREE_NONE || (add_child(builder, parent, function, child) &&
                                   map_put(&builder->children, key, *child));
}

/* Below the exact depth, where several paths of the snapshot may become one. */
static bool merge_node(struct builder *builder, uint32_t index, uint64_t lightest)
{
    const struct node *node = &builder->snapshot->nodes[index];
    const struct branch *branch = &builder->branches[index];
    uint32_t *place = &builder->pruned_tree->places[index];
    uint32_t anchor = builder->anchors[node->parent];

    bool keeps_frame = branch->outermost && !builder->extents[anchor].gathers;
    if (keeps_frame && branch->first_child != TREE_NONE &&
        (builder->weights[index] < lightest ||
         builder->extents[anchor].depth + 2 >= PRUNED_TREE_DEEPEST)) {
        if (!find_child(builder, anchor, FUNCTION_OTHER_PATHS, &anchor))
            return false;
        builder->extents[anchor].gathers = true;
        keeps_frame = false;
    }
    *place = anchor;
    if (builder->pruned_tree->tree.nodes[anchor].function != node->function &&
        !find_child(builder, anchor, node->function, place))
        return false;
    builder->anchors[index] = keeps_frame ? *place : anchor;
    return true;
}

static bool copy_node(struct builder *builder, uint32_t index)
{
    const struct node *node = &builder->snapshot->nodes[index];
    if (!add_child(builder, builder->anchors[node->parent], node->function,
                   &builder->anchors[index]))
        return false;
    builder->pruned_tree->places[index] = builder->anchors[index];
    return true;
}

static void charge(struct builder *builder, uint32_t index)
{
    const enum pruned_tree_spelling spelling = builder->budget->spelling;
    if (spelling != PRUNED_TREE_ALL_STACKS &&
        !builder->snapshot->node_metrics[builder->weight->metric][index])
        return;
    const struct node *nodes = builder->pruned_tree->tree.nodes;
    uint32_t node = builder->pruned_tree->places[index];
    for (; node != TREE_ROOT && !builder->extents[node].is_charged; node = nodes[node].parent) {
        builder->extents[node].is_charged = true;
        if (spelling != PRUNED_TREE_WEIGHTY_FRAMES) {
            builder->bytes += builder->extents[node].path_bytes;
            return;
        }
        builder->bytes += builder->frame_bytes[nodes[node].function];
    }
}

/* Stops as soon as the pruned tree is over `most_bytes`. */
static bool attempt(struct builder *builder, const struct detail *detail, uint64_t most_bytes)
{
    const struct snapshot *snapshot = builder->snapshot;
    const uint64_t lightest =
        detail->finest_share ? builder->weights[TREE_ROOT] / detail->finest_share + 1 : 0;
    struct pruned_tree *pruned_tree = builder->pruned_tree;
    map_clear(&builder->children);
    pruned_tree->tree.node_count = 0;
    builder->bytes = 0;
    for (uint32_t i = 0; i < snapshot->node_count && builder->bytes <= most_bytes; i++) {
        if (builder->branches[i].depth <= detail->exact_depth ? !copy_node(builder, i)
                                                              : !merge_node(builder, i, lightest))
            return false;
        if (builder->budget)
            charge(builder, i);
    }
    return true;
}

static bool fit(struct builder *builder)
{
    const struct pruned_tree_budget *budget = builder->budget;
    for (size_t i = 0; budget && i < builder->snapshot->function_count; i++)
        builder->frame_bytes[i] = (uint32_t)budget->frame_bytes(&builder->snapshot->functions[i],
                                                                &builder->pruned_tree->labels[i]);
    for (size_t i = 0;; i++) {
        const bool is_last = !budget || i + 1 == ARRAY_LENGTH(details);
        const uint64_t most_bytes = is_last ? UINT64_MAX : budget->bytes;
        if (!attempt(builder, &details[i], most_bytes))
            return false;
        if (builder->bytes <= most_bytes)
            return true;
    }
}

static bool gather_figures(struct pruned_tree *pruned_tree, const struct snapshot *snapshot)
{
    struct snapshot *tree = &pruned_tree->tree;
    if (!snapshot_allocate_node_metrics(tree))
        return false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        for (size_t i = 0; tree->node_metrics[metric] && i < snapshot->node_count; i++)
            tree->node_metrics[metric][pruned_tree->places[i]] += snapshot->node_metrics[metric][i];
    return true;
}

/* The lines of (other paths) are of no one function, and are dropped. */
static void merge_lines(struct pruned_tree *pruned_tree, const struct snapshot *snapshot,
                        struct keyed *order)
{
    struct snapshot *tree = &pruned_tree->tree;
    size_t count = 0;
    for (uint32_t i = 0; i < snapshot->path_line_count; i++) {
        const struct path_line *line = &snapshot->path_lines[i];
        if (line->excl_ns &&
            snapshot->functions[snapshot->nodes[line->node].function].kind == FUNCTION_LUA)
            order[count++] =
                (struct keyed){ (uint64_t)pruned_tree->places[line->node] << 32 | line->line, i };
    }
    sort_keyed(order, count, order + count);
    for (size_t i = 0; i < count; i++) {
        const struct path_line *line = &snapshot->path_lines[order[i].index];
        if (i == 0 || order[i].key != order[i - 1].key) {
            const uint32_t place = pruned_tree->places[line->node];
            tree->path_lines[tree->path_line_count++] = (struct path_line){ place, line->line, 0 };
            pruned_tree->first_lines[place + 1]++;
        }
        tree->path_lines[tree->path_line_count - 1].excl_ns += line->excl_ns;
    }
    for (size_t i = 0; i < tree->node_count; i++)
        pruned_tree->first_lines[i + 1] += pruned_tree->first_lines[i];
}

static bool gather_lines(struct pruned_tree *pruned_tree, const struct snapshot *snapshot)
{
    struct snapshot *tree = &pruned_tree->tree;
    struct keyed *order = sort_allocate(snapshot->path_line_count);
    tree->path_lines = calloc(snapshot->path_line_count + 1, sizeof *tree->path_lines);
    pruned_tree->first_lines = calloc(tree->node_count + 1, sizeof *pruned_tree->first_lines);
    const bool allocated = order && tree->path_lines && pruned_tree->first_lines;
    if (allocated)
        merge_lines(pruned_tree, snapshot, order);
    free(order);
    return allocated;
}

static bool place_nodes(struct pruned_tree *pruned_tree, const struct snapshot *snapshot,
                        const struct column *weight, const struct pruned_tree_budget *budget)
{
    struct branch *branches = tree_build(snapshot);
    uint64_t *weights = tree_weigh(snapshot, weight->metric);
    struct builder builder = {
        .pruned_tree = pruned_tree,
        .snapshot = snapshot,
        .branches = branches,
        .weight = weight,
        .weights = weights,
        .budget = budget,
        .frame_bytes = calloc(snapshot->function_count, sizeof *builder.frame_bytes),
        .anchors = calloc(snapshot->node_count, sizeof *builder.anchors),
    };
    const bool placed = branches && weights && builder.frame_bytes && builder.anchors &&
                        map_init(&builder.children) && fit(&builder);
    free(branches);
    free(weights);
    free(builder.frame_bytes);
    free(builder.anchors);
    free(builder.extents);
    map_free(&builder.children);
    return placed;
}

bool pruned_tree_build(struct pruned_tree *pruned_tree, const struct snapshot *snapshot,
                       const struct column *weight, const struct pruned_tree_budget *budget)
{
    *pruned_tree = (struct pruned_tree){
        .tree = *snapshot,
        .labels = labels_build(snapshot),
        .places = calloc(snapshot->node_count, sizeof *pruned_tree->places),
    };
    struct snapshot *tree = &pruned_tree->tree;
    tree->nodes = NULL;
    memset(tree->node_metrics, 0, sizeof tree->node_metrics);
    tree->path_lines = NULL;
    tree->timeline = NULL;
    tree->path_line_count = tree->span_count = 0;

    if (pruned_tree->labels && pruned_tree->places &&
        place_nodes(pruned_tree, snapshot, weight, budget) &&
        gather_figures(pruned_tree, snapshot) && gather_lines(pruned_tree, snapshot))
        pruned_tree->branches = tree_build(tree);
    return pruned_tree->branches != NULL;
}

void pruned_tree_free(struct pruned_tree *pruned_tree)
{
    free(pruned_tree->tree.nodes);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        free(pruned_tree->tree.node_metrics[metric]);
    free(pruned_tree->tree.path_lines);
    free(pruned_tree->branches);
    labels_free(pruned_tree->labels);
    free(pruned_tree->places);
    free(pruned_tree->first_lines);
    *pruned_tree = (struct pruned_tree){ 0 };
}

/* As if the nodes lay end to end, function by function, and each counted the marks it covers. */
uint64_t *pruned_tree_microseconds(const struct pruned_tree *pruned_tree, enum metric metric)
{
    const struct snapshot *tree = &pruned_tree->tree;
    const uint64_t *own_ns = tree->node_metrics[metric];
    uint64_t *starts = calloc(tree->function_count + 1, sizeof *starts);
    uint64_t *microseconds = starts ? calloc(tree->node_count, sizeof *microseconds) : NULL;
    if (microseconds) {
        starts[0] = NS_PER_US / 2;
        for (size_t i = 0; i < tree->node_count; i++)
            starts[tree->nodes[i].function + 1] += own_ns[i];
        for (size_t i = 1; i < tree->function_count; i++)
            starts[i] += starts[i - 1];
        for (size_t i = 0; i < tree->node_count; i++) {
            uint64_t *start = &starts[tree->nodes[i].function];
            microseconds[i] = (*start + own_ns[i]) / NS_PER_US - *start / NS_PER_US;
            *start += own_ns[i];
        }
    }
    free(starts);
    return microseconds;
}
