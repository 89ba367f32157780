/* The callgrind format, as callgrind_annotate reads it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "export/labels.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

SUITE_NEEDS("callgrind_annotate (valgrind)", "command -v callgrind_annotate >/dev/null")

static const char *annotate(const char *options)
{
    return output_of("callgrind_annotate --show-percs=no --threshold=100 %s callgrind.out",
                     options);
}

static void assert_agrees(const struct snapshot *snapshot)
{
    const char *exclusive = annotate("--auto=no --show=ns");
    const char *inclusive = annotate("--auto=no --show=ns --inclusive=yes");
    if (snapshot->total_ns)
        ck_assert_uint_eq(number_in(line_ending(exclusive, "PROGRAM TOTALS"), 0),
                          snapshot->total_ns);
    struct label *labels = labels_build(snapshot);
    for (size_t i = FUNCTION_OTHER_FUNCTIONS; i < snapshot->function_count; i++) {
        const char *label = labels[i].text;
        const char *ending = *label == ' ' ? text_of(":\\x20%s", label + 1) : text_of(":%s", label);
        ck_assert_uint_eq(number_in(line_ending(exclusive, ending), 0),
                          snapshot->functions[i].metrics[METRIC_EXCL]);
        ck_assert_uint_eq(number_in(line_ending(inclusive, ending), 0),
                          snapshot->functions[i].metrics[METRIC_INCL]);
    }
    labels_free(labels);
}

START_TEST(costs_agree_with_the_table)
{
    assert_agrees(specimen_write(_i, "callgrind.out"));
}
END_TEST

START_TEST(edges_have_their_calls)
{
    specimen_write(SPECIMEN_SMALL, "callgrind.out");
    const char *tree = annotate("--auto=no --tree=calling --inclusive=yes");
    assert_contains(tree, " 90,000,000  >   main.lua:walk (main.lua:2) (1x)");
    assert_contains(tree, "          0  >   main.lua:walk (main.lua:2) (2x)");
    assert_contains(tree, " 40,000,000  >   [C]:string.rep [C] (4x)");
    assert_contains(tree, " 35,000,000  >   jobs.lua:worker (jobs.lua:7) (1x)");
    assert_contains(tree, "a call that was only continued");
}
END_TEST

START_TEST(source_under_the_working_directory_is_annotated_once)
{
    char folder[SNAPSHOT_FILE_SIZE];
    ck_assert(getcwd(folder, sizeof folder));
    write_file("a.lua", "require 'b'\n");
    write_file("b.lua", "\nfunction f() end\n");
    struct snapshot *sketch = sketch_new();
    const uint32_t a =
        sketch_function(sketch, "<main>", sketch_source(text_of("%s/a.lua", folder), NULL), 0);
    const uint32_t b =
        sketch_function(sketch, "f", sketch_source(text_of("%s/b.lua", folder), NULL), 2);
    sketch_call(sketch, sketch_call(sketch, TREE_ROOT, a, 1, 100), b, 1, 700);
    write_snapshot(sketch_finish(sketch), "callgrind.out");
    assert_agrees(sketch);
    const char *listing = annotate("");
    ck_assert_uint_eq(number_in(line_ending(listing, "require 'b'"), 0), 100);
    ck_assert_uint_eq(number_in(line_ending(listing, "function f() end"), 0), 700);
}
END_TEST

START_TEST(full_tree_still_agrees_with_the_table)
{
    struct snapshot *sketch = specimen_made_up(SPECIMEN_SMALL);
    sketch->nodes[sketch->node_count - 1].function = FUNCTION_OTHER_PATHS;
    sketch->notices = NOTICE_TREE_FULL;
    write_snapshot(sketch, "callgrind.out");
    assert_agrees(sketch);
    assert_contains(annotate("--auto=no"), "too many call paths");
}
END_TEST

START_TEST(lines_have_their_events_beside_the_source)
{
    const struct snapshot *sketch = small_with(CONTENT_LINES);
    write_snapshot(sketch, "callgrind.out");
    write_file("main.lua",
               text_of("%s-- last\n", sketch->functions[FUNCTION_FIRST_REAL].source->text));
    const char *listing = annotate("");
    assert_contains(listing, "Events recorded:  ns Regular Fallback VmExit\n");
    /* The second line of walk, and the first of start. */
    const char *line = line_ending(listing, "local function start() end");
    ck_assert_uint_eq(number_in(line, 0), 12500000);
    ck_assert_uint_eq(number_in(line, 1), 9 + 1);
    ck_assert_uint_eq(number_in(line, 2), 3);
    ck_assert_uint_eq(number_in(line, 3), 6);
    const char *inclusive = annotate("--auto=no --inclusive=yes --show=Regular");
    ck_assert_uint_eq(number_in(line_ending(inclusive, ":<main> (main.lua:0)"), 0),
                      4 * UINT64_C(7));
    ck_assert_uint_eq(number_in(line_ending(inclusive, ":worker (jobs.lua:7)"), 0), 4);
}
END_TEST

START_TEST(memory_and_samples_are_events)
{
    write_snapshot(small_with(CONTENT_MEMORY), "callgrind.out");
    const char *walk = line_ending(annotate("--auto=no --inclusive=yes"), ":walk (main.lua:2)");
    ck_assert_uint_eq(number_in(walk, 1), 7 * UINT64_C(1024));
    ck_assert_uint_eq(number_in(walk, 2), 14);
    ck_assert_uint_eq(number_in(walk, 3), 7 * UINT64_C(256));

    write_snapshot(small_with(CONTENT_SAMPLES), "callgrind.out");
    const char *sampled = annotate("--auto=no --inclusive=yes --show=Samples");
    ck_assert_uint_eq(number_in(line_ending(sampled, ":walk (main.lua:2)"), 0), 90);
    assert_contains(sampled, "sampling does not count calls");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, costs_agree_with_the_table, 0, SPECIMEN_COUNT);
    tcase_add_test(tests, edges_have_their_calls);
    tcase_add_test(tests, source_under_the_working_directory_is_annotated_once);
    tcase_add_test(tests, full_tree_still_agrees_with_the_table);
    tcase_add_test(tests, lines_have_their_events_beside_the_source);
    tcase_add_test(tests, memory_and_samples_are_events);
}
