/* folded.c - one line per call path, as flamegraph.pl, inferno and speedscope read them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/pruned_tree.h"
#include "base/array.h"
#include "export/byte_buffer.h"
#include "export/writers.h"

static size_t frame_bytes(const struct function *function, const struct label *label)
{
    (void)function;
    return strlen(label->text) + 1;
}

static const struct pruned_tree_budget budget = { 64 << 20, frame_bytes,
                                                  PRUNED_TREE_WEIGHTY_STACKS };

static int compare_labels(const void *left, const void *right, void *context)
{
    const struct pruned_tree *pruned_tree = context;
    const struct node *a = &pruned_tree->tree.nodes[*(const uint32_t *)left];
    const struct node *b = &pruned_tree->tree.nodes[*(const uint32_t *)right];
    return strcmp(pruned_tree->labels[a->function].text, pruned_tree->labels[b->function].text);
}

/* The format has no way to quote a semicolon. */
static void add_frame(struct byte_buffer *path, const char *label)
{
    if (path->length)
        byte_buffer_add(path, ";", 1);
    for (const char *semicolon; (semicolon = strchr(label, ';')); label = semicolon + 1) {
        byte_buffer_add(path, label, (size_t)(semicolon - label));
        byte_buffer_add(path, "\\x3B", 4);
    }
    byte_buffer_add(path, label, strlen(label));
}

static bool write_paths(FILE *out, const struct pruned_tree *pruned_tree, const uint64_t *weights)
{
    struct byte_buffer path = { 0 };
    size_t lengths[PRUNED_TREE_DEEPEST + 1] = { 0 }; /* of the path at each depth */
    for (uint32_t node = pruned_tree->branches[TREE_ROOT].first_child; node != TREE_NONE;
         node = tree_next(&pruned_tree->tree, pruned_tree->branches, node)) {
        const uint32_t depth = pruned_tree->branches[node].depth;
        path.length = lengths[depth - 1];
        add_frame(&path, pruned_tree->labels[pruned_tree->tree.nodes[node].function].text);
        if (path.failed)
            break;
        lengths[depth] = path.length;
        if (weights[node]) {
            fwrite(path.data, 1, path.length, out);
            fprintf(out, " %" PRIu64 "\n", weights[node]);
        }
    }
    const bool written = !path.failed;
    byte_buffer_free(&path);
    return written;
}

/* Each node's own weight: time in microseconds, anything else as it is. */
static uint64_t *own_weights(const struct pruned_tree *pruned_tree, const struct column *weight)
{
    if (column_unit(weight) == UNIT_TIME)
        return pruned_tree_microseconds(pruned_tree, weight->metric);
    const struct snapshot *tree = &pruned_tree->tree;
    return array_copy(tree->node_metrics[weight->metric], tree->node_count, sizeof(uint64_t));
}

bool folded_write(FILE *out, const struct report *report)
{
    const struct column *weight = column_weight(report->sort, report->snapshot->contents);
    struct pruned_tree pruned_tree;
    const bool sorted =
        pruned_tree_build(&pruned_tree, report->snapshot, weight, &budget) &&
        tree_sort(&pruned_tree.tree, pruned_tree.branches, compare_labels, &pruned_tree);
    uint64_t *weights = sorted ? own_weights(&pruned_tree, weight) : NULL;
    if (weights && weights[TREE_ROOT])
        fprintf(out, "%s %" PRIu64 "\n", pruned_tree.labels[FUNCTION_ROOT].text,
                weights[TREE_ROOT]);
    const bool written = weights && write_paths(out, &pruned_tree, weights);
    free(weights);
    pruned_tree_free(&pruned_tree);
    return written;
}
