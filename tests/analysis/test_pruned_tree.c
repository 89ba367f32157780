/* The call tree: what follows from it, and how it is cut down for files. */
#include <stdlib.h>
#include <string.h>

#include "analysis/pruned_tree.h"
#include "base/array.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

static const struct sketch_shape shapes[] = {
    { 5, 2000, 2000 }, { 40, 3000, 200 }, { 8, 3000, 3 }, { 3000, 3000, 2 }, { 1, 600, 1 },
};

START_TEST(branches_match_a_walk_to_the_root)
{
    const struct snapshot *sketch = sketch_random(shapes[_i], (unsigned)_i);
    struct branch *branches = tree_build(sketch);
    uint64_t *incl_ns = calloc(sketch->node_count, sizeof *incl_ns);
    for (uint32_t node = 1; node < sketch->node_count; node++) {
        bool outermost = true;
        uint32_t depth = 0;
        for (uint32_t above = node; above != TREE_ROOT; above = sketch->nodes[above].parent) {
            outermost &=
                above == node || sketch->nodes[above].function != sketch->nodes[node].function;
            incl_ns[above] += sketch->node_metrics[METRIC_EXCL][node];
            depth++;
        }
        ck_assert_int_eq(branches[node].outermost, outermost);
        ck_assert_uint_eq(branches[node].depth, depth);
    }
    size_t visited = 0;
    for (uint32_t node = tree_next(sketch, branches, TREE_ROOT); node != TREE_NONE;
         node = tree_next(sketch, branches, node), visited++)
        ck_assert_uint_eq(branches[node].incl_ns, incl_ns[node]);
    ck_assert_uint_eq(visited, sketch->node_count - 1);
    free(incl_ns);
    free(branches);
}
END_TEST

static size_t one_byte(const struct function *function, const struct label *label)
{
    (void)function, (void)label;
    return 1;
}

/* Returns whether any path was gathered. */
static bool assert_keeps_totals(const struct pruned_tree *pruned_tree,
                                const struct snapshot *sketch)
{
    struct function *sums = calloc(sketch->function_count, sizeof *sums);
    uint64_t *microseconds = pruned_tree_microseconds(pruned_tree, METRIC_EXCL), total_us = 0;
    bool gathered = false;
    for (size_t i = 1; i < pruned_tree->tree.node_count; i++) {
        const struct node *node = &pruned_tree->tree.nodes[i];
        ck_assert_uint_lt(node->parent, i);
        ck_assert_uint_le(pruned_tree->branches[i].depth, PRUNED_TREE_DEEPEST);
        sums[node->function].metrics[METRIC_CALLS] +=
            pruned_tree->tree.node_metrics[METRIC_CALLS][i];
        sums[node->function].metrics[METRIC_EXCL] += pruned_tree->tree.node_metrics[METRIC_EXCL][i];
        sums[node->function].metrics[METRIC_INCL] +=
            pruned_tree->branches[i].outermost ? pruned_tree->branches[i].incl_ns : 0;
        total_us += microseconds[i];
        gathered |= node->function == FUNCTION_OTHER_PATHS;
    }
    ck_assert_uint_eq(total_us, (sketch->total_ns + 500) / 1000);
    for (size_t i = FUNCTION_FIRST_REAL; i < sketch->function_count; i++) {
        const struct function *function = &sketch->functions[i];
        ck_assert_uint_eq(sums[i].metrics[METRIC_CALLS], function->metrics[METRIC_CALLS]);
        ck_assert_uint_eq(sums[i].metrics[METRIC_EXCL], function->metrics[METRIC_EXCL]);
        ck_assert_uint_le(sums[i].metrics[METRIC_INCL], function->metrics[METRIC_INCL]);
        ck_assert(gathered || sums[i].metrics[METRIC_INCL] == function->metrics[METRIC_INCL]);
    }
    for (size_t i = 0; i < sketch->node_count; i++)
        ck_assert_uint_eq(pruned_tree->tree.nodes[pruned_tree->places[i]].function,
                          sketch->nodes[i].function);
    free(microseconds);
    free(sums);
    return gathered;
}

START_TEST(any_budget_keeps_the_totals)
{
    const struct snapshot *sketch = sketch_random(shapes[_i], (unsigned)_i);
    const uint64_t least = 2 * sketch->function_count;
    for (uint64_t bytes = 1; bytes < 1 << 21; bytes *= 4) {
        struct pruned_tree pruned_tree;
        ck_assert(pruned_tree_build(
            &pruned_tree, sketch, &columns[COLUMN_EXCL],
            &(struct pruned_tree_budget){ bytes, one_byte, PRUNED_TREE_WEIGHTY_STACKS }));
        assert_keeps_totals(&pruned_tree, sketch);
        uint64_t frames = 0;
        for (size_t i = 0; i < pruned_tree.tree.node_count; i++)
            frames +=
                pruned_tree.tree.node_metrics[METRIC_EXCL][i] ? pruned_tree.branches[i].depth : 0;
        ck_assert_uint_le(frames, bytes > least ? bytes : least);
        pruned_tree_free(&pruned_tree);
    }
}
END_TEST

START_TEST(ordinary_tree_is_unchanged)
{
    const struct snapshot *sketch = specimen_made_up(SPECIMEN_TANGLED);
    struct pruned_tree pruned_tree;
    ck_assert(pruned_tree_build(&pruned_tree, sketch, &columns[COLUMN_EXCL], NULL));
    ck_assert_uint_eq(pruned_tree.tree.node_count, sketch->node_count);
    ck_assert_mem_eq(pruned_tree.tree.nodes, sketch->nodes,
                     sketch->node_count * sizeof(struct node));
    for (enum metric metric = METRIC_CALLS; metric <= METRIC_EXCL; metric++)
        ck_assert_mem_eq(pruned_tree.tree.node_metrics[metric], sketch->node_metrics[metric],
                         sketch->node_count * sizeof(uint64_t));
    pruned_tree_free(&pruned_tree);
}
END_TEST

START_TEST(paths_without_time_take_none_of_the_budget)
{
    struct snapshot *sketch = sketch_random(shapes[1], 1);
    for (size_t i = 1; i < sketch->node_count - 1; i++)
        sketch->node_metrics[METRIC_EXCL][i] = 0;
    for (int spelling = PRUNED_TREE_ALL_STACKS; spelling <= PRUNED_TREE_WEIGHTY_FRAMES;
         spelling++) {
        struct pruned_tree pruned_tree;
        const struct pruned_tree_budget budget = { PRUNED_TREE_EXACT_DEPTH, one_byte, spelling };
        ck_assert(pruned_tree_build(&pruned_tree, sketch, &columns[COLUMN_EXCL], &budget));
        ck_assert_int_eq(pruned_tree.tree.node_count == sketch->node_count,
                         spelling != PRUNED_TREE_ALL_STACKS);
        pruned_tree_free(&pruned_tree);
    }
}
END_TEST

START_TEST(deep_recursion_is_folded_with_no_loss)
{
    const struct snapshot *sketch = sketch_random((struct sketch_shape){ 30, 200000, 1 }, 7);
    struct pruned_tree pruned_tree;
    ck_assert(pruned_tree_build(&pruned_tree, sketch, &columns[COLUMN_EXCL], NULL));
    ck_assert(!assert_keeps_totals(&pruned_tree, sketch));
    ck_assert_uint_lt(pruned_tree.tree.node_count, PRUNED_TREE_EXACT_DEPTH + 30 * 30);
    pruned_tree_free(&pruned_tree);
}
END_TEST

START_TEST(labels_tell_namesakes_apart)
{
    static const char *const expected[] = { "f (a.lua:1)", "f (a.lua:1 #2)", "f (a.lua:2)", "f [C]",
                                            "f [C #2]" };
    struct snapshot *sketch = sketch_new();
    sketch_function(sketch, "f", sketch_source("a.lua", NULL), 1);
    sketch_function(sketch, "f", sketch_source("a.lua", NULL), 1);
    sketch_function(sketch, "f", sketch_source("a.lua", NULL), 2);
    sketch_function(sketch, "f", NULL, 0);
    sketch_function(sketch, "f", NULL, 0);
    struct label *labels = labels_build(sketch);
    ck_assert_str_eq(labels[FUNCTION_OTHER_PATHS].text, "(other paths)");
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        ck_assert_str_eq(labels[FUNCTION_FIRST_REAL + i].text, expected[i]);
    labels_free(labels);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, branches_match_a_walk_to_the_root, 0, ARRAY_LENGTH(shapes));
    tcase_add_loop_test(tests, any_budget_keeps_the_totals, 0, ARRAY_LENGTH(shapes));
    tcase_add_test(tests, ordinary_tree_is_unchanged);
    tcase_add_test(tests, paths_without_time_take_none_of_the_budget);
    tcase_add_test(tests, deep_recursion_is_folded_with_no_loss);
    tcase_add_test(tests, labels_tell_namesakes_apart);
}
