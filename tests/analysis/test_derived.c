/* What the views work out from snapshots, against slower and plainer ways to the same answers. */
#include <stdlib.h>
#include <string.h>

#include "analysis/callers.h"
#include "analysis/history.h"
#include "analysis/table.h"
#include "analysis/tree.h"
#include "export/call_graph.h"
#include "profile/difference.h"
#include "profile/verify.h"
#include "support/sketch.h"
#include "support/suite.h"

static const uint64_t second = 1000000000;

static int plain_order(const struct column *column, const struct function *a,
                       const struct function *b, int direction)
{
    const int by_name = strcmp(a->name, b->name);
    if (column == &columns[COLUMN_NAME])
        return direction * by_name;
    if (column == &columns[COLUMN_POSITION]) {
        const int by_file = strcmp(a->source->file, b->source->file);
        return direction * (by_file ? by_file : (int)a->line - (int)b->line);
    }
    const uint64_t first = column_value(column, a), next = column_value(column, b);
    const int rising = (first > next) - (first < next);
    return first == COLUMN_ABSENT || next == COLUMN_ABSENT ? rising : -direction * rising;
}

START_TEST(table_is_in_order_and_stable)
{
    static const char *const names[] = { "", "a", "12345678", "123456789", "é", "12345678a" };
    const struct column *column = &columns[_i / 2];
    struct snapshot *profile = sketch_random((struct sketch_shape){ 3000, 4000, 100 }, 1);
    for (size_t i = FUNCTION_FIRST_REAL; i < profile->function_count; i += 3) {
        profile->functions[i].name = names[i % 7 % 6];
        profile->functions[i].metrics[METRIC_CALLS] = i % 2;
    }
    struct table table;
    ck_assert(table_build(&table, profile, column, _i % 2));
    ck_assert_uint_eq(table.count, snapshot_row_count(profile));
    for (const uint32_t *row = table.rows + 1; row < table.rows + table.count; row++) {
        const int order = plain_order(column, &profile->functions[row[-1]],
                                      &profile->functions[row[0]], _i % 2 ? -1 : 1);
        ck_assert(order < 0 || (order == 0 && row[-1] < row[0]));
    }
    table_free(&table);
}
END_TEST

START_TEST(displayed_tree_keeps_every_cost_and_repeats_no_function)
{
    const struct snapshot *profile =
        sketch_random((struct sketch_shape){ 4, 600, 40 }, (unsigned)_i);
    struct tree_node *tree = tree_for_display(profile, METRIC_EXCL);
    ck_assert_ptr_nonnull(tree);
    ck_assert_uint_eq(tree[TREE_ROOT].total, profile->total_ns);

    struct function sums[FUNCTION_FIRST_REAL + 4] = { 0 };
    for (uint32_t node = tree->first_child; node; node = tree_next(tree, node, true)) {
        const uint32_t function = profile->nodes[node].function;
        sums[function].metrics[METRIC_CALLS] += tree[node].calls;
        sums[function].metrics[METRIC_EXCL] += tree[node].own;
        unsigned seen = 1U << function;
        uint64_t total = tree[node].own, previous = UINT64_MAX;
        for (uint32_t child = tree[node].first_child; child; child = tree[child].next_sibling) {
            ck_assert(!(seen & 1U << profile->nodes[child].function));
            seen |= 1U << profile->nodes[child].function;
            ck_assert_uint_le(tree[child].total, previous);
            previous = tree[child].total;
            total += previous;
        }
        ck_assert_uint_eq(total, tree[node].total);
    }
    for (size_t i = 0; i < profile->function_count; i++) {
        ck_assert_uint_eq(sums[i].metrics[METRIC_CALLS],
                          profile->functions[i].metrics[METRIC_CALLS]);
        ck_assert_uint_eq(sums[i].metrics[METRIC_EXCL], profile->functions[i].metrics[METRIC_EXCL]);
    }
    free(tree);
}
END_TEST

START_TEST(callers_and_callees_are_the_edges_that_files_get)
{
    const struct snapshot *profile =
        sketch_random((struct sketch_shape){ 12, 300, 20 }, (unsigned)_i);
    struct inclusive times;
    struct call_graph graph;
    ck_assert(inclusive_build(&times, profile, METRIC_EXCL) && call_graph_build(&graph, profile));
    ck_assert_uint_gt(graph.edge_count, 12);
    for (size_t index = 0, count; index < graph.edge_count; index++) {
        const struct edge *edge = &graph.edges[index];
        const uint32_t ends[] = { edge->caller, edge->callee };
        for (int side = 0; side < SIDE_COUNT && edge->caller != FUNCTION_ROOT; side++) {
            struct call_edge *found = callers_find(profile, &times, ends[!side], side, &count);
            size_t i = 0;
            for (; i + 1 < count && found[i].function != ends[side]; i++)
                ck_assert_uint_ge(found[i].inclusive, found[i + 1].inclusive);
            ck_assert(found[i].function == ends[side] && found[i].calls == edge->calls &&
                      found[i].inclusive == graph.edge_costs[index * graph.event_count]);
            free(found);
        }
    }
    call_graph_free(&graph);
    inclusive_free(&times);
}
END_TEST

/* The same seed gives the same first paths, so the smaller sketch is the larger one's past. */
START_TEST(a_difference_is_a_sound_snapshot)
{
    const struct snapshot *earlier =
        sketch_random((struct sketch_shape){ 9, 100, 20 }, (unsigned)_i);
    const struct snapshot *later = sketch_random((struct sketch_shape){ 9, 300, 20 }, (unsigned)_i);
    struct snapshot *difference = snapshot_copy(later);
    ck_assert(snapshot_subtract(difference, earlier));
    const char *fault;
    ck_assert(snapshot_verify(difference, &fault));
    ck_assert_pstr_eq(fault, NULL);
    ck_assert_uint_eq(difference->total_ns, later->total_ns - earlier->total_ns);
    ck_assert_uint_eq(difference->span_count, 200);
    ck_assert_uint_eq(difference->timeline[199].end_ns, difference->total_ns);
    snapshot_free(difference);
}
END_TEST

static void add_lines(struct snapshot *profile, struct line *line, struct path_line *path_line,
                      uint64_t parts)
{
    const uint32_t function = profile->nodes[1].function;
    *line = (struct line){ function, 1,
                           parts,    profile->functions[function].metrics[METRIC_EXCL] / parts,
                           0,        .c_calls = 0 };
    *path_line = (struct path_line){ 1, 1, profile->node_metrics[METRIC_EXCL][1] / parts };
    profile->contents = CONTENT_LINES;
    profile->lines = line;
    profile->path_lines = path_line;
    profile->line_count = profile->path_line_count = 1;
}

/* Here the past is not quite the present's: some of its costs were higher, and its lines' lower. */
START_TEST(a_difference_is_sound_when_costs_shrank)
{
    struct snapshot *earlier = sketch_random((struct sketch_shape){ 9, 100, 20 }, (unsigned)_i);
    struct snapshot *later = sketch_random((struct sketch_shape){ 9, 110, 20 }, (unsigned)_i);
    for (size_t i = 2; i < earlier->node_count; i += 7) {
        earlier->node_metrics[METRIC_EXCL][i] += 50;
        earlier->functions[earlier->nodes[i].function].metrics[METRIC_EXCL] += 50;
    }
    struct line lines[2];
    struct path_line path_lines[2];
    add_lines(earlier, &lines[0], &path_lines[0], 2);
    add_lines(later, &lines[1], &path_lines[1], 1);
    later->notices = _i % 2 ? NOTICE_TREE_FULL : 0;

    struct snapshot *difference = snapshot_copy(later);
    const char *fault = NULL;
    ck_assert(snapshot_subtract(difference, earlier) && snapshot_verify(difference, &fault));
    ck_assert_pstr_eq(fault, NULL);
    ck_assert_uint_le(later->total_ns - earlier->total_ns - difference->total_ns,
                      earlier->node_count * 50 / 7);
    snapshot_free(difference);
}
END_TEST

START_TEST(a_slow_call_is_recent_for_four_to_six_seconds)
{
    const uint64_t step = second / 20 << _i, slow_at = 10 * second;
    struct snapshot *profile = sketch_random((struct sketch_shape){ 1, 1, 1 }, 0);
    struct history history = { 0 };
    for (uint64_t now = step; now < 20 * second; now += step) {
        profile->elapsed_ns = now;
        profile->functions[FUNCTION_FIRST_REAL].metrics[METRIC_LAP_MAX] = now == slow_at ? 99 : 1;
        ck_assert(history_add(&history, snapshot_copy(profile)));
        struct snapshot *recent = history_recent(&history);
        if (now >= slow_at) {
            ck_assert(recent->elapsed_ns >= 4 * second && recent->elapsed_ns <= 6 * second);
            ck_assert_uint_eq(recent->functions[FUNCTION_FIRST_REAL].metrics[METRIC_MAX],
                              now - recent->elapsed_ns < slow_at ? 99 : 1);
        }
        snapshot_free(recent);
    }
    profile->resets++;
    profile->elapsed_ns = 1;
    ck_assert(history_add(&history, snapshot_copy(profile)));
    ck_assert_uint_eq(history.mark_count, 0);
    history_free(&history);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, table_is_in_order_and_stable, 0, 2 * COLUMN_COUNT);
    tcase_add_loop_test(tests, displayed_tree_keeps_every_cost_and_repeats_no_function, 0, 8);
    tcase_add_loop_test(tests, callers_and_callees_are_the_edges_that_files_get, 0, 4);
    tcase_add_loop_test(tests, a_difference_is_a_sound_snapshot, 0, 4);
    tcase_add_loop_test(tests, a_difference_is_sound_when_costs_shrank, 0, 6);
    tcase_add_loop_test(tests, a_slow_call_is_recent_for_four_to_six_seconds, 0, 4);
}
