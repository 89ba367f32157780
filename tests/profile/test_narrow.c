/*
 * Random events for many tracks go into one profile, and each track's also into a profile of its
 * own. A snapshot that is narrowed to some tracks must equal the sum of their own profiles.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "analysis/history.h"
#include "base/clock.h"
#include "profile/call_times.h"
#include "profile/charges.h"
#include "profile/cpu_clock.h"
#include "profile/difference.h"
#include "profile/narrow.h"
#include "profile/profile.h"
#include "profile/snapshot_tracks.h"
#include "support/digest.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    MOST_TRACKS = 130, /* past the limit of finished tracks, and of folded ones */
    MOST_ALIVE = 4,
    FUNCTIONS = 6,
    COMMANDS = 32,
    BUSY_PROCESSES = 4,
    TRACED = CONTENT_LINES | CONTENT_OPCODES | CONTENT_MEMORY | CONTENT_GROWTH | CONTENT_WAITING |
             CONTENT_CALL_SITES | CONTENT_GC | CONTENT_ELAPSED,
    SAMPLED = CONTENT_SAMPLES | CONTENT_WAITING | CONTENT_CALL_SITES,
};

struct state {
    struct profile *own;
    struct track *in_all, *in_own; /* NULL once it has finished */
    struct track_summary identity;
    struct snapshot *earlier; /* of its own profile, at the run's mark */
    bool is_forgotten;        /* it finished before a reset */
};

struct run {
    uint64_t random;
    struct profile *all;
    struct snapshot *earlier;
    struct state states[MOST_TRACKS], *alive[MOST_ALIVE];
    size_t state_count, alive_count;
};

static uint32_t first_function;

static struct profile *new_profile(unsigned contents)
{
    struct profile *profile = calloc(1, sizeof *profile);
    ck_assert(profile && profile_init(profile, contents));
    first_function = profile_gc_function(profile) + 1;
    const uint32_t source =
        profile_add_source(profile, &(struct source_description){ .key = 1, .name = { "=a", 2 } });
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        const struct function_description function = { .key = i + 1,
                                                       .source = i ? source : PROFILE_C_SOURCE,
                                                       .name = { &"abcdef"[i], 1 } };
        profile_add_function(profile, &function);
    }
    profile->run.is_running = true;
    return profile;
}

static struct duration random_time(uint64_t *random)
{
    const uint64_t ns = 1 + random_below(random, 1000);
    return (struct duration){ ns, ns * random_below(random, 3) / 2 };
}

static void add_sample(struct profile *profile, uint64_t *random)
{
    struct sample_frame stack[4] = { 0 };
    const size_t depth = 1 + random_below(random, 4);
    for (size_t i = 0; i < depth; i++) {
        stack[i].function = first_function + random_below(random, FUNCTIONS);
        stack[i].line = random_below(random, 3);
    }
    stack[depth - 1].code = (enum frame_code)random_below(random, FRAME_CODE_WITH_INLINED + 1);
    if (stack[depth - 1].function == first_function) /* the C function */
        stack[depth - 1].code = FRAME_CODE_OTHER;
    const struct duration time = random_time(random);
    profile_add_sample(profile, stack, depth, time, 1 + random_below(random, 2));
}

static void add_step(struct accumulator *accumulator, uint64_t *random)
{
    struct frame *top = accumulator->track.top;
    const bool is_opcode = random_below(random, 2);
    const uint16_t key = (uint16_t)(1 + random_below(random, 3));
    if (top->function == first_function)
        return;
    top->step = steps_find_row(&accumulator->steps, top->function, key, is_opcode);
    accumulator_row(accumulator, top->step)->count++;
    if (is_opcode)
        accumulator_pair(accumulator, steps_find_pair(&accumulator->steps, top->function, key, 0))
            ->count++;
    else
        accumulator_row(accumulator, top->step)->c_calls++;
}

static void add_block(struct profile *profile, uint64_t *random)
{
    const struct frame *top = profile->accumulator.track.top;
    const struct heap_block block = { 4096 + 16 * (uint64_t)random_below(random, 8), 40 };
    struct heap *heap = tracks_heap(&profile->tracks);
    heap_release(heap, block);
    const uint32_t row = charges_find_running_line(&profile->accumulator,
                                                   SITE_IS_LINE | (1 + random_below(random, 3)));
    ck_assert(heap_allocate(heap, block, false, false,
                            (struct heap_origin){ top->function, top->node, row }));
    if (random_below(random, 2))
        ck_assert(heap_end_sweep(heap, (struct heap_sweep){ .white = true }));
}

static void add_traced_event(struct profile *profile, uint64_t *random)
{
    struct accumulator *accumulator = &profile->accumulator;
    if (accumulator->track.thread == ACCUMULATOR_HOST)
        ck_assert(accumulator_resume(accumulator, ACCUMULATOR_HOST + 1, true));
    const struct duration time = random_time(random);
    const uint32_t kind = accumulator_is_empty(accumulator) ? 0 : random_below(random, 9);
    if (kind < 2) {
        const uint32_t site = SITE_IS_LINE | (1 + random_below(random, 3));
        ck_assert(
            accumulator_enter(accumulator, first_function + random_below(random, FUNCTIONS), site));
        accumulator_count(accumulator);
    } else if (kind < 4) {
        accumulator_return(accumulator);
    } else if (kind < 6) {
        /* The wall clock runs faster, so that calls fall in many buckets. */
        const uint64_t ns = 1000 * time.ns;
        call_times_advance(accumulator, accumulator->track.times.now.moment_ns + ns, 0, 0);
        call_times_begin(accumulator, accumulator->track.top, ns);
        charges_add(accumulator, accumulator->track.top, time);
        charges_measure(accumulator, accumulator->track.top, time, time, true);
    } else if (kind == 6) {
        add_step(accumulator, random);
    } else if (kind == 7) {
        add_block(profile, random);
    } else {
        profile_charge_gc(profile, NULL, 0, time);
        charges_measure(accumulator, accumulator->track.top, time, time, true);
    }
}

static void feed(struct profile *profile, struct track *track, uint64_t random)
{
    profile_switch(profile, track);
    for (uint32_t count = random_below(&random, 12); count > 0; count--)
        (profile->contents & CONTENT_SAMPLES ? add_sample : add_traced_event)(profile, &random);
    track->summary.overhead_ns += random_below(&random, 9);
    track->summary.preempted_ns += random_below(&random, 9);
    track->summary.cpu_ns += random_below(&random, 9);
    track->summary.gc_cycles += random_below(&random, 2);
    track->summary.heap_bytes = 1000 + random_below(&random, 9);
}

static void add_state(struct run *run)
{
    struct state *state = run->alive[run->alive_count++] = &run->states[run->state_count++];
    state->own = new_profile(run->all->contents);
    state->in_own = profile_add_track(state->own);
    state->in_all = profile_add_track(run->all);
    const uint32_t command = random_below(&run->random, COMMANDS);
    snprintf(state->in_all->summary.command, TRACK_COMMAND_SIZE, "lua %u", command);
    /* A few of the commands have a process with many states. */
    state->in_all->summary.pid =
        command < BUSY_PROCESSES ? (int32_t)command + 1 : 100 + (int32_t)run->state_count;
    state->in_all->summary.state = command < BUSY_PROCESSES ? (uint32_t)run->state_count : 1;
    state->identity = state->in_all->summary;
}

static void set_mark(struct run *run, bool is_set)
{
    snapshot_free(run->earlier);
    run->earlier = is_set ? profile_snapshot(run->all, true) : NULL;
    for (struct state *state = run->states; state < run->states + run->state_count; state++) {
        snapshot_free(state->earlier);
        state->earlier = is_set ? profile_snapshot(state->own, true) : NULL;
    }
}

static void reset(struct run *run)
{
    set_mark(run, false);
    profile_reset(run->all);
    for (struct state *state = run->states; state < run->states + run->state_count; state++) {
        profile_reset(state->own);
        state->is_forgotten = !state->in_all;
    }
}

static void step(struct run *run)
{
    const uint32_t kind = run->alive_count ? random_below(&run->random, 8) : 0;
    const size_t place = random_below(&run->random, MAX(run->alive_count, 1));
    struct state *state = run->alive[place];
    if (kind == 0 && run->alive_count < MOST_ALIVE) {
        add_state(run);
    } else if (kind == 1) {
        profile_finish_track(run->all, state->in_all);
        profile_finish_track(state->own, state->in_own);
        state->in_all = state->in_own = NULL;
        run->alive[place] = run->alive[--run->alive_count];
    } else {
        const uint64_t random = random_below(&run->random, UINT32_MAX);
        feed(run->all, state->in_all, random);
        feed(state->own, state->in_own, random);
    }
}

static void assert_same_calls(const struct snapshot *part, const struct snapshot *own,
                              bool was_reset)
{
    ck_assert_uint_eq(part->heap_bytes, own->heap_bytes);
    ck_assert_uint_eq(part->stack_depth, own->stack_depth);
    ck_assert_mem_eq(part->stack, own->stack, own->stack_depth * sizeof *own->stack);
    for (size_t i = 0; i < own->function_count; i++) {
        const uint64_t *got = part->functions[i].metrics, *wanted = own->functions[i].metrics;
        ck_assert(part->functions[i].on_stack == own->functions[i].on_stack);
        /* A snapshot does not say which calls began before a reset and so raise the average. */
        if (was_reset || part->is_difference)
            continue;
        ck_assert_uint_eq(got[METRIC_MAX], wanted[METRIC_MAX]);
        ck_assert_uint_eq(got[METRIC_CPU_MAX], wanted[METRIC_CPU_MAX]);
    }
}

static struct snapshot *snapshot_since(struct profile *profile, const struct snapshot *earlier)
{
    struct snapshot *snapshot = profile_snapshot(profile, false);
    ck_assert(snapshot && (!earlier || snapshot_subtract(snapshot, earlier)));
    return snapshot;
}

/* Narrows to `count` tracks from `first` on, and adds the result to `sum`. */
static void check_tracks(struct run *run, const struct snapshot *all, size_t first, size_t count,
                         uint64_t sum[DIGEST_PARTS])
{
    bool is_chosen[MOST_TRACKS + 1] = { 0 };
    memset(&is_chosen[first], true, count);
    struct snapshot *part = snapshot_narrow(all, is_chosen);
    ck_assert(part && part->track_count == count);
    uint64_t expected[DIGEST_PARTS] = { 0 }, summed_ns = 0, summed_calls = 0;
    bool all_are_alive = true;
    for (struct state *state = run->states; state < run->states + run->state_count; state++) {
        if (state->is_forgotten || !is_chosen[snapshot_find_track(all, &state->identity)])
            continue;
        struct snapshot *own =
            snapshot_since(state->own, all->is_difference ? state->earlier : NULL);
        digest_add(own, expected);
        all_are_alive &= state->in_all != NULL;
        if (count == 1 && part->tracks->count == 1)
            assert_same_calls(part, own, all->resets > 0);
        snapshot_free(own);
    }
    /* What a finished track left live is gone once another has begun. Peaks do not add up. */
    assert_digest(part, expected, all_are_alive ? IN_PEAK_BYTES : IN_LIVE_BYTES);
    digest_add(part, sum);

    ck_assert(snapshot_to_cpu_clock(part));
    assert_verified(part);
    for (size_t i = 0; i < count; i++) {
        summed_ns += part->tracks[i].total_ns;
        summed_calls += part->tracks[i].calls;
    }
    ck_assert_uint_eq(summed_ns, part->total_ns);
    ck_assert_uint_eq(summed_calls, part->calls);
    snapshot_free(part);
}

static void check(struct run *run, const struct snapshot *earlier)
{
    struct snapshot *all = snapshot_since(run->all, earlier);
    uint64_t sum[DIGEST_PARTS] = { 0 };
    for (size_t first = 0, count; first < all->track_count; first += count) {
        count = random_below(&run->random, 4) ? 1 : MIN(3, all->track_count - first);
        check_tracks(run, all, first, count, sum);
    }
    assert_digest(all, sum, IN_PEAK_BYTES);
    snapshot_free(all);
}

static void free_profile(struct profile *profile)
{
    profile_free(profile);
    free(profile);
}

START_TEST(tracks_have_their_own_figures)
{
    static struct run run;
    run.random = (uint64_t)_i;
    run.all = new_profile(
        (const unsigned[]){ TRACED, TRACED, SAMPLED, SAMPLED | CONTENT_JIT }[_i / 2 % 4]);
    for (unsigned steps = 1; run.state_count < MOST_TRACKS; steps++) {
        step(&run);
        if (_i % 2 && run.state_count < 20 && random_below(&run.random, 40) == 0)
            reset(&run);
        if (random_below(&run.random, steps / 2 + 2) == 0 || steps % 256 == 0) {
            check(&run, NULL);
            check(&run, run.earlier);
            set_mark(&run, true);
        }
    }
    ck_assert_uint_gt(run.all->tracks.folded.count, 16);
    check(&run, NULL);
    check(&run, run.earlier);
    set_mark(&run, false);
    free_profile(run.all);
    for (size_t i = 0; i < run.state_count; i++)
        free_profile(run.states[i].own);
}
END_TEST

/* Each second, one track runs for 3 ns; the other does for 5 ns, but only at first. */
START_TEST(recent_figures_can_be_narrowed)
{
    struct profile *profile = new_profile(SAMPLED);
    struct track *tracks[] = { profile_add_track(profile), profile_add_track(profile) };
    struct history history = { 0 };
    for (uint64_t second = 1; second <= 10; second++) {
        for (size_t i = 0; i < (second < 3 ? 2U : 1U); i++) {
            profile_switch(profile, tracks[i]);
            profile_add_sample(profile, &(struct sample_frame){ .function = first_function }, 1,
                               (struct duration){ i ? 5 : 3, 0 }, 1);
        }
        profile->run.elapsed_ns = second * NS_PER_SECOND;
        ck_assert(history_add(&history, profile_snapshot(profile, true)));
    }
    struct snapshot *recent = history_recent(&history);
    for (size_t i = 0; i < 2; i++) {
        struct snapshot *part = snapshot_narrow(recent, (const bool[]){ i == 0, i == 1 });
        assert_verified(part);
        ck_assert_uint_eq(part->total_ns, i ? 0 : 12);
        ck_assert_uint_eq(part->span_count ? part->timeline[part->span_count - 1].end_ns : 0,
                          part->total_ns);
        snapshot_free(part);
    }
    snapshot_free(recent);
    history_free(&history);
    free_profile(profile);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tracks_have_their_own_figures, 0, seed_count(8));
    tcase_add_test(tests, recent_figures_can_be_narrowed);
}
