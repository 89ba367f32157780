/* Random streams: sensible ones against a naive model, and senseless ones against the decoder. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "ring/ring.h"
#include "support/profiled.h"
#include "support/recording.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    FUNCTIONS = 40,
    LUA_FUNCTIONS = 26,
    THREADS = 5,
    DEEPEST = 100,
    STEPS = 6000,
    STEPS_PER_LOOK = 300,
};

struct figures {
    uint64_t calls, excl_ns, incl_ns, max_ns;
};

struct call {
    uint32_t function;
    bool is_tail;
    uint32_t line; /* of its caller; 0 if that is not known */
    uint64_t ns;
};

struct thread {
    struct call calls[DEEPEST];
    size_t depth;
    bool running;
};

/* What a random stream is like. Of a thousand steps, so many are calls and tail calls. */
static const struct shape {
    uint32_t functions, deepest, calls, tail_calls;
    size_t most_nodes; /* 0 for the usual limit */
} shapes[] = {
    { 6, 10, 300, 150, 0 },
    { 2, DEEPEST, 480, 0, 0 },
    { FUNCTIONS, DEEPEST, 40, 680, 0 },
    { 6, 10, 300, 150, 40 },
    { FUNCTIONS, DEEPEST, 430, 50, 300 },
};

/* It walks every running frame at every step. Its thread N is the stream's N + 1. */
static struct {
    const struct shape *shape;
    struct thread threads[THREADS];
    size_t thread_count;
    bool has_one_thread;
    struct thread *chain[THREADS];
    size_t chain_length;
    struct figures functions[FUNCTION_ID_FIRST + FUNCTIONS];
    uint64_t lines[FUNCTION_ID_FIRST + FUNCTIONS][RECORDING_LINES + 1];
    struct map paths_by_hash;
    struct figures paths[2 * STEPS];
} model;

static struct thread *running(void)
{
    return model.chain[model.chain_length - 1];
}

/* Outermost first; returns how many. */
static size_t list_running_calls(struct call *calls[THREADS * DEEPEST])
{
    size_t count = 0;
    for (size_t link = 0; link < model.chain_length; link++)
        for (size_t i = 0; i < model.chain[link]->depth; i++)
            calls[count++] = &model.chain[link]->calls[i];
    return count;
}

static void add_to_top(uint64_t calls_made, uint64_t ns)
{
    struct call *calls[THREADS * DEEPEST];
    const size_t count = list_running_calls(calls);
    if (count == 0)
        return;
    uint64_t hash = 0;
    bool seen[ARRAY_LENGTH(model.functions)] = { false };
    bool seen_lines[ARRAY_LENGTH(model.functions)][RECORDING_LINES + 1] = { { false } };
    for (size_t i = 1; i < count; i++) {
        bool *seen_line = &seen_lines[calls[i - 1]->function][calls[i]->line];
        model.lines[calls[i - 1]->function][calls[i]->line] += *seen_line ? 0 : ns;
        *seen_line = true;
    }
    for (size_t i = 0; i < count; i++) {
        struct figures *function = &model.functions[calls[i]->function];
        hash = hash_word(hash, calls[i]->function);
        function->incl_ns += seen[calls[i]->function] ? 0 : ns;
        seen[calls[i]->function] = true;
        calls[i]->ns += ns;
        if (calls[i]->ns > function->max_ns)
            function->max_ns = calls[i]->ns;
    }
    if (!map_get(&model.paths_by_hash, hash))
        map_put(&model.paths_by_hash, hash, (uint32_t)model.paths_by_hash.count + 1);
    struct figures *tops[] = { &model.functions[calls[count - 1]->function],
                               &model.paths[map_get(&model.paths_by_hash, hash)] };
    for (size_t i = 0; i < ARRAY_LENGTH(tops); i++) {
        tops[i]->calls += calls_made;
        tops[i]->excl_ns += ns;
    }
}

static void call(struct recording *recording, enum record_kind kind, uint32_t function,
                 uint32_t position)
{
    struct thread *thread = running();
    if (thread->depth == model.shape->deepest || (kind == RECORD_TAIL_CALL && thread->depth == 0))
        return;
    recording->position = position;
    recording_put(recording, kind, function);
    const bool is_from_lua = thread->depth > 0 && thread->calls[thread->depth - 1].function <
                                                      FUNCTION_ID_FIRST + LUA_FUNCTIONS;
    const uint32_t line = is_from_lua ? position : 0;
    size_t earlier = kind == RECORD_TAIL_CALL ? thread->depth : 0;
    while (earlier > 0 && thread->calls[earlier - 1].function != function)
        earlier = thread->calls[earlier - 1].is_tail ? earlier - 1 : 0;
    if (earlier > 0)
        thread->depth = earlier;
    else
        thread->calls[thread->depth++] =
            (struct call){ function, kind == RECORD_TAIL_CALL, line, 0 };
    add_to_top(kind != RECORD_ENTER, 0);
}

static void leave(struct recording *recording, uint32_t most)
{
    struct thread *thread = running();
    uint32_t left = 0;
    while (left < most && thread->depth > 0)
        left += !thread->calls[--thread->depth].is_tail;
    if (left > 0)
        recording_put(recording, most == 1 ? RECORD_RETURN : RECORD_UNWIND, most == 1 ? 0 : left);
}

static void resume(struct recording *recording, uint32_t index, bool afresh)
{
    struct thread *thread = &model.threads[index];
    if (index > model.thread_count || thread->running)
        return;
    afresh |= index == model.thread_count;
    model.thread_count += index == model.thread_count;
    recording_put(recording, afresh ? RECORD_START : RECORD_RESUME, index + 1);
    thread->depth = afresh ? 0 : thread->depth;
    thread->running = true;
    model.chain[model.chain_length++] = thread;
}

static void suspend(struct recording *recording)
{
    if (model.chain_length == 1)
        return;
    recording_put(recording, RECORD_SUSPEND, 0);
    running()->running = false;
    model.chain_length--;
}

static void reset(struct recording *recording)
{
    recording_play(recording, "R");
    memset(model.functions, 0, sizeof model.functions);
    memset(model.lines, 0, sizeof model.lines);
    memset(model.paths, 0, sizeof model.paths);
    for (size_t thread = 0; thread < THREADS; thread++)
        for (size_t i = 0; i < DEEPEST; i++)
            model.threads[thread].calls[i].ns = 0;
}

static void take_random_step(struct recording *recording, uint64_t *random)
{
    const uint32_t choice = random_below(random, 1000);
    const uint32_t function = FUNCTION_ID_FIRST + random_below(random, model.shape->functions);
    if (choice < model.shape->calls)
        call(recording, choice < 10 ? RECORD_ENTER : RECORD_CALL, function,
             choice < 10 ? 0 : choice % (RECORDING_LINES + 1));
    else if (choice < model.shape->calls + model.shape->tail_calls)
        call(recording, RECORD_TAIL_CALL, function, RECORDING_LINES);
    else if (choice < 750)
        leave(recording, choice < 720 ? 1 : 3);
    else if (choice < 900 && !model.has_one_thread)
        resume(recording, random_below(random, THREADS), choice < 750 + 200 / model.shape->deepest);
    else if (choice < 999)
        suspend(recording);
    else
        reset(recording);
}

static struct recording *start_model(int seed)
{
    model.shape = &shapes[seed % ARRAY_LENGTH(shapes)];
    ck_assert(map_init(&model.paths_by_hash));
    model.chain[model.chain_length++] = &model.threads[model.thread_count++];
    running()->running = true;
    return recording_start();
}

static void compare_with_model(const struct snapshot *snapshot, bool with_longest_calls)
{
    ck_assert_uint_eq(snapshot->notices & ~(model.shape->most_nodes ? NOTICE_TREE_FULL : 0U), 0);
    for (size_t i = 0; i < ARRAY_LENGTH(model.functions); i++) {
        const struct function *function = &snapshot->functions[i];
        ck_assert_uint_eq(function->metrics[METRIC_CALLS], model.functions[i].calls);
        ck_assert_uint_eq(function->metrics[METRIC_EXCL], model.functions[i].excl_ns);
        ck_assert_uint_eq(function->metrics[METRIC_INCL], model.functions[i].incl_ns);
        if (with_longest_calls)
            ck_assert_uint_eq(function->metrics[METRIC_MAX], model.functions[i].max_ns);
    }
    static uint64_t hashes[STEPS * DEEPEST];
    for (size_t i = 1; i < snapshot->node_count; i++) {
        const struct node *node = &snapshot->nodes[i];
        hashes[i] = hash_word(hashes[node->parent], node->function);
        if (node->function == FUNCTION_OTHER_PATHS)
            continue;
        const struct figures *path = &model.paths[map_get(&model.paths_by_hash, hashes[i])];
        if (snapshot->node_metrics[METRIC_CALLS][i] != path->calls ||
            snapshot->node_metrics[METRIC_EXCL][i] != path->excl_ns)
            ck_abort_msg("node %zu differs from the model", i);
    }
    struct call *calls[THREADS * DEEPEST];
    const size_t depth = list_running_calls(calls);
    ck_assert_uint_eq(snapshot->stack_depth, depth);
    for (size_t i = 0; i < depth; i++)
        ck_assert_uint_eq(snapshot->stack[i], calls[i]->function);
}

/* With a tick after every step, the two clocks must give the same costs. */
START_TEST(profile_agrees_with_the_model)
{
    struct recording *recording = start_model(_i);
    uint64_t random = (uint64_t)_i;
    const bool both_clocks = _i % 2;
    for (int step = 1; step <= STEPS; step++) {
        /* The limit is on the count of nodes less this, so the tree fills early. */
        if (model.shape->most_nodes)
            recording->decoder->profile->accumulator.paths.deep_count =
                model.shape->most_nodes - PATHS_LIMIT;
        take_random_step(recording, &random);
        if (both_clocks)
            recording_play(recording, random_below(&random, 2) ? "T" : "W");
        const uint64_t ns = random_below(&random, 1000);
        recording->now += ns;
        add_to_top(0, ns);
        recording_play(recording, ".");
        if (step % STEPS_PER_LOOK == 0)
            compare_with_model(recording_snapshot(recording, step % 2), !both_clocks);
    }
}
END_TEST

START_TEST(lines_have_the_time_of_their_calls_once)
{
    struct recording *recording = start_model(_i);
    model.has_one_thread = true;
    uint64_t random = (uint64_t)_i, seen_ns = 0;
    for (int step = 1; step <= STEPS; step++) {
        take_random_step(recording, &random);
        const uint64_t ns = random_below(&random, 3) ? 0 : random_below(&random, 1000);
        recording->now += ns;
        add_to_top(0, ns);
        if (step % STEPS_PER_LOOK != 0)
            continue;
        const struct snapshot *snapshot = recording_snapshot(recording, false);
        uint64_t expected_ns = 0;
        for (size_t function = 0; function < ARRAY_LENGTH(model.lines); function++)
            for (size_t line = 1; line <= RECORDING_LINES; line++)
                expected_ns += model.lines[function][line];
        seen_ns += expected_ns;
        for (const struct line *line = snapshot->lines;
             line < snapshot->lines + snapshot->line_count; line++) {
            ck_assert_uint_eq(line->incl_ns, model.lines[line->function][line->line]);
            expected_ns -= line->incl_ns;
        }
        ck_assert_uint_eq(expected_ns, 0);
    }
    ck_assert_uint_gt(seen_ns, 0);
}
END_TEST

/* The slices are in order of their starts, so those around one are still on `open`. */
static void assert_slices_nest(const struct snapshot *snapshot)
{
    static const struct slice *open[THREADS * DEEPEST + 1];
    size_t count = 0;
    for (size_t i = 0; i < snapshot->slice_count; i++) {
        const struct slice *slice = &snapshot->slices[i];
        while (count > 0 && open[count - 1]->start_ns + open[count - 1]->ns <= slice->start_ns)
            count--;
        const struct slice *outer = count > 0 ? open[count - 1] : NULL;
        if (outer && (slice->depth <= outer->depth ||
                      slice->start_ns + slice->ns > outer->start_ns + outer->ns))
            ck_abort_msg("slice %zu overlaps another without lying within it", i);
        open[count++] = slice;
    }
}

START_TEST(snapshots_stay_sound_whatever_the_timing)
{
    static const char *const timings[] = { "W", "T", "T", "O",     "U",    ".",
                                           ".", ",", "z", "_9000", "~9000" };
    struct recording *recording = start_model(_i);
    uint64_t random = (uint64_t)_i;
    struct costs_message costs = { .type = MESSAGE_COSTS };
    for (size_t i = 0; i < COST_COUNT; i++)
        costs.costs[i] = random_below(&random, (size_t)200 * COST_SCALE);
    recording_send(recording, &costs, sizeof costs, "");
    for (int step = 1; step <= STEPS; step++) {
        take_random_step(recording, &random);
        if (random_below(&random, 8) == 0)
            recording->decoder->attribution.frames_gone = random_below(&random, DEEPEST);
        recording->now += random_below(&random, _i % 2 ? 2000 : 600000);
        if (random_below(&random, 16) == 0)
            decoder_tick(recording->decoder, recording->now,
                         &(struct gc_status){ .is_in_gc = true });
        recording_play(recording, timings[random_below(&random, ARRAY_LENGTH(timings))]);
        if (step % STEPS_PER_LOOK != 0)
            continue;
        ck_assert_uint_eq(recording_snapshot(recording, step % 2)->notices, 0);
        assert_slices_nest(recording->snapshot);
    }
}
END_TEST

/* Mostly small numbers and known kinds, or the first word would nearly always be refused. */
static uint32_t plausible_word(uint64_t *random)
{
    const uint32_t small = random_below(random, 8);
    switch (random_below(random, 8)) {
    case 0:
        return random_below(random, UINT32_MAX);
    case 1:
    case 2:
    case 3:
        return small;
    case 4:
        return record_word(RECORD_MESSAGE, random_below(random, 64));
    default:
        return record_word(random_below(random, 1U << RECORD_KIND_BITS) / (1 + small % 2), small);
    }
}

START_TEST(any_words_leave_a_sound_profile)
{
    static const unsigned extras[] = { 0, EXTRA_LINES | EXTRA_MEMORY, EXTRA_OPCODES };
    struct recording *recording = recording_start();
    struct decoder *decoder = recording->decoder;
    recording_begin(recording, extras[_i % ARRAY_LENGTH(extras)]);
    uint64_t random = (uint64_t)_i, calls = 0;
    for (int round = 1; round <= 40000; round++) {
        /* Exactly as long as it says, so that a sanitizer sees any read past the end. */
        const size_t count = 1 + random_below(&random, 20);
        uint32_t *words = malloc(count * sizeof *words);
        for (size_t i = 0; words && i < count; i++)
            words[i] = plausible_word(&random);
        decoder->latest_possible = recording->now += 1000;
        if (!words || (decoder_feed(decoder, words, count, count) != count && !decoder->is_waiting))
            ck_abort_msg("round %d did not use its words", round);
        free(words);
        /* Going on past the damage takes the decoder into deeper states. */
        decoder->profile->notices = 0;
        decoder->has_failed = false;
        if (!decoder->state)
            recording_begin(recording, extras[_i % ARRAY_LENGTH(extras)]);
        recording_play(recording, ",");
        if (round % 100 == 0)
            calls += recording_snapshot(recording, false)->calls;
    }
    ck_assert_uint_gt(calls, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, profile_agrees_with_the_model, 0, 60);
    tcase_add_loop_test(tests, lines_have_the_time_of_their_calls_once, 0, 15);
    tcase_add_loop_test(tests, snapshots_stay_sound_whatever_the_timing, 0, 24);
    tcase_add_loop_test(tests, any_words_leave_a_sound_profile, 0, 12);
}
