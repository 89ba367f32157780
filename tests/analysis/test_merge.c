/* Profiles that are added up: the figures, what counts as one function, and unlike contents. */
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/merge.h"
#include "base/array.h"
#include "base/clock.h"
#include "profile/narrow.h"
#include "support/digest.h"
#include "support/seeded.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

enum {
    WALK = FUNCTION_FIRST_REAL + 1,
    EVERYTHING = SKETCH_TRACED_DETAILS | SKETCH_EVERY_RUN | CONTENT_GC,
};

/* The sum lives until the test ends. */
static const struct snapshot *sum_of_all(const struct snapshot *const *profiles, size_t count)
{
    static struct {
        struct merge *merge;
        struct snapshot *sum;
    } kept[4], *next = kept;
    struct error error;
    next->merge = merge_new();
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(merge_add(next->merge, profiles[i], &error), "%s", error.text);
    next->sum = merge_finish(next->merge, &error);
    ck_assert_msg(next->sum, "%s", error.text);
    return next++->sum;
}

static const struct snapshot *sum_of(const struct snapshot *one, const struct snapshot *other)
{
    return sum_of_all((const struct snapshot *[]){ one, other }, 2);
}

static struct snapshot *narrowed_to_run(const struct snapshot *sum, uint32_t run)
{
    bool is_chosen[64] = { 0 };
    ck_assert_uint_le(sum->track_count, ARRAY_LENGTH(is_chosen));
    for (size_t i = 0; i < sum->track_count; i++)
        is_chosen[i] = sum->tracks[i].run == run;
    return snapshot_narrow(sum, is_chosen);
}

/* Some have no tracks, some one and some several. The last two come as a sum of their own. */
START_TEST(figures_add_up_and_tracks_stay_apart)
{
    uint64_t random = (uint64_t)_i, digests[5][DIGEST_PARTS] = { 0 }, all[DIGEST_PARTS] = { 0 };
    const unsigned contents =
        _i % 2 ? SKETCH_TRACED_DETAILS | SKETCH_EVERY_RUN : CONTENT_SAMPLES | SKETCH_EVERY_RUN;
    const struct snapshot *profiles[ARRAY_LENGTH(digests)];
    for (size_t i = 0; i < ARRAY_LENGTH(profiles); i++) {
        const struct sketch_shape shape = { 3 + random_below(&random, 60), 200, 30 };
        struct snapshot *sketch =
            sketch_detail(sketch_random(shape, random_below(&random, 3)), contents);
        const uint32_t tracks = random_below(&random, 4);
        profiles[i] = tracks ? sketch_tracks(sketch, tracks, MIN(tracks, 2)) : sketch;
        digest_add(sketch, digests[i]);
        digest_add(sketch, all);
    }
    profiles[3] = sum_of(profiles[3], profiles[4]);
    const struct snapshot *sum = sum_of_all(profiles, 4);
    assert_digest(sum, all, DIGEST_PARTS);
    ck_assert_uint_eq(sum->notices, 0);
    ck_assert_uint_eq(sum->timeline[sum->span_count - 1].end_ns, sum->total_ns);
    for (uint32_t i = 0; i < ARRAY_LENGTH(profiles); i++) {
        struct snapshot *part = narrowed_to_run(sum, i + 1);
        assert_digest(part, digests[i], IN_HEADER);
        snapshot_free(part);
    }
}
END_TEST

START_TEST(the_same_profile_twice_doubles)
{
    const struct snapshot *one = _i ? specimen_made_up(SPECIMEN_ODD_NAMES) : small_with(EVERYTHING);
    const struct snapshot *sum = sum_of(one, one);
    ck_assert_str_eq(sum->command, one->command);
    ck_assert_uint_eq(sum->elapsed_ns, 2 * one->elapsed_ns);
    ck_assert_uint_eq(sum->gc_function, one->gc_function);
    ck_assert_uint_eq(sum->node_count, one->node_count);
    ck_assert_uint_eq(sum->function_count, one->function_count);
    for (size_t i = 0; i < one->function_count; i++)
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            ck_assert_uint_eq(sum->functions[i].metrics[metric],
                              one->functions[i].metrics[metric] * (metric_adds_up(metric) ? 2 : 1));
    ck_assert_uint_eq(sum->path_line_count, one->path_line_count);
    for (size_t i = 0; i < one->path_line_count; i++)
        ck_assert_uint_eq(sum->path_lines[i].excl_ns, 2 * one->path_lines[i].excl_ns);
    ck_assert_uint_eq(sum->span_count, 2 * one->span_count);
    ck_assert_uint_eq(sum->timeline[one->span_count].end_ns, one->total_ns + one->timeline->end_ns);
}
END_TEST

START_TEST(header_tells_of_all_runs)
{
    struct snapshot *one = small_with(0), *other = small_with(0), *empty = sketch_new();
    other->command = "lua other.lua";
    other->started_at--;
    other->notices = NOTICE_HOOK_LOST;
    other->functions[WALK].metrics[METRIC_MAX] = 91 * NS_PER_MS;
    one->missed = (struct missed){ 2, "sudo" };
    other->missed = (struct missed){ 1, "su" };
    empty->notices = NOTICE_NO_LUA;
    sketch_detail(sketch_finish(empty), CONTENT_SAMPLES);
    const struct snapshot *sum =
        sum_of_all((const struct snapshot *[]){ empty, one, other, one }, 4);
    ck_assert_str_eq(sum->command, "lua main.lua + lua other.lua");
    ck_assert_int_eq(sum->started_at, other->started_at);
    ck_assert_uint_eq(sum->notices, NOTICE_HOOK_LOST);
    ck_assert_uint_eq(sum->contents, 0);
    ck_assert_uint_eq(sum->track_count, 3);
    ck_assert_uint_eq(sum->functions[WALK].metrics[METRIC_MAX], 91 * NS_PER_MS);
    ck_assert_uint_eq(sum->missed.count, 5);
    ck_assert_str_eq(sum->missed.names, "sudo, su");
}
END_TEST

struct place {
    const char *name, *file, *text;
    uint32_t line, last_line;
};

static const struct {
    struct place one, other;
    size_t rows;
} pairs[] = {
    { { "f", "a.lua", "x", 1, 1 }, { "f", "./a.lua", "x", 1, 1 }, 1 },
    { { "f", "/srv/a.lua", "x", 1, 1 }, { "f", "/home/a.lua", "x", 1, 1 }, 1 },
    { { "f", "a.lua", NULL, 1, 1 }, { "f", "a.lua", "x", 1, 1 }, 1 },
    { { "f", "a.lua", "x", 1, 1 }, { "f", "a.lua", NULL, 1, 1 }, 1 },
    { { "f", "a.lua", NULL, 1, 3 }, { "g", "a.lua", NULL, 1, 3 }, 1 },
    { { "f", "a.lua", "x", 1, 1 }, { "g", "a.lua", "x", 1, 1 }, 2 },
    { { "f", "a.lua", "x", 1, 1 }, { "f", "a.lua", "x", 2, 2 }, 2 },
    { { "f", "a.lua", "x", 1, 1 }, { "f", "a.lua", "edited", 1, 1 }, 2 },
    { { "f", "a.lua", "x", 1, 1 }, { "f", "b.lua", "x", 1, 1 }, 2 },
    { { "f", "a/init.lua", NULL, 1, 1 }, { "f", "b/init.lua", NULL, 1, 1 }, 2 },
};

static struct snapshot *with_call(struct snapshot *sketch, struct place place)
{
    const uint32_t function =
        sketch_function(sketch, place.name, sketch_source(place.file, place.text), place.line);
    sketch->functions[function].last_line = place.last_line;
    sketch_call(sketch, TREE_ROOT, function, 1, 10);
    return sketch;
}

START_TEST(the_same_code_is_one_row)
{
    const struct snapshot *one = sketch_finish(with_call(sketch_new(), pairs[_i].one));
    const struct snapshot *other = sketch_finish(with_call(sketch_new(), pairs[_i].other));
    const struct snapshot *sum =
        sum_of_all((const struct snapshot *[]){ one, other, other, one }, 4);
    ck_assert_uint_eq(snapshot_row_count(sum), pairs[_i].rows);
    ck_assert_int_eq(sum->functions[FUNCTION_FIRST_REAL].source->text != NULL,
                     pairs[_i].one.text || pairs[_i].other.text);

    /* What one run tells apart stays apart. */
    struct snapshot *both = with_call(with_call(sketch_new(), pairs[_i].other), pairs[_i].one);
    ck_assert_uint_eq(snapshot_row_count(sum_of(one, sketch_finish(both))), 2);
}
END_TEST

START_TEST(only_common_contents_stay)
{
    const unsigned contents = (unsigned)_i & EVERYTHING,
                   of_lines = CONTENT_LINES | CONTENT_CALL_SITES;
    const struct snapshot *all = sketch_tracks(small_with(EVERYTHING), 2, 2);
    const struct snapshot *some = small_with(contents);
    const struct snapshot *sum = _i & CONTENT_SAMPLES ? sum_of(some, all) : sum_of(all, some);
    ck_assert_uint_eq(sum->contents,
                      (contents & of_lines) == of_lines ? contents : contents & ~of_lines);
    ck_assert_uint_eq(sum->notices, contents == EVERYTHING ? 0 : NOTICE_CONTENTS_DIFFER);
    ck_assert_uint_eq(sum->total_ns, all->total_ns + some->total_ns);
    ck_assert_int_eq(function_has_row(&sum->functions[sum->gc_function]),
                     !!(contents & CONTENT_GC));
    const uint64_t *walk = sum->functions[WALK].metrics;
    ck_assert_uint_eq(walk[METRIC_EXCL], (contents & CONTENT_GC ? 100 : 150) * NS_PER_MS);
    ck_assert_uint_eq(walk[METRIC_ALLOCS], contents & CONTENT_MEMORY ? 12 : 0);
    struct snapshot *part = narrowed_to_run(sum, _i & CONTENT_SAMPLES ? 2 : 1);
    assert_verified(part);
    ck_assert_uint_eq(part->total_ns, all->total_ns);
    snapshot_free(part);
}
END_TEST

START_TEST(many_large_profiles_share_a_track)
{
    const struct snapshot *profiles[12];
    profiles[0] = sketch_detail(sketch_random((struct sketch_shape){ 2000, 100000, 100000 }, 1),
                                CONTENT_WAITING | CONTENT_MEMORY);
    for (size_t i = 1; i < ARRAY_LENGTH(profiles); i++)
        profiles[i] = profiles[0];
    const struct snapshot *sum = sum_of_all(profiles, ARRAY_LENGTH(profiles));
    const struct track_summary *last = &sum->tracks[sum->track_count - 1];
    ck_assert_uint_gt(last->count, 2);
    ck_assert_uint_eq(sum->track_count - 1 + last->count, ARRAY_LENGTH(profiles));
    struct snapshot *part = narrowed_to_run(sum, 0);
    assert_verified(part);
    ck_assert_uint_eq(part->total_ns, last->count * profiles[0]->total_ns);
    ck_assert_uint_eq(part->calls, last->calls);
    snapshot_free(part);
}
END_TEST

START_TEST(too_large_a_sum_is_refused)
{
    struct snapshot *huge = sketch_new();
    sketch_call(huge, TREE_ROOT, sketch_function(huge, "f", NULL, 0), UINT64_C(1) << 61, 1);
    sketch_finish(huge);
    struct error error;
    struct merge *merge = merge_new();
    for (int i = 0; i < 8; i++)
        ck_assert(merge_add(merge, huge, &error));
    ck_assert_ptr_null(merge_finish(merge, &error));
    ck_assert_str_eq(error.text, "cannot add up the profiles: a figure is too large");
    merge_free(merge);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, figures_add_up_and_tracks_stay_apart, 0, seed_count(10));
    tcase_add_loop_test(tests, the_same_profile_twice_doubles, 0, 2);
    tcase_add_test(tests, header_tells_of_all_runs);
    tcase_add_loop_test(tests, the_same_code_is_one_row, 0, ARRAY_LENGTH(pairs));
    tcase_add_loop_test(tests, only_common_contents_stay, 0, 2 * CONTENT_GC);
    tcase_add_test(tests, many_large_profiles_share_a_track);
    tcase_add_test(tests, too_large_a_sum_is_refused);
}
