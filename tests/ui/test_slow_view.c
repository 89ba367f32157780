/* Slow calls, one call beside a usual one, and suspended coroutines, on the screen. */
#include <string.h>

#include "support/command.h"
#include "support/screen.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

static void assert_shows_no(const char *text)
{
    ck_assert_msg(!strstr(screen_text(), text), "\"%s\" is in:\n%s", text, screen_text());
}

static void open_frames(void)
{
    screen_open(specimen_slow(false), 80, 24);
    screen_type("/frame");
    screen_press("Enter Down / Ctrl-U Enter 8");
}

START_TEST(function_without_slow_calls_leads_to_those_that_have_them)
{
    screen_open(specimen_slow(false), 80, 24);
    screen_press("8");
    assert_lines(4, 1, " 1 Functions  2 Tree  3 Flame  4 Source  6 Output  7 States  8 Slow\n");
    assert_lines(
        12, 8,
        "─ No slow call of pathfind; slowest of all functions ──── 8 shows one function ─\n"
        " FUNCTION CALL   BEGAN  ELAPSED       GC SUSPENDED PREEMPTED CAUSE\n"
        " request     1 0.000 s   201 ms             200 ms           query\n"
        " frame      20 0.380 s  45.0 ms                              autosave\n"
        " frame      40 0.780 s  35.0 ms                              pathfind\n"
        " frame      70 1.380 s  25.0 ms  20.0 ms                     (garbage collector)\n"
        " frame      90 1.780 s  15.0 ms                      10.0 ms (preempted)\n"
        "\n");
    screen_press("Down Down");
    assert_contains(screen_text(), "─ Slowest calls of all functions ─");
    assert_contains(screen_lines(5, 1), " frame  calls 100 ");
    screen_press("8");
    assert_contains(screen_text(), "─ Slowest calls of frame ─");
    screen_press("8");
    assert_contains(screen_text(), "─ Slowest calls of all functions ─");
}
END_TEST

START_TEST(function_has_a_histogram_a_strip_and_its_slowest_calls)
{
    open_frames();
    assert_lines(
        5, 13,
        " frame  calls 100  elapsed 6.00 ms  p50 5.00 ms  p99 35.0 ms  game.lua:1\n"
        "─ Calls by length ─── up to 96 ─  ─ Calls over the run ───────── up to 45.0 ms ─\n"
        "   █                                      █\n"
        "   █                                      █        █             ▁\n"
        "   █                                      █        █             █        ▂\n"
        "   █            ▁    ▁    ▁ ▁     ▃▃▃▃▃▃▃▃█▃▃▃▃▃▃▃▃█▃▃▃▃▃▃▃▃▃▃▃▃▃█▃▃▃▃▃▃▃▃█▃▃▃▃▃\n"
        "3.74 ms                  59.8 ms  0.000 s                                2.000 s\n"
        "─ Slowest calls of frame ─────────────────────────────── 8 shows all functions ─\n"
        " CALL   BEGAN  ELAPSED  RUNNING       GC PREEMPTED CAUSE\n"
        "   20 0.380 s  45.0 ms  45.0 ms                    autosave\n"
        "   40 0.780 s  35.0 ms  35.0 ms                    pathfind\n"
        "   70 1.380 s  25.0 ms  5.00 ms  20.0 ms           (garbage collector)\n"
        "   90 1.780 s  15.0 ms  5.00 ms            10.0 ms (preempted)\n");
    screen_press("End");
    assert_contains(screen_styled(STYLE_BAR), "▂▁█");
}
END_TEST

START_TEST(own_list_has_the_calls_that_the_list_of_all_leaves_out)
{
    screen_open(specimen_slow(false), 80, 24);
    screen_type("/autosave");
    screen_press("Enter 8");
    assert_contains(screen_styled(STYLE_SELECTED), "1 0.385 s  40.0 ms  40.0 ms string.format");
    screen_press("Enter");
    assert_contains(screen_text(), " There is no other call to compare it with.\n");
    assert_shows_no("USUAL");
    screen_press("Esc 8");
    assert_contains(screen_text(), " No call that matches the filter has ended that took 1.00 ms");
}
END_TEST

START_TEST(call_opens_as_a_tree_and_a_flame_graph_beside_a_usual_one)
{
    open_frames();
    screen_press("Enter");
    assert_lines(
        4, 11,
        " 1 Functions  2 Tree  3 Flame  4 Source  6 Output  7 States  8 Slow    one call\n"
        " frame, call 20  began 0.380 s  cause autosave\n"
        "             ELAPSED  RUNNING       GC  WAITING SUSPENDED PREEMPTED OVERHEAD\n"
        " this call   45.0 ms  45.0 ms        0        0         0         0        0\n"
        " usual call  5.61 ms  5.30 ms   202 us        0         -         -        -\n"
        " FUNCTION                                  EXCL    INCL   USUAL   GROWTH   SHARE\n"
        " ▾ frame                                   0 ns 45.0 ms 5.51 ms +39.5 ms █100.0%\n"
        "   ▾ autosave                           10.0 ms 40.0 ms    0 ns +40.0 ms ██88.9%\n"
        "       string.format                    30.0 ms 30.0 ms    0 ns +30.0 ms ██66.7%\n"
        "   ▸ physics                            2.00 ms 3.00 ms 3.17 ms  -172 us ▌  6.7%\n"
        "   ▸ think                                 0 ns 2.00 ms 2.33 ms  -333 us ▎  4.4%\n");
    assert_contains(screen_styled(STYLE_SELECTED), "autosave");
    screen_press("3");
    assert_lines(9, 4,
                 "▏this call                                                          ▏usual call\n"
                 "▏frame                                                              ▏frame\n"
                 "▏autosave                                                   ▏ph…▏t… ▏phy…▏t…\n"
                 "▏string.format                                              ▏   ▏p… ▏    ▏p…\n");
    screen_press("Right");
    assert_contains(screen_text(), " incl 3.00 ms (6.7%)  usual 3.17 ms\n");
    screen_press("Esc");
    assert_contains(screen_text(), "─ Slowest calls of frame ─");
    screen_press("2");
    assert_contains(screen_text(), "<main>");
    assert_shows_no("this call");
}
END_TEST

START_TEST(call_shows_where_it_was_suspended)
{
    screen_open(specimen_slow(false), 80, 24);
    screen_press("8 Enter");
    assert_lines(
        7, 7,
        " this call    201 ms  1.00 ms        0        0    200 ms         0        0\n"
        " usual call   200 ms  1.00 ms        0        0    199 ms         -        -\n"
        " FUNCTION                                  EXCL    INCL   USUAL   GROWTH   SHARE\n"
        " ▾ request                                 0 ns  201 ms  200 ms +1.25 ms ░100.0%\n"
        "   ▾ query                              1.00 ms  201 ms  200 ms +1.25 ms ░100.0%\n"
        "     ▾ loop.sleep                          0 ns  200 ms  199 ms +1.25 ms ░░99.5%\n"
        "         coroutine.yield (suspended)     200 ms  200 ms  199 ms +1.25 ms ░░99.5%\n");
    screen_press("Esc");
    assert_contains(screen_text(), "─ Slowest calls of all functions ─");
}
END_TEST

START_TEST(cursor_and_open_call_outlast_changes_of_the_list)
{
    open_frames();
    screen_press("Down");
    struct snapshot *later = specimen_slow(false);
    later->slow_calls += 3;
    later->slow_call_count -= 3;
    screen_update(later);
    assert_contains(screen_styled(STYLE_SELECTED), "40 0.780 s");
    screen_press("Enter");
    later->slow_call_count = 0;
    later->resets++;
    screen_update(later);
    assert_contains(screen_text(), " frame, call 40  began 0.780 s  cause pathfind\n");
    assert_contains(screen_styled(STYLE_SELECTED), "pathfind");
    screen_press("Esc");
    assert_contains(screen_text(), " No call has ended that took 1.00 ms or more.\n");
}
END_TEST

START_TEST(elapsed_time_finds_the_request_that_waits)
{
    screen_open(specimen_slow(false), 80, 24);
    assert_contains(screen_lines(5, 1), "INCL ELAPSED");
    screen_press("T");
    assert_lines(
        5, 5,
        " POSITION    FUNCTION              CALLS    EXCL    INCL▼ELAPSED     P50     P99\n"
        " game.lua:8  request                   2    0 ns 2.00 ms  200 ms  200 ms  200 ms\n"
        " game.lua:6  autosave                  1 10.0 ms 40.0 ms 40.0 ms 40.0 ms 40.0 ms\n"
        " game.lua:1  frame                   100    0 ns  590 ms 6.00 ms 5.00 ms 35.0 ms\n"
        " game.lua:0  <main>                    1    0 ns  592 ms       -       -       -\n");
    screen_press("% %");
    assert_contains(screen_text(), "▲P99\n game.lua:1  frame ");
}
END_TEST

START_TEST(stack_view_lists_suspended_coroutines)
{
    struct snapshot *snapshot = specimen_slow(false);
    screen_open(snapshot, 80, 24);
    screen_press("s");
    assert_lines(
        19, 4,
        "─ 3 suspended coroutines ────────────────────────────── the longest wait first ─\n"
        "  COUNT LONGEST SHORTEST WHERE       STACK\n"
        "      1  1.50 s          game.lua:29 request › query › loop.sleep\n"
        "      2 30.0 ms  2.00 ms game.lua:19 request › loop.sleep\n");
    screen_click("game.lua:19");
    static uint32_t stack[] = { SLOW_MAIN, SLOW_FRAME };
    snapshot->stack = stack;
    snapshot->stack_depth = 2;
    screen_update(snapshot);
    assert_contains(screen_styled(STYLE_SELECTED), "game.lua:19");
    screen_press("Up Up");
    assert_contains(screen_styled(STYLE_SELECTED), "<main>");
    screen_press("Down Enter");
    assert_contains(screen_text(), "› Callers and callees\n query  game.lua:9\n");
}
END_TEST

START_TEST(what_samples_give_is_marked_as_an_estimate)
{
    screen_open(specimen_slow(true), 80, 24);
    screen_press("T");
    assert_contains(screen_text(), "sampling does not see single calls");
    screen_press("8");
    assert_contains(screen_text(), "─ Stretches, estimated from samples ─");
    assert_contains(screen_text(), " FUNCTION   BEGAN  ELAPSED  RUNNING       GC PREEMPTED CAUSE\n"
                                   " frame    0.380 s ~45.0 ms ~45.0 ms                    autos");
    screen_press("Enter");
    assert_contains(screen_text(), " cause autosave  estimated from samples\n");
    assert_contains(screen_text(), " usual call ~5.61 ms ~5.30 ms ");
}
END_TEST

START_TEST(profile_without_elapsed_times_has_no_such_view)
{
    screen_open(shop_profile(), 80, 24);
    screen_press("8");
    assert_contains(screen_text(), "that key needs a newer luatop");
    assert_shows_no("Slow");
}
END_TEST

START_TEST(any_use_draws_printable_text)
{
    struct snapshot *snapshot = specimen_slow(_i % 2);
    screen_open(snapshot, 80, 24);
    screen_use_at_random(snapshot, (unsigned)_i);
}
END_TEST

START_TEST(open_call_fits_any_size)
{
    static const char *const keys[] = { "8", "8 Enter", "8 Enter 3", "8 Enter 3 Down Enter", "s" };
    screen_open(specimen_slow(false), 80, 24);
    screen_press(keys[_i]);
    const char *before = screen_text();
    for (int width = 1; width < 600; width += 1 + width / 8) {
        for (int height = 1; height < 30; height += 1 + height / 16) {
            ck_assert(canvas_resize(&screen.canvas, width, height));
            ui_draw(screen.ui, &screen.canvas);
        }
    }
    ck_assert(canvas_resize(&screen.canvas, 80, 24));
    ck_assert_str_eq(screen_text(), before);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, function_without_slow_calls_leads_to_those_that_have_them);
    tcase_add_test(tests, function_has_a_histogram_a_strip_and_its_slowest_calls);
    tcase_add_test(tests, own_list_has_the_calls_that_the_list_of_all_leaves_out);
    tcase_add_test(tests, call_opens_as_a_tree_and_a_flame_graph_beside_a_usual_one);
    tcase_add_test(tests, call_shows_where_it_was_suspended);
    tcase_add_test(tests, cursor_and_open_call_outlast_changes_of_the_list);
    tcase_add_test(tests, elapsed_time_finds_the_request_that_waits);
    tcase_add_test(tests, stack_view_lists_suspended_coroutines);
    tcase_add_test(tests, what_samples_give_is_marked_as_an_estimate);
    tcase_add_test(tests, profile_without_elapsed_times_has_no_such_view);
    tcase_add_loop_test(tests, any_use_draws_printable_text, 0, 4);
    tcase_add_loop_test(tests, open_call_fits_any_size, 0, 5);
}
