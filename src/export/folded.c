/* folded.c - one line per call path, as flamegraph.pl, inferno and speedscope read them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "export/byte_buffer.h"
#include "export/pruned_tree.h"
#include "export/writers.h"

static size_t frame_bytes(const struct function *function, const struct label *label)
{
    (void)function;
    return strlen(label->text) + 1;
}

static const struct pruned_tree_budget budget = { 64 << 20, frame_bytes,
                                                  PRUNED_TREE_COSTLY_STACKS };

static int compare_labels(const void *left, const void *right, void *context)
{
    const struct label *labels = context;
    return strcmp(labels[*(const uint32_t *)left].text, labels[*(const uint32_t *)right].text);
}

static bool sort_by_label(struct pruned_tree *tree)
{
    const size_t count = tree->snapshot->function_count;
    uint32_t *order = calloc(2 * count, sizeof *order);
    if (!order)
        return false;
    uint32_t *ranks = order + count;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_labels, tree->labels);
    for (uint32_t i = 0; i < count; i++)
        ranks[order[i]] = i;
    tree_link(tree->nodes, tree->count);
    const bool sorted = tree_sort(tree->nodes, tree->count, ranks);
    free(order);
    return sorted;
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

static bool write_paths(FILE *out, const struct pruned_tree *tree)
{
    const struct tree_node *nodes = tree->nodes;
    if (nodes[TREE_ROOT].own)
        fprintf(out, "%s %" PRIu64 "\n", tree->labels[FUNCTION_ROOT].text, nodes[TREE_ROOT].own);
    struct byte_buffer path = { 0 };
    size_t lengths[PRUNED_TREE_DEEPEST + 1] = { 0 }; /* of the path at each depth */
    for (uint32_t i = nodes[TREE_ROOT].first_child; i != TREE_NONE; i = tree_next(nodes, i, true)) {
        path.length = lengths[nodes[i].depth - 1];
        add_frame(&path, tree->labels[nodes[i].function].text);
        if (path.failed)
            break;
        lengths[nodes[i].depth] = path.length;
        if (nodes[i].own) {
            fwrite(path.data, 1, path.length, out);
            fprintf(out, " %" PRIu64 "\n", nodes[i].own);
        }
    }
    const bool written = !path.failed;
    byte_buffer_free(&path);
    return written;
}

bool folded_write(FILE *out, const struct report *report)
{
    const struct column *weight = column_weight(report->sort, report->snapshot->contents);
    struct pruned_tree tree;
    const bool written =
        pruned_tree_build(&tree, report->snapshot, weight->metric, &budget) &&
        (column_unit(weight) != UNIT_TIME || pruned_tree_round_to_microseconds(&tree)) &&
        sort_by_label(&tree) && write_paths(out, &tree);
    pruned_tree_free(&tree);
    return written;
}
