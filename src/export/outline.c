#include "export/outline.h"

#include <stdlib.h>

#include "ring/clock.h"
#include "util/array.h"
#include "util/map.h"

/* Tried in turn until the outline fits. */
static const struct detail {
    uint32_t exact_depth;
    uint32_t finest_share; /* paths under this fraction of the total are gathered; 0 for none */
} details[] = {
    { OUTLINE_EXACT_DEPTH, 0 },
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
    bool gathers; /* an (other paths) node of the outline's own making */
};

struct builder {
    struct outline *outline;
    const struct snapshot *snapshot;
    const struct branch *branches; /* the snapshot's */
    const struct outline_budget *budget;
    uint32_t *frame_bytes; /* per function */
    uint32_t *anchors; /* for each node of the snapshot, the node here that its callees go under */

    struct map children; /* the merged nodes, by their parent and function */
    struct extent *extents;
    size_t node_capacity, extent_capacity;
    uint64_t bytes;
};

static bool add_child(struct builder *builder, uint32_t parent, uint32_t function, uint32_t *child)
{
    struct snapshot *tree = &builder->outline->tree;
    if (!array_reserve(tree->nodes, builder->node_capacity, tree->node_count + 1) ||
        !array_reserve(builder->extents, builder->extent_capacity, tree->node_count + 1))
        return false;
    *child = (uint32_t)tree->node_count++;
    tree->nodes[*child] = (struct node){ .parent = parent, .function = function };

    struct extent extent = { 0 };
    if (*child != TREE_ROOT) {
        extent.depth = builder->extents[parent].depth + 1;
        extent.path_bytes = builder->extents[parent].path_bytes + builder->frame_bytes[function];
        const bool repeats = builder->budget && builder->budget->repeats_callers;
        builder->bytes += repeats ? extent.path_bytes : builder->frame_bytes[function];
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

static void absorb(struct node *into, const struct node *node)
{
    into->calls += node->calls;
    into->excl_ns += node->excl_ns;
}

/* Below the exact depth, where several paths of the snapshot may become one. */
static bool merge_node(struct builder *builder, uint32_t index, uint64_t cheapest_ns)
{
    const struct node *node = &builder->snapshot->nodes[index];
    const struct branch *branch = &builder->branches[index];
    uint32_t *place = &builder->outline->places[index];
    uint32_t anchor = builder->anchors[node->parent];

    bool keeps_frame = branch->outermost && !builder->extents[anchor].gathers;
    if (keeps_frame && branch->first_child != TREE_NONE &&
        (branch->incl_ns < cheapest_ns || builder->extents[anchor].depth + 2 >= OUTLINE_DEEPEST)) {
        if (!find_child(builder, anchor, FUNCTION_OTHER_PATHS, &anchor))
            return false;
        builder->extents[anchor].gathers = true;
        keeps_frame = false;
    }
    *place = anchor;
    if (builder->outline->tree.nodes[anchor].function != node->function &&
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
    builder->outline->places[index] = builder->anchors[index];
    return true;
}

/* Stops as soon as the outline is over `most_bytes`. */
static bool attempt(struct builder *builder, const struct detail *detail, uint64_t most_bytes)
{
    const struct snapshot *snapshot = builder->snapshot;
    const uint64_t cheapest_ns =
        detail->finest_share ? snapshot->total_ns / detail->finest_share + 1 : 0;
    struct outline *outline = builder->outline;
    map_clear(&builder->children);
    outline->tree.node_count = 0;
    builder->bytes = 0;
    for (uint32_t i = 0; i < snapshot->node_count && builder->bytes <= most_bytes; i++) {
        if (builder->branches[i].depth <= detail->exact_depth
                ? !copy_node(builder, i)
                : !merge_node(builder, i, cheapest_ns))
            return false;
        absorb(&outline->tree.nodes[outline->places[i]], &snapshot->nodes[i]);
    }
    return true;
}

static bool fit(struct builder *builder)
{
    const struct outline_budget *budget = builder->budget;
    for (size_t i = 0; budget && i < builder->snapshot->function_count; i++)
        builder->frame_bytes[i] = (uint32_t)budget->frame_bytes(&builder->snapshot->functions[i],
                                                                &builder->outline->labels[i]);
    for (size_t i = 0;; i++) {
        const bool is_last = !budget || i + 1 == ARRAY_LENGTH(details);
        const uint64_t most_bytes = is_last ? UINT64_MAX : budget->bytes;
        if (!attempt(builder, &details[i], most_bytes))
            return false;
        if (builder->bytes <= most_bytes)
            return true;
    }
}

bool outline_build(struct outline *outline, const struct snapshot *snapshot,
                   const struct outline_budget *budget)
{
    *outline = (struct outline){
        .tree = *snapshot,
        .labels = labels_build(snapshot),
        .places = calloc(snapshot->node_count, sizeof *outline->places),
    };
    outline->tree.nodes = NULL;
    outline->tree.timeline = NULL;
    outline->tree.span_count = 0;

    struct branch *branches = tree_build(snapshot);
    struct builder builder = {
        .outline = outline,
        .snapshot = snapshot,
        .branches = branches,
        .budget = budget,
        .frame_bytes = calloc(snapshot->function_count, sizeof *builder.frame_bytes),
        .anchors = calloc(snapshot->node_count, sizeof *builder.anchors),
    };
    const bool built = outline->labels && outline->places && branches && builder.frame_bytes &&
                       builder.anchors && map_init(&builder.children) && fit(&builder);
    free(branches);
    free(builder.frame_bytes);
    free(builder.anchors);
    free(builder.extents);
    map_free(&builder.children);

    outline->branches = built ? tree_build(&outline->tree) : NULL;
    return outline->branches != NULL;
}

void outline_free(struct outline *outline)
{
    free(outline->tree.nodes);
    free(outline->branches);
    labels_free(outline->labels);
    free(outline->places);
    *outline = (struct outline){ 0 };
}

/* As if the nodes were laid end to end, function by function, and each counted the marks it covers.
 */
uint64_t *outline_microseconds(const struct outline *outline)
{
    const struct snapshot *tree = &outline->tree;
    uint64_t *starts = calloc(tree->function_count + 1, sizeof *starts);
    uint64_t *microseconds = starts ? calloc(tree->node_count, sizeof *microseconds) : NULL;
    if (microseconds) {
        starts[0] = NS_PER_US / 2;
        for (size_t i = 0; i < tree->node_count; i++)
            starts[tree->nodes[i].function + 1] += tree->nodes[i].excl_ns;
        for (size_t i = 1; i < tree->function_count; i++)
            starts[i] += starts[i - 1];
        for (size_t i = 0; i < tree->node_count; i++) {
            uint64_t *start = &starts[tree->nodes[i].function];
            microseconds[i] = (*start + tree->nodes[i].excl_ns) / NS_PER_US - *start / NS_PER_US;
            *start += tree->nodes[i].excl_ns;
        }
    }
    free(starts);
    return microseconds;
}
