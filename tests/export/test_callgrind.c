/* The callgrind format, as callgrind_annotate reads it. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "export/labels.h"
#include "profile/jit_run.h"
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

START_TEST(lines_have_their_kinds_of_code)
{
    const struct snapshot *snapshot = snapshot_of(game_run(FRAME_CODE_COMPILED));
    write_snapshot(snapshot, "callgrind.out");
    assert_agrees(snapshot);
    const char *lines = annotate("--auto=yes --show=Compiled,Interpreted");
    ck_assert_uint_eq(number_in(line_ending(lines, "body.x + body.speed"), 0), 500 * MS);
    ck_assert_uint_eq(number_in(line_ending(lines, "return i end"), 1), 200 * MS);
    ck_assert_uint_eq(number_in(line_ending(lines, "=> game.lua:step (game.lua:1) (1x)"), 1),
                      20 * MS);
}
END_TEST

START_TEST(gc_and_compiler_are_called_from_their_lines)
{
    struct profile *profile = game_begin();
    profile->contents |= CONTENT_JIT;
    const uint32_t markers[] = { FUNCTION_GC, profile_jit_function(profile) };
    for (uint32_t i = 0; i < 2; i++) {
        const struct sample_frame stack[] = { { .function = GAME_SPAWN, .line = 8 + i },
                                              { .function = markers[i] } };
        profile_add_sample(profile, stack, 2, (struct duration){ 100 + i, 0 }, 1);
    }
    const char *text = written_by(snapshot_of(profile), COLUMN_EXCL, "callgrind.out");
    assert_contains(text, "calls=1 0\n8 100 ");
    assert_contains(text, "calls=1 0\n9 101 ");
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

START_TEST(both_clocks_and_the_wait_are_events)
{
    const unsigned lines = _i / 2 ? CONTENT_LINES : 0;
    written_on(small_with(SKETCH_EVERY_RUN | CONTENT_GC | lines), _i % 2, "callgrind.out");
    const char *events = _i % 2 ? "--show=Wall,Wait,ns" : "--show=ns,Wait,Cpu";
    const char *own = line_ending(annotate(text_of("--auto=no %s", events)), ":walk (main.lua:2)");
    const char *listing = annotate(text_of("--auto=no --inclusive=yes %s", events));
    static const uint64_t own_ms[] = { 50, 5, 45 }, inclusive_ms[] = { 140, 40, 100 };
    for (int i = 0; i < 3; i++) {
        ck_assert_uint_eq(number_in(own, i), own_ms[i] * 1000000);
        ck_assert_uint_eq(number_in(line_ending(listing, ":walk (main.lua:2)"), i),
                          inclusive_ms[i] * 1000000);
    }
    assert_contains(read_file("callgrind.out"), _i % 2 ? "ns : CPU time" : "ns : Wall time");
}
END_TEST

/* `once` has a line of its own, `gsub` is called from two, and `f` and `g` share one. */
START_TEST(calls_are_at_their_lines)
{
    struct snapshot *sketch = sketch_new();
    const struct source *source = sketch_source("a.lua", NULL);
    const uint32_t chunk = sketch_function(sketch, "<main>", source, 0),
                   once = sketch_function(sketch, "once", source, 1);
    const uint32_t top = sketch_call(sketch, TREE_ROOT, chunk, 1, 5);
    const uint32_t inner = sketch_call(sketch, top, once, 1, 10);
    sketch_call(sketch, inner, sketch_function(sketch, "f", NULL, 0), 1, 20);
    sketch_call(sketch, inner, sketch_function(sketch, "g", NULL, 0), 1, 40);
    sketch_call(sketch, top, sketch_function(sketch, "gsub", NULL, 0), 6, 900);
    struct line lines[] = { { once, 2, .incl_ns = 60, .c_ns = 60 },
                            { chunk, 4, .incl_ns = 100, .c_ns = 100 },
                            { chunk, 5, .incl_ns = 70 },
                            { chunk, 6, .incl_ns = 800, .c_ns = 800 } };
    sketch_finish(sketch)->contents = CONTENT_CALL_SITES;
    sketch->lines = lines;
    sketch->line_count = sizeof lines / sizeof *lines;
    write_snapshot(sketch, "callgrind.out");
    write_file("a.lua", "one\ntwo\nthree\nfour\nfive\nsix\nseven\n");
    assert_agrees(sketch);
    ck_assert_str_eq(
        output_of("grep -A1 '^calls=' callgrind.out | grep -v '^--' | paste - - | sed 1d"),
        "calls=1 1\t5 70\ncalls=3 0\t4 100\ncalls=3 0\t6 800\ncalls=1 0\t2 20\ncalls=1 0\t2 40\n");
    assert_contains(annotate(""), "six\n800  => [C]:gsub [C] (3x)");
}
END_TEST

START_TEST(only_process_and_thread_are_named)
{
    static const char *const targets[] = { "lua main.lua (PID 100, thread 200)\n",
                                           "lua main.lua (PID 100)\n", "lua main.lua\n" };
    write_snapshot(sketch_tracks(small_with(0), (uint32_t)_i + 1, 1), "p.callgrind");
    const char *text = output_of("callgrind_annotate --auto=no p.callgrind");
    assert_contains(text, targets[_i]);
    assert_contains(text, "200,000,000 (100.0%)  PROGRAM TOTALS");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_process_and_thread_are_named, 0, 3);
    tcase_add_loop_test(tests, both_clocks_and_the_wait_are_events, 0, 4);
    tcase_add_test(tests, calls_are_at_their_lines);
    tcase_add_loop_test(tests, costs_agree_with_the_table, 0, SPECIMEN_COUNT);
    tcase_add_test(tests, lines_have_their_kinds_of_code);
    tcase_add_test(tests, gc_and_compiler_are_called_from_their_lines);
    tcase_add_test(tests, edges_have_their_calls);
    tcase_add_test(tests, source_under_the_working_directory_is_annotated_once);
    tcase_add_test(tests, full_tree_still_agrees_with_the_table);
    tcase_add_test(tests, lines_have_their_events_beside_the_source);
    tcase_add_test(tests, memory_and_samples_are_events);
}
