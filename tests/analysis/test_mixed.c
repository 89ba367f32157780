/* Traced and sampled figures in one profile: saved ones that are added up, and the parts of a run.
 */
#include <stdlib.h>

#include "analysis/columns.h"
#include "analysis/live_merge.h"
#include "analysis/merge.h"
#include "base/array.h"
#include "base/clock.h"
#include "export/saved.h"
#include "profile/difference.h"
#include "profile/narrow.h"
#include "support/digest.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

enum {
    TRACED = SKETCH_EVERY_RUN | CONTENT_GC,
    SAMPLED = SKETCH_EVERY_RUN | CONTENT_SAMPLES,
    MIXED = TRACED | CONTENT_SAMPLES | CONTENT_MIXED,
};

/*
 * One track in which `main` has called each of the functions `calls` times, for 10 ms a call. Each
 * is named by one letter. Like a later snapshot of a run, a longer list keeps the indexes.
 */
static struct snapshot *run_of(unsigned contents, const char *letters, uint64_t calls)
{
    const struct source *source = sketch_source("m.lua", "the text");
    struct snapshot *sketch = sketch_new();
    const uint32_t top =
        sketch_call(sketch, TREE_ROOT, sketch_function(sketch, "main", source, 1), 1, 0);
    for (const char *letter = letters; *letter; letter++)
        sketch_call(sketch, top,
                    sketch_function(sketch, text_of("%c", *letter), source, (uint32_t)*letter * 10),
                    calls, calls * 10 * NS_PER_MS);
    sketch = sketch_tracks(sketch_detail(sketch_finish(sketch), contents), 1, 1);
    sketch->tracks[0].mode = contents & CONTENT_SAMPLES;
    return sketch;
}

/* It lives until the test ends. */
static const struct snapshot *sum_of(const struct snapshot *one, const struct snapshot *other)
{
    static struct {
        struct merge *merge;
        struct snapshot *sum;
    } kept[2], *next = kept;
    struct error error;
    next->merge = merge_new();
    ck_assert(merge_add(next->merge, one, &error) && merge_add(next->merge, other, &error));
    next->sum = merge_finish(next->merge, &error);
    ck_assert_msg(next->sum, "%s", error.text);
    return next++->sum;
}

static const struct snapshot *mixed(void)
{
    return sum_of(run_of(TRACED, "ab", 3), run_of(SAMPLED, "bc", 2));
}

static uint64_t shown(const struct snapshot *profile, const char *name, enum column_id column)
{
    return column_value(&columns[column], row(profile, name));
}

static void assert_counted(const struct snapshot *profile, const char *name, uint64_t calls)
{
    ck_assert_uint_eq(shown(profile, name, COLUMN_CALLS), calls);
    ck_assert_uint_eq(shown(profile, name, COLUMN_AVG_EXCL), 10 * NS_PER_MS);
}

static void assert_uncounted(const struct snapshot *profile, const char *name)
{
    static const enum column_id unknown[] = { COLUMN_CALLS, COLUMN_AVG_EXCL, COLUMN_AVG_INCL,
                                              COLUMN_MAX };
    for (size_t i = 0; i < ARRAY_LENGTH(unknown); i++)
        ck_assert_uint_eq(shown(profile, name, unknown[i]), COLUMN_ABSENT);
}

static void assert_mixed(const struct snapshot *sum)
{
    ck_assert_uint_eq(sum->contents, MIXED);
    assert_counted(sum, "a", 3);
    assert_uncounted(sum, "b");
    assert_uncounted(sum, "c");
    assert_uncounted(sum, "main"); /* no sample found it on top */
    ck_assert_uint_eq(shown(sum, "b", COLUMN_EXCL), 50 * NS_PER_MS);
    ck_assert_uint_eq(shown(sum, "b", COLUMN_SAMPLES), 20);
}

START_TEST(only_rows_without_sampled_time_have_counts)
{
    const struct snapshot *traced = run_of(TRACED, "ab", 3), *sampled = run_of(SAMPLED, "bc", 2);
    const struct snapshot *sum = _i ? sum_of(sampled, traced) : sum_of(traced, sampled);
    assert_mixed(sum);
    ck_assert_uint_eq(sum->notices, 0);
    const struct snapshot *larger = sum_of(sum, run_of(TRACED, "ac", 1));
    assert_counted(larger, "a", 4);
    assert_uncounted(larger, "c");
}
END_TEST

START_TEST(a_saved_profile_keeps_which_rows_are_sampled)
{
    write_snapshot(mixed(), "p.luatop");
    struct error error;
    struct snapshot *read = saved_read_file("p.luatop", &error);
    ck_assert_msg(read, "%s", error.text);
    assert_mixed(read);
    snapshot_free(read);
}
END_TEST

START_TEST(the_formats_say_what_is_not_counted)
{
    const struct snapshot *sum = mixed();
    const char *note = "partly sampled: calls are not counted for the functions with sampled time";
    const char *text = written_by(sum, COLUMN_EXCL, "p.txt");
    assert_contains(text, note);
    assert_contains(text, "Traced calls 7, samples 40 (");
    const char *csv = written_by(sum, COLUMN_EXCL, "p.csv");
    assert_contains(csv, "\na,m.lua,970,3,30000000,30000000,10000000,10000000,");
    assert_contains(csv, "\nb,m.lua,980,,50000000,50000000,,,,20,");
    const char *svg = written_by(sum, COLUMN_EXCL, "p.svg");
    assert_contains(svg, "7 traced calls and 40 samples");
    assert_contains(svg, "exclusive 30.0 ms, 3 calls<");
    assert_contains(svg, "exclusive 50.0 ms, 20 samples<");
    assert_contains(written_by(sum, COLUMN_EXCL, "callgrind.out"), "only traced calls are counted");
    write_snapshot(sum, "p.pb.gz");
    output_of("zcat p.pb.gz | grep -q '%s'", note);
}
END_TEST

START_TEST(a_part_is_as_exact_as_its_tracks)
{
    const struct snapshot *sum = sum_of(mixed(), run_of(SAMPLED, "a", 1));
    assert_uncounted(sum, "a");
    struct snapshot *traced = snapshot_narrow(sum, (const bool[]){ true, false, false });
    struct snapshot *sampled = snapshot_narrow(sum, (const bool[]){ false, true, true });
    struct snapshot *both = snapshot_narrow(sum, (const bool[]){ true, true, false });
    assert_verified(traced);
    assert_verified(sampled);
    assert_verified(both);
    ck_assert_uint_eq(traced->contents, TRACED);
    assert_counted(traced, "b", 3);
    ck_assert_uint_eq(sampled->contents, SAMPLED);
    assert_mixed(both);
    snapshot_free(traced);
    snapshot_free(sampled);
    snapshot_free(both);
}
END_TEST

START_TEST(the_gcs_row_goes_if_the_traced_profile_has_none)
{
    struct snapshot *sampled = sketch_new();
    const uint32_t a = sketch_function(sampled, "a", sketch_source("m.lua", "the text"), 970);
    sketch_gc(sampled, sketch_call(sampled, TREE_ROOT, a, 1, 5 * NS_PER_MS), 4 * NS_PER_MS);
    const struct snapshot *sum =
        sum_of(run_of(SKETCH_EVERY_RUN, "a", 1), sketch_detail(sketch_finish(sampled), SAMPLED));
    ck_assert_uint_eq(sum->notices, NOTICE_CONTENTS_DIFFER);
    ck_assert(!contents_have_gc_row(sum->contents));
    ck_assert_ptr_null(find_row(sum, "(garbage collector)"));
    ck_assert_uint_eq(shown(sum, "a", COLUMN_EXCL), 19 * NS_PER_MS);
    ck_assert_uint_eq(shown(sum, "a", COLUMN_SAMPLES), 9);
}
END_TEST

/* A run's snapshots share their sources, and sketches do not. */
static struct snapshot *later(const struct snapshot *earlier, const char *letters, uint64_t calls)
{
    struct snapshot *run = run_of(earlier->contents, letters, calls);
    for (size_t i = FUNCTION_FIRST_REAL; i < run->function_count; i++)
        run->functions[i].source = earlier->functions[FUNCTION_FIRST_REAL].source;
    return run;
}

static void assert_same_indexes(const struct snapshot *earlier, const struct snapshot *now)
{
    assert_verified(now);
    for (size_t i = 0; i < earlier->function_count; i++)
        ck_assert_str_eq(now->functions[i].name, earlier->functions[i].name);
    ck_assert_mem_eq(now->nodes, earlier->nodes, earlier->node_count * sizeof *now->nodes);
}

START_TEST(a_run_keeps_its_indexes_while_both_parts_grow)
{
    struct live_merge *merge = live_merge_new();
    const struct snapshot *traced = run_of(TRACED, "ab", 3), *sampled = run_of(SAMPLED, "bc", 2);
    struct snapshot *first = live_merge_add_up(merge, traced, sampled);
    assert_same_indexes(traced, first);
    assert_mixed(first);
    ck_assert_uint_eq(first->elapsed_ns, traced->elapsed_ns);
    ck_assert_uint_eq(first->tracks[0].id, traced->tracks[0].id);

    struct snapshot *second =
        live_merge_add_up(merge, later(traced, "abdc", 5), later(sampled, "bce", 2));
    assert_same_indexes(first, second);
    ck_assert_uint_eq(second->function_count, first->function_count + 2);
    ck_assert_uint_eq(second->tracks[1].id, first->tracks[1].id);
    ck_assert_uint_eq(shown(second, "c", COLUMN_EXCL), 70 * NS_PER_MS);
    ck_assert_uint_eq(second->timeline[second->span_count - 1].end_ns, second->total_ns);

    /* Since the first snapshot, samples have found only `e`. */
    ck_assert(snapshot_subtract(second, first));
    assert_counted(second, "b", 2);
    assert_counted(second, "c", 5);
    assert_uncounted(second, "e");
    ck_assert_uint_eq(second->tracks[1].total_ns, 20 * NS_PER_MS);
    snapshot_free(first);
    snapshot_free(second);
    live_merge_free(merge);
}
END_TEST

START_TEST(samples_from_before_a_reset_are_left_out)
{
    struct live_merge *merge = live_merge_new();
    const struct snapshot *traced = run_of(TRACED, "ab", 3), *sampled = run_of(SAMPLED, "bc", 2);
    snapshot_free(live_merge_add_up(merge, traced, sampled));
    struct snapshot *after_reset = later(traced, "ab", 1);
    after_reset->resets = 1;
    struct snapshot *all = live_merge_add_up(merge, after_reset, sampled);
    assert_same_indexes(after_reset, all);
    ck_assert_uint_eq(all->resets, 1);
    ck_assert_uint_eq(all->contents, TRACED);
    ck_assert_uint_eq(all->notices, 0);
    assert_counted(all, "b", 1);
    ck_assert_ptr_null(find_row(all, "c"));
    snapshot_free(all);
    live_merge_free(merge);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_rows_without_sampled_time_have_counts, 0, 2);
    tcase_add_test(tests, a_saved_profile_keeps_which_rows_are_sampled);
    tcase_add_test(tests, the_formats_say_what_is_not_counted);
    tcase_add_test(tests, a_part_is_as_exact_as_its_tracks);
    tcase_add_test(tests, the_gcs_row_goes_if_the_traced_profile_has_none);
    tcase_add_test(tests, a_run_keeps_its_indexes_while_both_parts_grow);
    tcase_add_test(tests, samples_from_before_a_reset_are_left_out);
}
