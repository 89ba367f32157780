/* The pprof format, as pprof reads it. */
#include <string.h>

#include "export/labels.h"
#include "profile/jit_run.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

SUITE_NEEDS("pprof (.ci/readers)", "test -x " READERS "/pprof")

static const char *pprof(const char *options)
{
    return output_of(READERS "/pprof -nodefraction=0 %s ./p.pb.gz", options);
}

START_TEST(figures_agree_with_the_table)
{
    const struct snapshot *snapshot = as_traced(specimen_write(_i, "p.pb.gz"));
    ck_assert_uint_lt(size_of_file("p.pb.gz"), 1 << 20);
    const char *times = pprof("-top -unit=ns");
    const bool sampled = snapshot->contents & CONTENT_SAMPLES;
    const char *counts = pprof(sampled ? "-top -sample_index=samples" : "-top -sample_index=calls");
    assert_contains(times, "Type: wall");
    ck_assert_uint_eq(number_in(line_ending(times, " total"), 7), snapshot->total_ns);

    struct label *labels = labels_build(snapshot);
    for (size_t i = FUNCTION_OTHER_PATHS; i < snapshot->function_count; i++) {
        const char *ending = text_of("%%  %s", labels[i].text);
        ck_assert_uint_eq(number_in(line_ending(times, ending), 0),
                          snapshot->functions[i].metrics[METRIC_EXCL]);
        ck_assert_uint_eq(number_in(line_ending(times, ending), 3),
                          snapshot->functions[i].metrics[METRIC_INCL]);
        ck_assert_uint_eq(number_in(line_ending(counts, ending), 0),
                          snapshot->functions[i].metrics[METRIC_CALLS] +
                              snapshot->functions[i].metrics[METRIC_SAMPLES]);
    }
    labels_free(labels);
}
END_TEST

START_TEST(kinds_of_code_are_sample_types)
{
    write_snapshot(snapshot_of(game_run(FRAME_CODE_COMPILED)), "p.pb.gz");
    const char *interpreted = pprof("-top -unit=ns -sample_index=interpreted");
    ck_assert_uint_eq(number_in(line_ending(interpreted, "spawn (game.lua:6)"), 0), 300 * MS);
    ck_assert_uint_eq(number_in(line_ending(interpreted, "<main> (game.lua:0)"), 3), 330 * MS);
    ck_assert_uint_eq(number_in(line_ending(pprof("-top -unit=ns -lines"), "game.lua:3"), 0),
                      500 * MS);
}
END_TEST

START_TEST(stacks_and_lines_are_right)
{
    const struct snapshot *snapshot = specimen_write(SPECIMEN_SMALL, "p.pb.gz");
    assert_contains(pprof("-traces"), "      40ms   string.rep [C]\n"
                                      "             walk (main.lua:2)\n"
                                      "             walk (main.lua:2)\n"
                                      "             <main> (main.lua:0)\n");
    write_file("main.lua", snapshot->functions[FUNCTION_FIRST_REAL].source->text);
    assert_contains(pprof("-list=walk"), "50ms       90ms      2:local function walk() end");
}
END_TEST

START_TEST(time_is_on_its_lines)
{
    write_snapshot(small_with(CONTENT_LINES), "p.pb.gz");
    const char *lines = pprof("-top -lines -unit=us");
    ck_assert_uint_eq(number_in(line_ending(lines, "walk (main.lua:2) main.lua:2"), 0), 37500);
    ck_assert_uint_eq(number_in(line_ending(lines, "walk (main.lua:2) main.lua:3"), 0), 12500);
}
END_TEST

START_TEST(memory_has_the_usual_sample_types)
{
    written_by(small_with(CONTENT_MEMORY), COLUMN_LIVE, "p.pb.gz");
    const char *live = pprof("-top -unit=B");
    assert_contains(live, "Type: inuse_space");
    ck_assert_uint_eq(number_in(line_ending(live, " total"), 7), 11 * 256 + 512);
    const char *walk = line_ending(pprof("-top -unit=B -alloc_space"), "walk (main.lua:2)");
    ck_assert_uint_eq(number_in(walk, 0), 3072);
    ck_assert_uint_eq(number_in(walk, 3), 7168);
    ck_assert_uint_eq(number_in(line_ending(pprof("-top -alloc_objects"), "walk (main.lua:2)"), 0),
                      6);
}
END_TEST

START_TEST(both_clocks_and_the_wait_are_sample_types)
{
    const unsigned lines = _i / 2 ? CONTENT_LINES : 0;
    written_on(small_with(SKETCH_EVERY_RUN | CONTENT_GC | lines), _i % 2, "p.pb.gz");
    assert_contains(pprof("-top"), _i % 2 ? "Type: cpu" : "Type: wall");
    static const struct {
        const char *type;
        uint64_t own_ms, inclusive_ms;
    } types[] = { { "wall", 50, 140 }, { "wait", 5, 40 }, { "cpu", 45, 100 } };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        const char *walk = line_ending(
            pprof(text_of("-top -unit=ns -sample_index=%s", types[i].type)), "walk (main.lua:2)");
        ck_assert_uint_eq(number_in(walk, 0), types[i].own_ms * 1000000);
        ck_assert_uint_eq(number_in(walk, 3), types[i].inclusive_ms * 1000000);
    }
}
END_TEST

/* pprof remarks on stderr that it takes a number in a filter for a number. */
static uint64_t total_of(const char *options)
{
    const char *top =
        output_of(READERS "/pprof -nodefraction=0 -top -unit=ns %s ./p.pb.gz 2>err && "
                          "! grep -v 'as range, not regexp' err >&2",
                  options);
    return number_in(strstr(top, "accounting for"), 2);
}

START_TEST(labels_tell_processes_and_threads_apart)
{
    const unsigned lines = _i / 2 ? CONTENT_LINES : 0;
    struct snapshot *snapshot = sketch_tracks(small_with(SKETCH_EVERY_RUN | lines), 4, 3);
    snapshot->track_figure_count /= _i == 0 ? 2 : 1; /* the rest then has no labels */
    written_on(snapshot, _i % 2, "p.pb.gz");
    const struct track_summary *tracks = snapshot->tracks;
    ck_assert_uint_eq(total_of("-sample_index=wall"), snapshot->total_ns);
    ck_assert_uint_eq(total_of("-sample_index=calls"), snapshot->calls);
    ck_assert_uint_eq(total_of("-tagfocus=tid=200"),
                      tracks->total_ns - (_i % 2 ? tracks->wait_ns : 0));
    if (_i == 0)
        return;
    ck_assert_uint_eq(total_of("-sample_index=wall -tagfocus=pid=101"),
                      tracks[2].total_ns + tracks[3].total_ns);
    ck_assert_uint_eq(total_of("-sample_index=wait -tagfocus=state=2"),
                      tracks[1].wait_ns + tracks[3].wait_ns);
    ck_assert_uint_eq(total_of("-sample_index=calls '-tagfocus=command=worker 0'"),
                      tracks[0].calls + tracks[1].calls);
    if (_i == 2)
        ck_assert_uint_eq(
            number_in(line_ending(pprof("-top -lines -unit=ns"), "walk (main.lua:2) main.lua:3"),
                      0),
            12500000);
}
END_TEST

START_TEST(a_single_state_has_its_pid)
{
    write_snapshot(sketch_tracks(small_with(0), 1, 1), "p.pb.gz");
    ck_assert_uint_eq(total_of("-tagfocus=pid=100"), 200000000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, both_clocks_and_the_wait_are_sample_types, 0, 4);
    tcase_add_loop_test(tests, figures_agree_with_the_table, 0, SPECIMEN_COUNT);
    tcase_add_test(tests, kinds_of_code_are_sample_types);
    tcase_add_test(tests, stacks_and_lines_are_right);
    tcase_add_loop_test(tests, labels_tell_processes_and_threads_apart, 0, 4);
    tcase_add_test(tests, a_single_state_has_its_pid);
    tcase_add_test(tests, time_is_on_its_lines);
    tcase_add_test(tests, memory_has_the_usual_sample_types);
}
