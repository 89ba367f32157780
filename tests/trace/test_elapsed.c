/* Single calls in made-up streams, where every figure is known exactly. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/merge.h"
#include "base/array.h"
#include "base/clock.h"
#include "profile/cpu_clock.h"
#include "profile/difference.h"
#include "profile/histogram.h"
#include "profile/narrow.h"
#include "profile/slices.h"
#include "support/profiled.h"
#include "support/recording.h"
#include "support/seeded.h"
#include "support/suite.h"

#define MS "000000"

static const struct snapshot *played(const char *words)
{
    struct recording *recording = recording_start();
    recording_play(recording, words);
    return recording_snapshot(recording, false);
}

static uint64_t figure(const struct snapshot *snapshot, const char *name, enum metric metric)
{
    return row(snapshot, name)->metrics[metric];
}

static const char *name_of(const struct snapshot *snapshot, uint32_t function)
{
    return snapshot->functions[function].name;
}

/* The longest, or with `rank` a later one. */
static const struct slow_call *slow_call_of(const struct snapshot *snapshot, const char *name,
                                            size_t rank)
{
    for (size_t i = 0; i < snapshot->slow_call_count; i++)
        if (strcmp(name_of(snapshot, snapshot->slow_calls[i].function), name) == 0 && rank-- == 0)
            return &snapshot->slow_calls[i];
    return NULL;
}

/* Each node as its parent's name, its own, and its running, waiting and suspended milliseconds. */
static const char *tree_of(const struct snapshot *snapshot, const struct slow_call *call)
{
    ck_assert_ptr_nonnull(call);
    const struct slow_node *tree = &snapshot->slow_nodes[call->first_node];
    const char *text = "";
    for (const struct slow_node *node = tree; node < tree + call->node_count; node++)
        text =
            text_of("%s%s%s%s %" PRIu64 "/%" PRIu64 "/%" PRIu64, text, node > tree ? ", " : "",
                    node > tree ? name_of(snapshot, tree[node->parent].function) : "",
                    name_of(snapshot, node->function), (node->excl_ns - node->wait_ns) / NS_PER_MS,
                    node->wait_ns / NS_PER_MS, node->suspended_ns / NS_PER_MS);
    return text;
}

static const struct {
    const char *words;
    uint64_t elapsed_ms; /* of all calls of `a` */
    const char *tree;    /* of the longest */
} examples[] = {
    { "+a 1" MS " +b 3" MS " - +C _2" MS " - -", 6, "a 1/0/0, ab 3/0/0, aC 0/2/0" },
    { "+b +a 1" MS " +c 2" MS " !2 5" MS " -", 3, "a 1/0/0, ac 2/0/0" },
    { "+a 1" MS " >b 2" MS " - 4" MS, 3, "a 1/0/0, ab 2/0/0" },
    { "+a 1" MS " +a 2" MS " - -", 5, "a 1/0/0, aa 2/0/0" },
    { "+a 2" MS " ~5" MS " -", 7, "a 2/0/0" },
    { "+a 2" MS " O 5" MS " W -", 7, "a 2/0/0" },
    /* A coroutine that is resumed from elsewhere, and a resumer. */
    { "+b {2 +a 1" MS " +Y ] - 9" MS " +c +d [2 - +e 2" MS " - - ]", 12,
      "a 1/0/0, aY 0/0/9, ae 2/0/0" },
    { "+a +R {2 +b 2" MS " +Y ] - 1" MS " -", 3, "a 1/0/0, aR 0/0/0, Rb 2/0/0" },
    /* It yields before any stamp has seen it. */
    { "+b T {2 +a +Y ] T 9" MS " T [2 - - ] T", 9, "a 0/0/0, aY 0/0/9" },
    /* An abandoned call ends where it last ran. */
    { "+b {2 +a 2" MS " +Y ] 9" MS " {2 ]", 2, "a 2/0/0" },
    /* Calls that are open, or were not seen whole, do not count. */
    { "+a 5" MS, 0, NULL },
    { "=a 5" MS " -", 0, NULL },
    { "+a 5" MS " R 5" MS " - +a 2" MS " -", 2, "a 2/0/0" },
    { "+a 5" MS " ] U 5" MS " W {1 =a 5" MS " -", 0, NULL },
};

START_TEST(elapsed_time_follows_the_rule)
{
    const struct snapshot *snapshot = played(examples[_i].words);
    ck_assert_uint_eq(figure(snapshot, "a", METRIC_ELAPSED), examples[_i].elapsed_ms * NS_PER_MS);
    const struct slow_call *call = slow_call_of(snapshot, "a", 0);
    ck_assert_pstr_eq(call ? tree_of(snapshot, call) : NULL, examples[_i].tree);
}
END_TEST

START_TEST(slow_call_is_split_into_parts)
{
    struct recording *recording = recording_start();
    recording_play(recording,
                   "+b {2 +a 1" MS " +C _2" MS " - ~3" MS " O 4" MS " W +Y ] 5" MS " [2 - 6" MS);
    recording->trace->profile.contents |= CONTENT_GC;
    decoder_tick(recording->decoder, recording->now, &(struct gc_status){ .is_in_gc = true });
    recording_play(recording, "- ]");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    const uint64_t parts_ms[PART_COUNT] = {
        [PART_RUNNING] = 1,  [PART_WAITING] = 2,   [PART_PREEMPTED] = 3,
        [PART_OVERHEAD] = 4, [PART_SUSPENDED] = 5, [PART_GC] = 6,
    };
    for (enum call_part part = 0; part < PART_COUNT; part++)
        ck_assert_uint_eq(slow_call_of(snapshot, "a", 0)->parts_ns[part],
                          parts_ms[part] * NS_PER_MS);
    const struct slice *pause = &snapshot->slices[snapshot->slice_count - 1];
    ck_assert_uint_eq(pause->function, snapshot->gc_function);
    ck_assert_uint_eq(pause->ns, 6 * NS_PER_MS);
}
END_TEST

START_TEST(stop_is_no_part_of_a_call)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+a 2" MS " W ^900" MS);
    recording->decoder->attribution.off_cpu.stopped.fresh = 900 * NS_PER_MS * COST_SCALE;
    recording_play(recording, "- +b 3" MS " -");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(figure(snapshot, "a", METRIC_ELAPSED), 2 * NS_PER_MS);
    ck_assert_uint_eq(slow_call_of(snapshot, "b", 0)->start_ns / NS_PER_MS, 902);
}
END_TEST

START_TEST(yield_to_a_scheduler_in_c_is_a_suspension)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+S {2 +a 1" MS " +Y");
    recording->decoder->attribution.frames_gone = UINT32_MAX;
    recording_play(recording, "_4" MS " , _4" MS " - - ]");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_str_eq(tree_of(snapshot, slow_call_of(snapshot, "a", 0)), "a 1/0/0, aY 0/0/8");
}
END_TEST

static void call(struct recording *recording, char name, uint64_t ns)
{
    recording_play(recording, (const char[]){ '+', name, '\0' });
    recording->now += ns;
    recording_play(recording, "-");
}

static int compare_times(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

START_TEST(percentiles_are_close_at_any_scale)
{
    struct recording *recording = recording_start();
    uint64_t times[1000], random = (uint64_t)_i;
    for (size_t i = 0; i < ARRAY_LENGTH(times); i++) {
        times[i] = (NS_PER_MS + random_below(&random, 9 * NS_PER_MS)) << 2 * _i;
        call(recording, 'a', times[i]);
    }
    qsort(times, ARRAY_LENGTH(times), sizeof *times, compare_times);
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_double_eq_tol((double)figure(snapshot, "a", METRIC_P50) / (double)times[499], 1,
                            0.032);
    ck_assert_double_eq_tol((double)figure(snapshot, "a", METRIC_P99) / (double)times[989], 1,
                            0.032);
    ck_assert_uint_eq(slow_call_of(snapshot, "a", 0)->elapsed_ns, times[999]);
}
END_TEST

START_TEST(buckets_meet_without_gaps)
{
    bool meet = true;
    for (uint32_t i = 1; i < HISTOGRAM_BUCKETS; i++)
        meet &= histogram_bucket_of(histogram_bucket_start(i)) == i &&
                histogram_bucket_of(histogram_bucket_start(i) - 1) == i - 1;
    ck_assert(meet);
    ck_assert_uint_eq(histogram_bucket_of(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}
END_TEST

START_TEST(percentile_among_short_calls_is_unknown)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+b T");
    for (int i = 0; i < 90; i++)
        call(recording, 'a', 10);
    recording_play(recording, "W");
    for (int i = 0; i < 10; i++)
        call(recording, 'a', i < 5 ? 1000 : 4 * NS_PER_MS);
    recording_play(recording, "+a 9" MS);
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(figure(snapshot, "a", METRIC_P50), 0);
    ck_assert_uint_eq(figure(snapshot, "a", METRIC_P99), 4 * NS_PER_MS);
    static struct histogram histogram;
    histogram_read(snapshot, (uint32_t)(row(snapshot, "a") - snapshot->functions), &histogram);
    ck_assert_uint_eq(histogram.calls, 100);
    ck_assert_uint_eq(histogram.counts[0], 95);
}
END_TEST

/* Only the stamps at the ends of windows see these calls. */
START_TEST(calls_between_ticks_are_within_a_window)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+b T 20000 +a 30000 T");
    for (int i = 0; i < 40; i++)
        recording_play(recording, "+c 50000 - T");
    recording_play(recording, "+c 25000 - - 25000 T");
    const uint64_t ns = figure(recording_snapshot(recording, false), "a", METRIC_P50);
    ck_assert_double_eq_tol((double)ns, 2055000, 50000);
}
END_TEST

START_TEST(early_hitch_outlasts_a_long_noisy_run)
{
    struct recording *recording = recording_start();
    const uint64_t frames = 30000;
    uint64_t random = 1;
    for (uint64_t frame = 1; frame <= frames; frame++) {
        recording_play(recording, "+a");
        call(recording, (char)('A' + frame % 26),
             2 * NS_PER_MS + random_below(&random, 9 * NS_PER_MS));
        call(recording, (char)('c' + frame % 24), NS_PER_MS + random_below(&random, NS_PER_MS));
        if (frame == 200)
            call(recording, 'b', 15 * NS_PER_MS);
        recording_play(recording, "-");
    }
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    const struct slow_call *hitch = slow_call_of(snapshot, "a", 0);
    ck_assert_uint_eq(hitch->number, 200);
    assert_contains(tree_of(snapshot, hitch), "ab 15/0/0");
    ck_assert_uint_eq(snapshot->slow_call_count, SLOW_CALLS_LIMIT);

    uint64_t count = 0, points = 0;
    bool strip_has_it = false, timeline_has_it = false;
    for (size_t i = 0; i < snapshot->strip_point_count; i++) {
        const struct strip_point *point = &snapshot->strip_points[i];
        count += point->function == hitch->function ? point->count : 0;
        points += point->function == hitch->function;
        strip_has_it |= point->elapsed_ns == hitch->elapsed_ns;
    }
    for (size_t i = 0; i < snapshot->slice_count; i++)
        timeline_has_it |= snapshot->slices[i].ns == hitch->elapsed_ns;
    ck_assert(strip_has_it && timeline_has_it);
    ck_assert_uint_eq(count, frames);
    ck_assert_uint_le(points, STRIP_POINTS);
    ck_assert_uint_le(snapshot->slice_count, SLICES_LIMIT);
}
END_TEST

START_TEST(chain_of_callers_is_listed_once)
{
    const struct snapshot *snapshot =
        played("+P +a +b 1000 +c +c +c +S _50" MS " - - - - - - - +d 9" MS " +e 9" MS " - -");
    const char *listed = "";
    for (size_t i = 0; i < snapshot->slow_call_count; i++)
        if (!snapshot->slow_calls[i].is_duplicate)
            listed = text_of("%s%s", listed, name_of(snapshot, snapshot->slow_calls[i].function));
    ck_assert_str_eq(listed, "ade");
    ck_assert_uint_eq(slow_call_of(snapshot, "c", 0)->number, 1);
    ck_assert_ptr_null(slow_call_of(snapshot, "c", 1));
}
END_TEST

START_TEST(callee_with_thousands_of_paths_keeps_its_time)
{
    struct recording *recording = recording_start();
    uint64_t random = 1;
    recording_play(recording, "+a 5" MS " +b");
    for (int i = 0; i < 20000; i++) {
        for (int depth = 0; depth < 3; depth++)
            recording_put(recording, RECORD_CALL,
                          FUNCTION_ID_FIRST + 3 + random_below(&random, 20));
        recording_play(recording, "1000 !3");
    }
    recording_play(recording, "- +c 4" MS " - -");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    const struct slow_call *call = slow_call_of(snapshot, "a", 0);
    ck_assert_uint_eq(call->parts_ns[PART_RUNNING], 29 * NS_PER_MS);
    assert_contains(tree_of(snapshot, call), "a 5/0/0, ab ");
    assert_contains(tree_of(snapshot, call), "ac 4/0/0");
    ck_assert_uint_le(recording->trace->profile.accumulator.track.threads[1].times.log.capacity,
                      2048);
}
END_TEST

static const char *suspensions_of(const struct snapshot *snapshot)
{
    const char *text = "";
    for (size_t i = 0; i < snapshot->suspension_count; i++) {
        const struct suspension *item = &snapshot->suspensions[i];
        for (uint32_t k = item->first_frame; k < item->first_frame + item->depth; k++)
            text = text_of("%s%s%" PRIu32, text,
                           name_of(snapshot, snapshot->suspended_frames[k].function),
                           snapshot->suspended_frames[k].line);
        text = text_of("%s x%" PRIu64 " %" PRIu64 "-%" PRIu64 ";", text, item->count,
                       item->shortest_ns / NS_PER_MS, item->longest_ns / NS_PER_MS);
    }
    return text;
}

START_TEST(suspended_coroutines_are_grouped_by_place)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+b {2 +a @1 +Y ] 9 [2 - @1 +Y ] 1" MS " {3 +a @2 +Y ] 2" MS
                              " {4 +a @1 +Y ] 4" MS);
    ck_assert_str_eq(suspensions_of(recording_snapshot(recording, false)),
                     "a1Y0 x2 4-7;a2Y0 x1 6-6;");
    recording_put(recording, RECORD_ABANDON, 2);
    ck_assert_str_eq(suspensions_of(recording_snapshot(recording, false)),
                     "a2Y0 x1 6-6;a1Y0 x1 4-4;");
    recording_play(recording, "] U");
    ck_assert_str_eq(suspensions_of(recording_snapshot(recording, false)), "");
}
END_TEST

START_TEST(call_has_a_slice_for_each_run_of_its_coroutine)
{
    const struct snapshot *snapshot =
        played("+a 1" MS " {2 +b 2" MS " +Y ] 3" MS " +c [2 - 4" MS " - ] - 5" MS);
    const char *text = "";
    for (size_t i = 0; i < snapshot->slice_count; i++) {
        const struct slice *slice = &snapshot->slices[i];
        text = text_of("%s%s%" PRIu32 " %" PRIu64 "+%" PRIu64 ";", text,
                       name_of(snapshot, slice->function), slice->depth,
                       slice->start_ns / NS_PER_MS, slice->ns / NS_PER_MS);
    }
    ck_assert_str_eq(text, "a0 0+15;b1 1+2;c1 6+4;b2 6+4;");
}
END_TEST

START_TEST(heap_has_a_bounded_history)
{
    struct recording *recording = recording_start();
    for (uint64_t ms = 1; ms <= 100000; ms++) {
        recording->now += NS_PER_MS;
        decoder_tick(recording->decoder, recording->now, &(struct gc_status){ .heap_bytes = ms });
    }
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    const struct heap_point *last = &snapshot->heap_points[snapshot->heap_point_count - 1];
    ck_assert_uint_le(snapshot->heap_point_count, HEAP_POINTS_LIMIT);
    ck_assert_uint_lt(snapshot->heap_points[0].bytes, 100);
    ck_assert_uint_gt(last->bytes, 99900);
    ck_assert_uint_eq(last->at_ns / NS_PER_MS, last->bytes);
}
END_TEST

START_TEST(figures_survive_windows_tracks_clocks_and_sums)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+a 2" MS " - +a 2" MS " - +a 2" MS " -");
    recording->trace->profile.run.elapsed_ns = recording->now;
    struct snapshot *earlier = snapshot_copy(recording_snapshot(recording, false));
    recording_play(recording, "+a 5" MS " -");
    recording_begin(recording, 0);
    recording_play(recording, "+a +C _9" MS " - -");
    const struct snapshot *all = recording_snapshot(recording, false);
    ck_assert_uint_eq(figure(all, "a", METRIC_P50), 2 * NS_PER_MS);
    ck_assert_uint_eq(figure(all, "a", METRIC_AVG_ELAPSED), 4 * NS_PER_MS);

    struct snapshot *recent = snapshot_copy(all);
    ck_assert(snapshot_subtract(recent, earlier) && snapshot_to_cpu_clock(recent));
    assert_sound(all);
    ck_assert_uint_eq(figure(recent, "a", METRIC_P50), 5 * NS_PER_MS);
    ck_assert_uint_eq(figure(recent, "a", METRIC_P99), 9 * NS_PER_MS);
    ck_assert_ptr_null(slow_call_of(recent, "a", 2));

    const uint32_t track = slow_call_of(all, "C", 0)->track;
    struct snapshot *part = snapshot_narrow(all, (const bool[]){ track == 0, track == 1 });
    assert_sound(part);
    ck_assert_uint_eq(figure(part, "a", METRIC_P50), 9 * NS_PER_MS);
    ck_assert_uint_eq(part->slow_call_count, 2);

    struct error error;
    struct merge *merge = merge_new();
    ck_assert(merge_add(merge, earlier, &error) && merge_add(merge, part, &error));
    struct snapshot *sum = merge_finish(merge, &error);
    assert_sound(sum);
    ck_assert_uint_eq(figure(sum, "a", METRIC_P50), 2 * NS_PER_MS);
    ck_assert_uint_eq(figure(sum, "a", METRIC_P99), 9 * NS_PER_MS);
    ck_assert_uint_eq(slow_call_of(sum, "a", 0)->track, 1);
    ck_assert_str_eq(tree_of(sum, slow_call_of(sum, "a", 0)), "a 0/0/0, aC 0/9/0");
    merge_free(merge);
    struct snapshot *const made[] = { earlier, recent, part, sum };
    for (size_t i = 0; i < ARRAY_LENGTH(made); i++)
        snapshot_free(made[i]);
}
END_TEST

START_TEST(samples_give_long_stretches_as_estimates)
{
    static struct profile profile;
    ck_assert(profile_init(&profile, CONTENT_SAMPLES | CONTENT_WAITING));
    profile_switch(&profile, profile_add_track(&profile));
    const struct sample_frame stack[] = { { .function = FUNCTION_HOST },
                                          { .function = FUNCTION_GC } };
    /* The gc has one sample, then eight and two. No sample stands for the time before the last. */
    for (uint64_t i = 0; i <= 20; i++) {
        const uint64_t from_ns = profile.origin_ns + (i < 20 ? 2 * i : 100) * NS_PER_MS;
        profile_add_timed_sample(
            &profile, stack, i == 2 || (i >= 5 && i < 15) ? 2 : 1,
            (struct duration){ 2 * NS_PER_MS, 0 },
            (struct sample_span){ from_ns, from_ns + 2 * NS_PER_MS, i == 13, 0 });
    }
    struct snapshot *snapshot = profile_snapshot(&profile, false);
    assert_sound(snapshot);
    const struct slow_call *calls = snapshot->slow_calls;
    ck_assert(snapshot->slow_call_count == 2 && calls[0].is_estimate && calls[1].is_estimate);
    ck_assert_uint_eq(calls[0].elapsed_ns, 40 * NS_PER_MS);
    ck_assert_uint_eq(calls[0].parts_ns[PART_GC], 22 * NS_PER_MS);
    ck_assert_uint_eq(calls[1].start_ns, 10 * NS_PER_MS);
    ck_assert_uint_eq(calls[1].elapsed_ns, 16 * NS_PER_MS);
    ck_assert_uint_eq(snapshot->slice_count, 5);
    ck_assert_uint_eq(snapshot->bucket_count, 0);
    snapshot_free(snapshot);
    profile_free(&profile);
}
END_TEST

START_TEST(estimate_tells_preempted_time_from_running)
{
    static struct profile profile;
    ck_assert(profile_init(&profile, CONTENT_SAMPLES | CONTENT_WAITING));
    profile_switch(&profile, profile_add_track(&profile));
    const struct sample_frame stack[] = { { .function = FUNCTION_HOST },
                                          { .function = FUNCTION_GC } };
    for (uint64_t i = 0; i <= 10; i++) {
        const uint64_t from_ns = profile.origin_ns + 4 * i * NS_PER_MS,
                       lost_ns = i > 0 ? 3 * NS_PER_MS : 0;
        profile_add_timed_sample(
            &profile, stack, i < 10 ? 2 : 1, (struct duration){ NS_PER_MS, 0 },
            (struct sample_span){ from_ns, from_ns + 4 * NS_PER_MS, false, lost_ns });
    }
    struct snapshot *snapshot = profile_snapshot(&profile, false);
    ck_assert_uint_eq(snapshot->slow_call_count, 1);
    ck_assert_uint_eq(snapshot->slow_calls->elapsed_ns, 40 * NS_PER_MS);
    ck_assert_uint_eq(snapshot->slow_calls->parts_ns[PART_PREEMPTED], 27 * NS_PER_MS);
    snapshot_free(snapshot);
    profile_free(&profile);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, elapsed_time_follows_the_rule, 0, ARRAY_LENGTH(examples));
    tcase_add_test(tests, slow_call_is_split_into_parts);
    tcase_add_test(tests, stop_is_no_part_of_a_call);
    tcase_add_test(tests, yield_to_a_scheduler_in_c_is_a_suspension);
    tcase_add_loop_test(tests, percentiles_are_close_at_any_scale, 0, 6);
    tcase_add_test(tests, buckets_meet_without_gaps);
    tcase_add_test(tests, percentile_among_short_calls_is_unknown);
    tcase_add_test(tests, calls_between_ticks_are_within_a_window);
    tcase_add_test(tests, early_hitch_outlasts_a_long_noisy_run);
    tcase_add_test(tests, chain_of_callers_is_listed_once);
    tcase_add_test(tests, callee_with_thousands_of_paths_keeps_its_time);
    tcase_add_test(tests, suspended_coroutines_are_grouped_by_place);
    tcase_add_test(tests, call_has_a_slice_for_each_run_of_its_coroutine);
    tcase_add_test(tests, heap_has_a_bounded_history);
    tcase_add_test(tests, figures_survive_windows_tracks_clocks_and_sums);
    tcase_add_test(tests, samples_give_long_stretches_as_estimates);
    tcase_add_test(tests, estimate_tells_preempted_time_from_running);
}
