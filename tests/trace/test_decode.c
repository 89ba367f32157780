/* What the numbers mean, on streams short enough to work out by hand. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "ring/ring.h"
#include "support/profiled.h"
#include "support/readers.h"
#include "support/recording.h"
#include "support/suite.h"

/* "NAME:CALLS/EXCL/INCL/MAX" for each row. */
static const char *table_of(const struct snapshot *snapshot)
{
    const char *text = "";
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const struct function *f = &snapshot->functions[i];
        if (function_has_row(f))
            text = text_of("%s%s%s:%ju/%ju/%ju/%ju", text, *text ? " " : "", f->name,
                           (uintmax_t)f->metrics[METRIC_CALLS], (uintmax_t)f->metrics[METRIC_EXCL],
                           (uintmax_t)f->metrics[METRIC_INCL], (uintmax_t)f->metrics[METRIC_MAX]);
    }
    return text;
}

static const char *path_of(const struct snapshot *snapshot, uint32_t node)
{
    const char *path = "";
    for (; node != 0; node = snapshot->nodes[node].parent)
        path = text_of("%s%s", snapshot->functions[snapshot->nodes[node].function].name, path);
    return path;
}

/* "PATH:CALLS/EXCL" for each node, in the order of their birth. */
static const char *tree_of(const struct snapshot *snapshot)
{
    const char *text = "";
    for (uint32_t i = 1; i < snapshot->node_count; i++)
        text = text_of("%s%s%s:%ju/%ju", text, *text ? " " : "", path_of(snapshot, i),
                       (uintmax_t)snapshot->node_metrics[METRIC_CALLS][i],
                       (uintmax_t)snapshot->node_metrics[METRIC_EXCL][i]);
    return text;
}

static const struct {
    const char *rule, *words, *table, *tree, *stack;
} examples[] = {
    { "a callee's time is its caller's inclusive cost", "+a 1 +b 10 - 2 +b 30 - -",
      "a:1/3/43/43 b:2/40/40/30", "a:1/3 ab:2/40", "" },
    { "recursion counts once", "+a 1 +a 2 +b 4 +a 8 - - - 16 -", "a:3/27/31/31 b:1/4/12/12",
      "a:1/17 aa:1/2 aab:1/4 aaba:1/8", "" },
    { "open calls count", "+a 1 +b 2 - +b 4", "a:1/1/7/7 b:2/6/6/4", "a:1/1 ab:2/6", "a b" },
    { "time outside all functions is nobody's", "5 +a 1 - 5", "a:1/1/1/1", "a:1/1", "" },
    { "a tail call is beneath its caller, and one return ends the chain", "+a +b 1 >c 2 >d 4 - 8",
      "a:1/8/15/15 b:1/1/7/7 c:1/2/6/6 d:1/4/4/4", "a:1/8 ab:1/1 abc:1/2 abcd:1/4", "a" },
    { "a tail call returns to its entry in the chain", "+a 1 >b 2 >a 4 >b 8 >b 16 -",
      "a:2/5/31/31 b:3/26/26/24", "a:2/5 ab:3/26", "" },
    { "but not to one in another chain", "+a 1 +b 2 >a 4 - 8", "a:2/13/15/15 b:1/2/6/6",
      "a:1/9 ab:1/2 aba:1/4", "a" },
    { "an error ends frames with their chains", "+a +P +b 1 >c 2 +E 4 !2 8 - 16",
      "a:1/16/31/31 b:1/1/7/7 c:1/2/6/6 E:1/4/4/4 P:1/8/15/15",
      "a:1/16 aP:1/8 aPb:1/1 aPbc:1/2 aPbcE:1/4", "a" },
    { "a suspended coroutine costs nothing", "+a +S {2 +c 1 ] - 100 +S [2 2 - ] 4 -",
      "a:1/100/107/107 c:1/3/3/3 S:2/4/7/6", "a:1/100 aS:2/4 aSc:1/3", "a" },
    { "it moves beneath each new resumer", "+a {2 +c +d 1 ] - +b [2 2",
      "a:1/0/1/1 b:1/0/2/2 c:1/0/3/3 d:1/3/3/3", "a:1/0 ac:1/0 acd:1/1 b:1/0 bc:0/0 bcd:0/2",
      "b c d" },
    { "recursion through coroutines counts once", "+a 1 {2 +a 2 {3 +a 4 ] 8 ] 16 [3 32 ]",
      "a:3/63/63/63", "a:1/17 aa:1/42 aaa:1/4", "a" },
    { "a thread that starts afresh has lost its frames", "+a {2 +b 1 ] {2 +c 2 - 4",
      "a:1/4/7/7 b:1/1/1/1 c:1/2/2/2", "a:1/4 ab:1/1 ac:1/2", "a" },
    { "an unseen call has a cost and no count", "=a 10 - +a 1 -", "a:1/11/11/10", "a:1/11", "" },
    { "a reset keeps open calls open", "+a 100 +b - +c 100 R 1 - 2", "a:0/2/3/3 c:0/1/1/1",
      "a:0/2 ac:0/1", "a" },
    { "and suspended ones suspended", "+a {2 +b 100 ] {3 +c 100 R 1 ] 2 [2 4",
      "a:0/2/7/7 b:0/4/4/4 c:0/1/1/1", "a:0/2 ac:0/1 ab:0/4", "a b" },
    { "overhead and pauses are nobody's", "+a 1 O 100 W 2 U 100 , 100 W 4", "a:1/7/7/7", "a:1/7",
      "a" },
    { "a tick gives all since the last to the function on top", "+a T 30 +b 70 . 10 - 90 . -",
      "a:1/100/200/200 b:1/100/100/100", "a:1/100 ab:1/100", "" },
    { "a tick in a stopwatch interval is ignored", "+a T 30 W +b 5 . 5 T - 70 . -",
      "a:1/100/110/110 b:1/10/10/10", "a:1/100 ab:1/10", "" },
    { "a tick may stand for time before the call", "T +a - +a - +a - +a 100 . - +a 100 . 50 . -",
      "a:5/250/250/50", "a:5/250", "" },
    { "ticks find a hot function's slow call", "T +a - +a - +a - +a 10 . 100 . 100 , -",
      "a:4/210/210/210", "a:4/210", "" },
    { "the stamp that ends a long silence settles it", "T +a 10 z 500 O - T +b 1 .",
      "a:1/510/510/510 b:1/1/1/1", "a:1/510 b:1/1", "b" },
    { "a silent stopwatch interval is not charged twice", "+a 10 , 10 z 10 -", "a:1/30/30/30",
      "a:1/30", "" },
};

START_TEST(figures_follow_the_rule)
{
    struct recording *recording = recording_start();
    recording_play(recording, examples[_i].words);
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(snapshot->notices, 0);
    assert_same_text(examples[_i].rule, table_of(snapshot), examples[_i].table);
    assert_same_text(examples[_i].rule, tree_of(snapshot), examples[_i].tree);
    assert_same_text(examples[_i].rule, stack_of(snapshot), examples[_i].stack);
}
END_TEST

/* A call's cost is shared by caller and callee: five to three, or evenly for a C function. */
static const struct {
    enum hook_cost cost;
    uint32_t ns;
    const char *words, *table;
    uint64_t overhead_ns;
} costings[] = {
    { COST_LUA_CALL, 16, "+b 25 - 35", "a:1/25/44/44 b:1/19/19/19", 16 },
    { COST_LUA_CALL, 10, "+B 25 - 35", "a:1/35/60/60 B:1/25/25/25", 0 },
    { COST_C_CALL, 20, "+B 25 - 35", "a:1/25/40/40 B:1/15/15/15", 20 },
    { COST_LUA_CALL, 10, "+b 2 - 1", "a:1/0/0/0 b:1/0/0/0", 3 },
    { COST_LUA_CALL, 16, "T +b - +b - +b 100 . - 100 .", "a:1/70/152/152 b:3/82/82/27", 48 },
    { COST_SWITCH, 30, "{2 10 +b 25 ] 35", "a:1/15/40/40 b:1/25/25/25", 30 },
    { COST_STAMP, 4, "4 +b 25 - 35 -", "a:1/31/52/52 b:1/21/21/21", 12 },
    { COST_STAMP, 0, "1 O 50 W 1 U 70 W", "a:1/2/2/2", 50 },
};

START_TEST(stray_word_does_not_pass_for_a_reset)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+a 5 -");
    recording_put(recording, RECORD_RESET, 0);
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(snapshot->notices, NOTICE_DAMAGED);
    ck_assert_uint_eq(snapshot->calls, 1);
}
END_TEST

START_TEST(hook_costs_are_subtracted_and_reported)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+a");
    struct costs_message costs = { .type = MESSAGE_COSTS };
    costs.costs[costings[_i].cost] = costings[_i].ns * COST_SCALE;
    recording_send(recording, &costs, sizeof costs, "");
    recording_play(recording, costings[_i].words);
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_str_eq(table_of(snapshot), costings[_i].table);
    ck_assert_uint_eq(snapshot->overhead_ns, costings[_i].overhead_ns);
}
END_TEST

START_TEST(overestimated_cost_does_not_swallow_a_later_slow_call)
{
    struct recording *recording = recording_start();
    const struct costs_message costs = { MESSAGE_COSTS, { [COST_LUA_CALL] = 100 * COST_SCALE } };
    recording_send(recording, &costs, sizeof costs, "");
    for (int i = 0; i < 100000; i++)
        recording_play(recording, "+a 10 -");
    recording_play(recording, "+a 1000000 -");
    ck_assert_uint_gt(row(recording_snapshot(recording, false), "a")->metrics[METRIC_MAX], 990000);
}
END_TEST

START_TEST(clock_steps_become_nanoseconds_and_never_run_backwards)
{
    struct recording *recording = recording_start();
    recording->decoder->attribution.rate = CLOCK_RATE_ONE / 4;
    recording_play(recording, "+a 400 +b");
    recording->now -= 40;
    recording_play(recording, "- 120 -");
    ck_assert_str_eq(table_of(recording_snapshot(recording, false)), "a:1/120/120/120 b:1/0/0/0");
}
END_TEST

START_TEST(frames_found_gone_are_not_charged)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+P +a 1 >b +E 2 ,");
    recording->decoder->attribution.frames_gone = 2;
    recording_play(recording, "100");
    ck_assert_str_eq(stack_of(recording_snapshot(recording, false)), "P");
    recording_play(recording, "100 !2 4 -");
    ck_assert_str_eq(table_of(recording_snapshot(recording, false)),
                     "a:1/1/3/3 b:1/0/2/2 E:1/2/2/2 P:1/204/207/207");
}
END_TEST

START_TEST(lap_has_its_own_longest_call)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+m +a 50 -");
    ck_assert_uint_eq(row(recording_snapshot(recording, true), "a")->metrics[METRIC_LAP_MAX], 50);
    recording_play(recording, "+a 7 -");
    const struct snapshot *snapshot = recording_snapshot(recording, true);
    ck_assert_uint_eq(row(snapshot, "a")->metrics[METRIC_LAP_MAX], 7);
    ck_assert_uint_eq(row(snapshot, "a")->metrics[METRIC_MAX], 50);
    ck_assert_uint_eq(row(snapshot, "m")->metrics[METRIC_LAP_MAX], 57);
}
END_TEST

START_TEST(short_timeline_is_exact)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+a 1 , 2 +b 4 - +c - 8 O 100 W +b 16");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    const char *spans = "";
    for (size_t i = 0; i < snapshot->span_count; i++)
        spans = text_of("%s%s@%ju ", spans, path_of(snapshot, snapshot->timeline[i].node),
                        (uintmax_t)snapshot->timeline[i].end_ns);
    ck_assert_str_eq(spans, "a@3 ab@7 a@15 ab@31 ");
}
END_TEST

START_TEST(long_timeline_is_bounded_and_keeps_the_shares)
{
    struct recording *recording = recording_start();
    for (int i = 0; i < 300000; i++)
        recording_play(recording, i < 150000 ? "+a 701 - +b 302 -" : "+c 701 - +b 302 -");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_le(snapshot->span_count, TIMELINE_SPANS);
    uint64_t node_ns[4] = { 0 }, began_ns = 0;
    for (size_t i = 0; i < snapshot->span_count; began_ns = snapshot->timeline[i++].end_ns)
        node_ns[snapshot->timeline[i].node] += snapshot->timeline[i].end_ns - began_ns;
    ck_assert_uint_eq(began_ns, snapshot->total_ns);
    for (size_t node = 1; node < ARRAY_LENGTH(node_ns); node++)
        ck_assert_double_eq_tol(
            (double)node_ns[node] / (double)snapshot->node_metrics[METRIC_EXCL][node], 1, 0.02);
}
END_TEST

START_TEST(full_tree_keeps_the_table_exact_until_a_reset_empties_it)
{
    struct recording *recording = recording_start();
    const uint32_t depth = PATHS_DEEP + PATHS_LIMIT + 1000;
    recording_play(recording, "+m");
    for (uint32_t i = 0; i < depth; i++)
        recording_play(recording, "+a 1");
    recording_put(recording, RECORD_UNWIND, depth);
    recording_play(recording, "+b 5 +c 7 - - {2 +d 9 ]");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(snapshot->notices, NOTICE_TREE_FULL);
    ck_assert_str_eq(table_of(snapshot),
                     text_of("a:%u/%u/%u/%u b:1/5/12/12 c:1/7/7/7 d:1/9/9/9 m:1/0/%u/%u", depth,
                             depth, depth, depth, depth + 21, depth + 21));
    /* The excess is gathered in one node, and the shallow paths after it still get their own. */
    const uint32_t last = (uint32_t)snapshot->node_count - 1;
    ck_assert_uint_eq(snapshot->nodes[last - 3].function, FUNCTION_OTHER_PATHS);
    ck_assert_uint_eq(snapshot->node_metrics[METRIC_CALLS][last - 3], 1001);
    ck_assert_uint_eq(snapshot->node_metrics[METRIC_EXCL][last - 3], 1001);
    ck_assert_str_eq(path_of(snapshot, last - 1), "mbc");
    ck_assert_str_eq(path_of(snapshot, last), "md");

    recording_play(recording, "R [2 3");
    snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(snapshot->notices, 0);
    ck_assert_str_eq(tree_of(snapshot), "m:0/0 md:0/3");
}
END_TEST

static const char *const nonsense[] = {
    "- -", "!2", "{1", "[1", "{3", "[9", "] ]", "] +b", "{2 >b", "+0", "+1", "+999", "=999",
};

START_TEST(nonsense_stops_the_profile_and_keeps_what_it_had)
{
    struct recording *recording = recording_start();
    recording_play(recording, text_of("+a 5 %s 100 +b 100", nonsense[_i]));
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(snapshot->notices, NOTICE_DAMAGED);
    ck_assert_str_eq(table_of(snapshot), "a:1/5/5/5");
}
END_TEST

enum {
    BATCH = 8192
};

/* Gives Z, the latest function, so many instructions, each on a line of its own. */
static void send_code(struct recording *recording, uint32_t count)
{
    static struct {
        uint32_t word;
        struct code_message message;
        struct instruction instructions[BATCH];
    } record = { .message = { MESSAGE_CODE } };
    const size_t words = sizeof record / sizeof record.word;
    record.word = record_word(RECORD_MESSAGE, sizeof record - sizeof record.word);
    for (uint32_t sent = 0; sent < count; sent += BATCH) {
        for (uint32_t i = 0; i < BATCH; i++)
            record.instructions[i] = (struct instruction){ .key = sent + i + 1, .length = 1 };
        decoder_feed(recording->decoder, (const uint32_t *)&record, words, words);
    }
}

static void step_through(struct recording *recording, uint32_t first, uint32_t end)
{
    for (uint32_t position = first; position < end; position++)
        recording_put(recording, RECORD_STEP, position);
}

static struct recording *start_with_lines(void)
{
    struct recording *recording = recording_start();
    recording_begin(recording, EXTRA_LINES);
    recording_play(recording, "+Z 5");
    return recording;
}

START_TEST(code_past_the_limit_leaves_the_table_exact)
{
    const uint32_t too_much = 1 << 24;
    struct recording *recording = start_with_lines();
    send_code(recording, too_much);
    step_through(recording, 0, 3);
    step_through(recording, too_much - 3, too_much);
    recording_play(recording, "+a 7 - -");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(snapshot->notices, NOTICE_CODE_FULL);
    ck_assert_uint_eq(snapshot->line_count, 3);
    ck_assert_str_eq(table_of(snapshot), "a:1/7/7/7 Z:1/5/12/12");
}
END_TEST

static void send_block(struct recording *recording, enum record_kind kind, struct block block)
{
    uint32_t words[RECORD_ALLOCATION_WORDS] = { 0 };
    const size_t count = kind == RECORD_ALLOCATE ? RECORD_ALLOCATION_WORDS : RECORD_BLOCK_WORDS;
    record_put_block(words, kind, block);
    decoder_feed(recording->decoder, words, count, count);
}

/* All blocks were allocated under the other white, so they have survived. */
static void send_sweep(struct recording *recording)
{
    send_block(recording, RECORD_SWEPT, (struct block){ 1, 0 });
}

START_TEST(blocks_keep_their_owners_at_any_spacing)
{
    const uint64_t size = (uint64_t)_i, first = 0x7000003F00;
    struct recording *recording = recording_start();
    recording_begin(recording, EXTRA_MEMORY);
    for (uint64_t i = 0; i < 600; i++) {
        recording_play(recording, i % 2 ? "+b" : "+a");
        send_block(recording, RECORD_ALLOCATE, (struct block){ first + i * size, size });
        recording_play(recording, "-");
    }
    for (uint64_t i = 0; i < 600; i += 2)
        send_block(recording, RECORD_FREE, (struct block){ first + i * size, size });
    send_sweep(recording);
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(row(snapshot, "a")->metrics[METRIC_LIVE], 0);
    ck_assert_uint_eq(row(snapshot, "b")->metrics[METRIC_LIVE], 300 * size);
}
END_TEST

START_TEST(figures_outlast_changes_of_mode)
{
    static const unsigned modes[] = { 0, EXTRA_LINES, EXTRA_OPCODES, EXTRA_MEMORY };
    struct recording *recording = recording_start();
    /* Each mode comes twice, in an order that the test's number gives. */
    for (int i = 0; i < 8; i++) {
        const unsigned extras = modes[(_i / 2 + (_i % 2 ? i : 8 - i)) % 4];
        recording_begin(recording, extras);
        recording_play(recording, "+Z");
        if (extras & (EXTRA_LINES | EXTRA_OPCODES)) {
            send_code(recording, 1);
            step_through(recording, 0, extras == EXTRA_LINES ? 2 : 3);
        }
        if (extras & EXTRA_MEMORY) {
            send_block(recording, RECORD_ALLOCATE, (struct block){ 4096, 100 });
            send_sweep(recording);
        }
        recording_play(recording, "10 -");
        ck_assert_uint_eq(row(recording_snapshot(recording, false), "Z")->metrics[METRIC_LIVE],
                          extras & EXTRA_MEMORY ? 100 : 0);
    }
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(snapshot->notices, 0);
    ck_assert_uint_eq(snapshot->contents, CONTENT_WAITING | CONTENT_ELAPSED | CONTENT_CALL_SITES |
                                              CONTENT_LINES | CONTENT_OPCODES | CONTENT_MEMORY |
                                              CONTENT_GROWTH);
    ck_assert_str_eq(table_of(snapshot), "Z:8/80/80/10");
    ck_assert_uint_eq(row(snapshot, "Z")->metrics[METRIC_ALLOC], 200);
    ck_assert_uint_eq(snapshot->line_count, 2);
    ck_assert_uint_eq(snapshot->lines[1].hits, 2);
    ck_assert_uint_eq(snapshot->lines[1].excl_ns, 20);
    ck_assert_uint_eq(snapshot->opcode_count, 3);
    ck_assert_uint_eq(snapshot->opcodes[2].count, 2);
    ck_assert_uint_eq(snapshot->opcodes[2].excl_ns, 20);
    ck_assert_uint_eq(snapshot->pair_count, 2);
}
END_TEST

static void limit_memory(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &limit), 0);
}

/* Memory runs out for the code, or else for the lines' figures. */
START_TEST(lack_of_memory_is_not_taken_for_too_much_code)
{
    skip_unless(!SANITIZED, "needs a build without sanitizers");
    const uint32_t instructions = 1 << 20;
    struct recording *recording = start_with_lines();
    if (_i == 1)
        send_code(recording, instructions);
    const rlim_t pages = strtoul(output_of("cat /proc/%d/statm", (int)getpid()), NULL, 10);
    limit_memory(pages * (rlim_t)getpagesize() + instructions);
    if (_i == 0)
        send_code(recording, instructions);
    step_through(recording, 0, instructions);
    limit_memory(RLIM_INFINITY);

    recording_play(recording, "+a 7");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_uint_eq(snapshot->notices, NOTICE_NO_MEMORY);
    ck_assert(!find_row(snapshot, "a"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, blocks_keep_their_owners_at_any_spacing, 1, 25);
    tcase_add_loop_test(tests, figures_outlast_changes_of_mode, 0, 8);
    tcase_add_test(tests, code_past_the_limit_leaves_the_table_exact);
    tcase_add_loop_test(tests, lack_of_memory_is_not_taken_for_too_much_code, 0, 2);
    tcase_add_test(tests, stray_word_does_not_pass_for_a_reset);
    tcase_add_loop_test(tests, figures_follow_the_rule, 0, ARRAY_LENGTH(examples));
    tcase_add_loop_test(tests, hook_costs_are_subtracted_and_reported, 0, ARRAY_LENGTH(costings));
    tcase_add_test(tests, overestimated_cost_does_not_swallow_a_later_slow_call);
    tcase_add_test(tests, clock_steps_become_nanoseconds_and_never_run_backwards);
    tcase_add_test(tests, frames_found_gone_are_not_charged);
    tcase_add_test(tests, lap_has_its_own_longest_call);
    tcase_add_test(tests, short_timeline_is_exact);
    tcase_add_test(tests, long_timeline_is_bounded_and_keeps_the_shares);
    tcase_add_test(tests, full_tree_keeps_the_table_exact_until_a_reset_empties_it);
    tcase_add_loop_test(tests, nonsense_stops_the_profile_and_keeps_what_it_had, 0,
                        ARRAY_LENGTH(nonsense));
}
