/* Waiting, preemption, long calls and calling lines, on streams short enough to work out by hand.
 */
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/profiled.h"
#include "support/recording.h"
#include "support/suite.h"

/* The words of an example, with each number of microseconds turned into nanoseconds. */
static const struct snapshot *play_in_microseconds(const char *words)
{
    struct recording *recording = recording_start();
    while (*words) {
        const int length = (int)strcspn(words, " ");
        const bool is_time = strchr("_~^0123456789", *words);
        recording_play(recording, text_of("%.*s%s", length, words, is_time ? "000" : ""));
        words += length + (words[length] == ' ');
    }
    return recording_snapshot(recording, false);
}

static uintmax_t microseconds(uint64_t ns)
{
    return (ns + NS_PER_US / 2) / NS_PER_US;
}

/* "NAME:FIRST/SECOND" for each row. */
static const char *table_of(const struct snapshot *snapshot, enum metric first, enum metric second)
{
    const char *text = "";
    for (size_t i = 0; i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        if (function_has_row(function))
            text = text_of("%s%s%s:%ju/%ju", text, *text ? " " : "", function->name,
                           microseconds(function->metrics[first]),
                           microseconds(function->metrics[second]));
    }
    return text;
}

/* Exclusive time and its waiting part. */
static const struct {
    const char *rule, *words, *table;
    uint64_t preempted_us;
} waits[] = {
    { "time blocked is the function's, and waiting", "+a 5 +R 2 _100 - 3 -", "a:8/0 R:102/100", 0 },
    { "time preempted is nobody's", "+a 5 ~4000 3 -", "a:8/0", 4000 },
    { "nor is the delay after a wake-up", "+R _100 ~30 2 -", "R:102/100", 30 },
    { "Lua code does not block, so its time off was stolen", "+a 5 _900 -", "a:5/0", 900 },
    { "so was that of a C function that did not block", "+R 5 ^900 -", "R:5/0", 900 },
    { "a long wait that no tick saw goes to the call that waited last",
      "+a +R _100 - T +R _9000 - +b O - T", "a:0/0 b:0/0 R:9100/9100", 0 },
    { "a preempted function does not get the ticks of its absence",
      "T +a 100 . ~200 . ~200 . O - T +b 100 . -", "a:100/0 b:100/0", 400 },
    { "a tick in a hot call that blocks leaves the work before it to a tick in that work",
      "+a T +b - +b - +b - +b - +b - +b - +b - +b - 32 O T +b 2 - +R _200 . _200 . O - T +b 10 . -",
      "a:0/0 b:44/0 R:400/400", 0 },
    { "waits that no tick saw go to the call in which one is seen",
      "+a T +R _20 - O T O +R T _30 . O - T", "a:0/0 R:50/50", 0 },
    { "a delay during a pause is not taken from a wait", "U ~3000 W +R _9000 -", "R:9000/9000", 0 },
    { "overhead is not waiting", "+R 5 O _500 W 5 -", "R:10/0", 0 },
};

START_TEST(running_waiting_and_preempted_time_are_told_apart)
{
    const struct snapshot *snapshot = play_in_microseconds(waits[_i].words);
    assert_same_text(waits[_i].rule, table_of(snapshot, METRIC_EXCL, METRIC_WAIT), waits[_i].table);
    ck_assert_uint_eq(microseconds(snapshot->preempted_ns), waits[_i].preempted_us);
}
END_TEST

START_TEST(wait_gets_back_a_delay_that_came_later)
{
    struct recording *recording = recording_start();
    /* The reader learns of the second call's delay before it has decoded the first call. */
    recording_play(recording, "+S");
    recording->decoder->attribution.off_cpu.delay.fresh = UINT64_C(50000) * COST_SCALE;
    recording_play(recording, "_900000 - +C 7000 _50000 -");
    ck_assert_str_eq(table_of(recording_snapshot(recording, false), METRIC_EXCL, METRIC_WAIT),
                     "C:7/0 S:900/900");
}
END_TEST

static void look_from_outside(struct recording *recording, enum reading_kind kind, uint64_t lag_ns)
{
    recording_play(recording, ".");
    const uint64_t cpu_ns = recording->now - recording->off_cpu_ns - lag_ns;
    decoder_settle(recording->decoder, (struct cpu_reading){ kind, cpu_ns * COST_SCALE });
}

START_TEST(silence_that_the_reader_has_settled_is_not_counted_again)
{
    struct recording *recording = recording_start();
    recording_play(recording, "+R 9000000");
    look_from_outside(recording, READING_RUNNABLE, 4000000);
    recording_play(recording, "~2000000 1000000 _20000000");
    look_from_outside(recording, READING_ASLEEP, 0);
    recording_play(recording, "_5000000 3000 -");
    const struct snapshot *snapshot = recording_snapshot(recording, false);
    ck_assert_str_eq(table_of(snapshot, METRIC_EXCL, METRIC_WAIT), "R:35003/25000");
    ck_assert_str_eq(table_of(snapshot, METRIC_MAX, METRIC_CPU_MAX), "R:35003/10003");
    ck_assert_uint_eq(microseconds(snapshot->preempted_ns), 2000);
    ck_assert_uint_eq(microseconds(snapshot->cpu_ns), 10003);
}
END_TEST

/* Sixteen events in as many microseconds, which a tick then gives to `a`. */
#define BUSY "+a 1 - 1 +a 1 - 1 +a 1 - 1 +a 1 - 1 +a 1 - 1 +a 1 - 1 +a 1 - 1 +a 1 - 1 O T "
#define TICKED "T " BUSY BUSY BUSY "+a 5000 . - O T " BUSY

static const struct {
    const char *rule, *words;
    uint64_t max_us;
} long_calls[] = {
    { "a tick that is followed by events shows no long call", TICKED "+a 1 . - O T", 0 },
    { "a tick in a gap shows the whole gap", TICKED "+a 100 . 150 O - T", 249 },
    { "but at most twice its certain part", TICKED "+a 200 . 60 O - T", 120 },
    { "preemption is no part of a call", TICKED "+a 100 . ~3000 . 150 O - T", 249 },
    { "a call with events lasts for the windows within it",
      TICKED "+a 9 O T +b 50 - O T +b 50 - O T +b 50 - O T 9 - O T", 150 },
};

START_TEST(long_call_of_a_hot_function_is_measured)
{
    const struct function *hot = row(play_in_microseconds(long_calls[_i].words), "a");
    /* Under the limit, only the bound is shown. */
    const uint64_t max_ns = hot->metrics[METRIC_LAP_MAX];
    ck_assert_msg((max_ns < SHORTEST_KNOWN_MAX_NS ? 0 : microseconds(max_ns)) ==
                      long_calls[_i].max_us,
                  "%s: %ju ns", long_calls[_i].rule, (uintmax_t)max_ns);
    ck_assert_uint_ge(hot->metrics[METRIC_MAX_BOUND], SHORTEST_KNOWN_MAX_NS);
}
END_TEST

START_TEST(bound_covers_a_long_call_that_no_tick_saw)
{
    const struct snapshot *snapshot =
        play_in_microseconds("T " BUSY "+a 700 - O T +a W +b 5 - T -");
    ck_assert_uint_ge(row(snapshot, "a")->metrics[METRIC_MAX_BOUND], 700 * NS_PER_US);
    ck_assert_uint_eq(row(snapshot, "b")->metrics[METRIC_MAX_BOUND], 0);
}
END_TEST

/* "FUNCTION LINE:INCLUSIVE/WAITING/IN C" for each line. */
static const struct {
    const char *rule, *words, *lines;
} sites[] = {
    { "each line has the calls made from it", "+a @1 +G 5 - @2 +G 90 - 7 @1 +b 3 - -",
      "a1:8/0/5 a2:90/0/90" },
    { "recursion counts once", "+a @1 +a 1 @1 +a 2 @2 +b 4 - - 8 - -", "a1:15/0/0 a2:4/0/0" },
    { "C that is called by C counts for the line, and Lua beneath it only inclusively",
      "+a @3 +P 1 +R _20 - +b 4 - - -", "a3:25/20/21" },
    { "a tail call is made from its line", "+a 1 >b 2 -", "a4:2/0/0" },
    { "a suspended call costs its line nothing", "+a {2 +c @2 +d 1 ] 100 [2 2 - ]", "c2:3/0/0" },
    { "a line that resumes itself counts once", "+a @1 +S {2 +a @1 +S {3 +b 5 ] ]", "a1:5/0/0" },
    { "a call from an unknown place has no line", "+a +b 5 - @9 +b 5 - =b 5 -", "" },
};

START_TEST(lines_have_the_time_of_their_calls)
{
    const struct snapshot *snapshot = play_in_microseconds(sites[_i].words);
    const char *text = "";
    for (const struct line *line = snapshot->lines; line < snapshot->lines + snapshot->line_count;
         line++)
        text = text_of("%s%s%s%u:%ju/%ju/%ju", text, *text ? " " : "",
                       snapshot->functions[line->function].name, line->line,
                       microseconds(line->incl_ns), microseconds(line->incl_wait_ns),
                       microseconds(line->c_ns));
    assert_same_text(sites[_i].rule, text, sites[_i].lines);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, running_waiting_and_preempted_time_are_told_apart, 0,
                        ARRAY_LENGTH(waits));
    tcase_add_test(tests, wait_gets_back_a_delay_that_came_later);
    tcase_add_test(tests, silence_that_the_reader_has_settled_is_not_counted_again);
    tcase_add_loop_test(tests, long_call_of_a_hot_function_is_measured, 0,
                        ARRAY_LENGTH(long_calls));
    tcase_add_test(tests, bound_covers_a_long_call_that_no_tick_saw);
    tcase_add_loop_test(tests, lines_have_the_time_of_their_calls, 0, ARRAY_LENGTH(sites));
}
