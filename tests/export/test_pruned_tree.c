/* The call tree: what follows from it, and how it is cut down for files. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "export/pruned_tree.h"
#include "profile/inclusive.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

static const struct sketch_shape shapes[] = {
    { 5, 2000, 2000 }, { 40, 3000, 200 }, { 8, 3000, 3 }, { 3000, 3000, 2 }, { 1, 600, 1 },
};

START_TEST(inclusive_costs_match_a_walk_to_the_root)
{
    const struct snapshot *sketch = sketch_random(shapes[_i], (unsigned)_i);
    struct inclusive times;
    ck_assert(inclusive_build(&times, sketch, METRIC_EXCL));
    uint64_t *incl_ns = calloc(sketch->node_count, sizeof *incl_ns);
    for (uint32_t node = 1; node < sketch->node_count; node++) {
        bool outermost = true;
        for (uint32_t above = node; above != TREE_ROOT; above = sketch->nodes[above].parent) {
            outermost &=
                above == node || sketch->nodes[above].function != sketch->nodes[node].function;
            incl_ns[above] += sketch->node_metrics[METRIC_EXCL][node];
        }
        ck_assert_int_eq(times.outermost[node], outermost);
    }
    for (uint32_t node = 1; node < sketch->node_count; node++)
        ck_assert_uint_eq(times.totals[node], incl_ns[node]);
    free(incl_ns);
    inclusive_free(&times);
}
END_TEST

static size_t one_byte(const struct function *function, const struct label *label)
{
    (void)function, (void)label;
    return 1;
}

/* Returns whether any path was gathered. */
static bool assert_keeps_totals(struct pruned_tree *tree, const struct snapshot *sketch)
{
    struct function *sums = calloc(sketch->function_count, sizeof *sums);
    const struct tree_node *nodes = tree->nodes;
    tree_link(tree->nodes, tree->count);
    bool gathered = false;
    size_t visited = 1;
    for (uint32_t i = nodes->first_child; i != TREE_NONE;
         i = tree_next(nodes, i, true), visited++) {
        const struct tree_node *node = &nodes[i];
        ck_assert_uint_lt(node->parent, i);
        ck_assert_uint_eq(node->depth, nodes[node->parent].depth + 1);
        ck_assert_uint_le(node->depth, PRUNED_TREE_DEEPEST);
        uint32_t above = node->parent;
        while (above != TREE_ROOT && nodes[above].function != node->function)
            above = nodes[above].parent;
        sums[node->function].metrics[METRIC_CALLS] += tree->metrics[METRIC_CALLS][i];
        sums[node->function].metrics[METRIC_EXCL] += tree->metrics[METRIC_EXCL][i];
        sums[node->function].metrics[METRIC_INCL] += above == TREE_ROOT ? node->total : 0;
        gathered |= node->function == FUNCTION_OTHER_PATHS;
    }
    ck_assert_uint_eq(visited, tree->count);
    ck_assert(pruned_tree_round_to_microseconds(tree));
    uint64_t total_us = 0;
    for (size_t i = 0; i < tree->count; i++)
        total_us += nodes[i].own;
    ck_assert_uint_eq(total_us, (sketch->total_ns + 500) / 1000);
    for (size_t i = FUNCTION_FIRST_REAL; i < sketch->function_count; i++) {
        const struct function *function = &sketch->functions[i];
        ck_assert_uint_eq(sums[i].metrics[METRIC_CALLS], function->metrics[METRIC_CALLS]);
        ck_assert_uint_eq(sums[i].metrics[METRIC_EXCL], function->metrics[METRIC_EXCL]);
        ck_assert_uint_le(sums[i].metrics[METRIC_INCL], function->metrics[METRIC_INCL]);
        ck_assert(gathered || sums[i].metrics[METRIC_INCL] == function->metrics[METRIC_INCL]);
    }
    for (size_t i = 0; i < sketch->node_count; i++)
        ck_assert_uint_eq(tree->nodes[tree->places[i]].function, sketch->nodes[i].function);
    free(sums);
    return gathered;
}

START_TEST(any_budget_keeps_the_totals)
{
    const struct snapshot *sketch = sketch_random(shapes[_i], (unsigned)_i);
    const uint64_t least = 2 * sketch->function_count;
    for (uint64_t bytes = 1; bytes < 1 << 21; bytes *= 4) {
        struct pruned_tree tree;
        ck_assert(pruned_tree_build(
            &tree, sketch, METRIC_EXCL,
            &(struct pruned_tree_budget){ bytes, one_byte, PRUNED_TREE_COSTLY_STACKS }));
        assert_keeps_totals(&tree, sketch);
        uint64_t frames = 0;
        for (size_t i = 0; i < tree.count; i++)
            frames += tree.metrics[METRIC_EXCL][i] ? tree.nodes[i].depth : 0;
        ck_assert_uint_le(frames, bytes > least ? bytes : least);
        pruned_tree_free(&tree);
    }
}
END_TEST

START_TEST(ordinary_tree_is_unchanged)
{
    const struct snapshot *sketch = specimen_made_up(SPECIMEN_TANGLED);
    struct pruned_tree tree;
    ck_assert(pruned_tree_build(&tree, sketch, METRIC_EXCL, NULL));
    ck_assert_uint_eq(tree.count, sketch->node_count);
    for (size_t i = 0; i < tree.count; i++)
        ck_assert(tree.nodes[i].parent == sketch->nodes[i].parent &&
                  tree.nodes[i].function == sketch->nodes[i].function);
    for (enum metric metric = METRIC_CALLS; metric <= METRIC_EXCL; metric++)
        ck_assert_mem_eq(tree.metrics[metric], sketch->node_metrics[metric],
                         sketch->node_count * sizeof(uint64_t));
    pruned_tree_free(&tree);
}
END_TEST

START_TEST(paths_without_time_take_none_of_the_budget)
{
    struct snapshot *sketch = sketch_random(shapes[1], 1);
    for (size_t i = 1; i < sketch->node_count - 1; i++)
        sketch->node_metrics[METRIC_EXCL][i] = 0;
    for (int output = PRUNED_TREE_ALL_STACKS; output <= PRUNED_TREE_COSTLY_FRAMES; output++) {
        struct pruned_tree tree;
        const struct pruned_tree_budget budget = { PRUNED_TREE_EXACT_DEPTH, one_byte, output };
        ck_assert(pruned_tree_build(&tree, sketch, METRIC_EXCL, &budget));
        ck_assert_int_eq(tree.count == sketch->node_count, output != PRUNED_TREE_ALL_STACKS);
        pruned_tree_free(&tree);
    }
}
END_TEST

START_TEST(deep_recursion_is_folded_with_no_loss)
{
    const struct snapshot *sketch = sketch_random((struct sketch_shape){ 30, 200000, 1 }, 7);
    struct pruned_tree tree;
    ck_assert(pruned_tree_build(&tree, sketch, METRIC_EXCL, NULL));
    ck_assert(!assert_keeps_totals(&tree, sketch));
    ck_assert_uint_lt(tree.count, PRUNED_TREE_EXACT_DEPTH + 30 * 30);
    pruned_tree_free(&tree);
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
    tcase_add_loop_test(tests, inclusive_costs_match_a_walk_to_the_root, 0, ARRAY_LENGTH(shapes));
    tcase_add_loop_test(tests, any_budget_keeps_the_totals, 0, ARRAY_LENGTH(shapes));
    tcase_add_test(tests, ordinary_tree_is_unchanged);
    tcase_add_test(tests, paths_without_time_take_none_of_the_budget);
    tcase_add_test(tests, deep_recursion_is_folded_with_no_loss);
    tcase_add_test(tests, labels_tell_namesakes_apart);
}
