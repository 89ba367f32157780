/* folded.c - one line per call path, as flamegraph.pl, inferno and speedscope read them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/pruned_tree.h"
#include "export/byte_buffer.h"
#include "export/writers.h"

static size_t frame_bytes(const struct function *function, const struct label *label)
{
    (void)function;
    return strlen(label->text) + 1;
}

static const struct outline_budget budget = { 64 << 20, frame_bytes, OUTLINE_WEIGHTY_STACKS };

static int compare_labels(const void *left, const void *right, void *context)
{
    const struct outline *outline = context;
    const struct node *a = &outline->tree.nodes[*(const uint32_t *)left];
    const struct node *b = &outline->tree.nodes[*(const uint32_t *)right];
    return strcmp(outline->labels[a->function].text, outline->labels[b->function].text);
}

/* The format has no way to quote a semicolon. */
static void add_frame(struct bytes *path, const char *label)
{
    if (path->length)
        bytes_add(path, ";", 1);
    for (const char *semicolon; (semicolon = strchr(label, ';')); label = semicolon + 1) {
        bytes_add(path, label, (size_t)(semicolon - label));
        bytes_add(path, "\\x3B", 4);
    }
    bytes_add(path, label, strlen(label));
}

static bool write_paths(FILE *out, const struct outline *outline, const uint64_t *weights)
{
    struct bytes path = { 0 };
    size_t lengths[OUTLINE_DEEPEST + 1] = { 0 }; /* of the path at each depth */
    for (uint32_t node = outline->branches[TREE_ROOT].first_child; node != TREE_NONE;
         node = tree_next(&outline->tree, outline->branches, node)) {
        const uint32_t depth = outline->branches[node].depth;
        path.length = lengths[depth - 1];
        add_frame(&path, outline->labels[outline->tree.nodes[node].function].text);
        if (path.failed)
            break;
        lengths[depth] = path.length;
        if (weights[node]) {
            fwrite(path.data, 1, path.length, out);
            fprintf(out, " %" PRIu64 "\n", weights[node]);
        }
    }
    const bool written = !path.failed;
    bytes_free(&path);
    return written;
}

/* Each node's own weight: time in microseconds, anything else as it is. */
static uint64_t *own_weights(const struct outline *outline, const struct column *weight)
{
    if (weight->unit == UNIT_TIME)
        return outline_microseconds(outline);
    uint64_t *weights = calloc(outline->tree.node_count, sizeof *weights);
    for (size_t i = 0; weights && i < outline->tree.node_count; i++)
        weights[i] = weight->of_node(&outline->tree, i);
    return weights;
}

bool folded_write(FILE *out, const struct report *report)
{
    const struct column *weight = column_weight(report->sort, report->snapshot->contents);
    struct outline outline;
    const bool sorted = outline_build(&outline, report->snapshot, weight, &budget) &&
                        tree_sort(&outline.tree, outline.branches, compare_labels, &outline);
    uint64_t *weights = sorted ? own_weights(&outline, weight) : NULL;
    if (weights && weights[TREE_ROOT])
        fprintf(out, "%s %" PRIu64 "\n", outline.labels[FUNCTION_ROOT].text, weights[TREE_ROOT]);
    const bool written = weights && write_paths(out, &outline, weights);
    free(weights);
    outline_free(&outline);
    return written;
}
