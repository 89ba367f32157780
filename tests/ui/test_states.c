/* The view of states and narrowing, on a real profile that is given made-up calls. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "support/command.h"
#include "support/made_up_run.h"
#include "support/screen.h"
#include "support/seeded.h"
#include "support/suite.h"

enum {
    TITLES = 5 /* the line, while the screen is not narrowed */
};

static void refresh_after(uint64_t ms)
{
    ui_update(screen.ui, snapshot_after(ms));
}

static void open_screen(int width, int height)
{
    struct snapshot *snapshot = snapshot_after(1000);
    screen_open(snapshot, width, height);
    snapshot_free(snapshot);
}

static struct track *master, *worker, *threads[3];

/* One second of a master, a worker, and a process with three states on two threads. */
static void open_server(void)
{
    begin_profile();
    work(master = add_state(100, 100, 1, "server"), POLL, 9, 1000);
    work(worker = add_state(101, 101, 1, "server: worker"), SERVE, 999, 800);
    work(threads[0] = add_state(102, 102, 1, "lua pool.lua"), RENDER, 99, 100);
    work(threads[1] = add_state(102, 103, 2, "lua pool.lua"), RENDER, 199, 400);
    work(threads[2] = add_state(102, 103, 3, "lua pool.lua"), SERVE, 299, 200);
    open_screen(80, 24);
}

static void serve_requests(int32_t pid, const char *command, uint32_t first, uint32_t count)
{
    for (uint32_t state = first; state < first + count; state++) {
        struct track *track = add_state(pid, pid, state, command);
        work(track, RENDER, 1, 2);
        finish_state(track);
    }
}

static const char *selected_row(void)
{
    return screen_styled(STYLE_SELECTED);
}

#define assert_lacks(text, part) ck_assert_msg(!strstr(text, part), "\"%s\" in:\n%s", part, text)

START_TEST(tree_fills_80_columns)
{
    open_server();
    screen_press("7");
    assert_lines(0, 14,
                 " luatop  server                      3 processes, 5 states  wall clock  running\n"
                 " Time 1.00 s  Calls 1.61k/s  Functions 4  Heap 5.00 MiB  Overhead 0.0%\n"
                 " CPU [████150.0%]\n"
                 " Now pid 101  main › serve\n"
                 " 1 Functions  2 Tree  3 Flame  4 Source  6 Output  7 States\n"
                 " PID COMMAND          LUA   ACTIVITY CALLS/S     HEAP  ▼SHARE NOW\n"
                 " 100   server         5.4.4 waiting       10 1.00 MiB ░░40.0% main › poll\n"
                 " 101   server: worker 5.4.4 running    1.00k 1.00 MiB ██32.0% main › serve\n"
                 " 102 ▾ lua pool.lua   5.4.4 running      600 3.00 MiB ██28.0% main › render\n"
                 " 102   ▾ thread 103   5.4.4 running      500 2.00 MiB █▋24.0% main › render\n"
                 " 102       state 2    5.4.4 running      200 1.00 MiB █▏16.0% main › render\n"
                 " 102       state 3    5.4.4 running      300 1.00 MiB ▌  8.0% main › serve\n"
                 " 102     thread 102   5.4.4 running      100 1.00 MiB ▎  4.0% main › render\n"
                 "\n");
    assert_lines(23, 1,
                 " ? Help  q Quit  Enter Narrow  / Filter  > Sort  C CPU  t Recent  p Pause\n");
}
END_TEST

START_TEST(wide_screen_has_every_column)
{
    open_server();
    ck_assert(canvas_resize(&screen.canvas, 130, 24));
    screen_press("7");
    assert_lines(TITLES, 3,
                 " PID COMMAND          LUA   MODE    ACTIVITY CALLS/S  CALLS    TIME     HEAP     "
                 "  ▼SHARE NOW\n"
                 " 100   server         5.4.4 calls   waiting       10     10  1.00 s 1.00 MiB "
                 "░░░░░  40.0% main › poll\n"
                 " 101   server: worker 5.4.4 calls   running    1.00k  1,000  800 ms 1.00 MiB "
                 "███▉   32.0% main › serve\n");
}
END_TEST

START_TEST(one_state_is_one_row_and_is_not_named_elsewhere)
{
    begin_profile();
    work(add_state(100, 100, 1, "server"), SERVE, 9, 1000);
    open_screen(80, 24);
    assert_lacks(screen_text(), "state");
    assert_lines(3, 1, " Now main › serve\n");
    screen_press("7");
    assert_contains(screen_lines(TITLES + 1, 1), " 100   server ");
    assert_lines(TITLES + 2, 1, "\n");
    screen_press("Enter");
    assert_contains(screen_text(), "●app:2    serve ");
}
END_TEST

START_TEST(enter_narrows_every_view_and_esc_widens)
{
    open_server();
    screen_press("7 Down Enter");
    assert_lines(
        0, 10,
        " luatop  server                      3 processes, 5 states  wall clock  running\n"
        " Only process 101  server: worker\n"
        " Time 1.00 s  Calls 1.00k/s  Functions 2  Heap 1.00 MiB  Overhead 0.0%\n"
        " CPU [█████80.0%]\n"
        " Now pid 101  main › serve\n"
        " 1 Functions  2 Tree  3 Flame  4 Source  6 Output  7 States\n"
        " POSITION FUNCTION  CALLS AVG-EXCL   ▼EXCL AVG-INCL    INCL     MAX        SHARE\n"
        "●app:2    serve       999   801 us  800 ms   801 us  800 ms  770 us ██████100.0%\n"
        "●app:1    main          1     0 ns    0 ns   800 ms  800 ms  500 ms         0.0%\n"
        "\n");
    assert_contains(screen_lines(23, 1), "Esc Widen");
    static const char *const other_views[] = { "2", "3", "1 Enter", "1 s" };
    for (size_t i = 0; i < ARRAY_LENGTH(other_views); i++) {
        screen_press(other_views[i]);
        assert_contains(screen_lines(1, 1), "Only process 101");
        assert_contains(screen_lines(6, 17), "serve");
        assert_lacks(screen_text(), "render");
    }
    screen_press("7");
    assert_contains(screen_text(), "●101 ");
    assert_contains(screen_text(), "pool.lua");
    screen_press("2 Esc");
    assert_lacks(screen_text(), "Only");
    assert_contains(screen_styled(STYLE_BANNER), "2 Tree");
    assert_contains(screen_text(), "render");
}
END_TEST

static const struct {
    const char *keys, *name;
    uint64_t calls, ms;
} rows[] = {
    { "Home", "Only process 100  server", 10, 1000 },
    { "j j", "Only process 102  lua pool.lua", 600, 700 },
    { "j j j", "Only thread 103 of process 102 ", 500, 600 },
    { "j j j j j", "Only state 3 of process 102 ", 300, 200 },
    { "End", "Only thread 102 of process 102 ", 100, 100 },
};

START_TEST(files_are_narrowed_but_a_saved_profile_is_whole)
{
    open_server();
    screen_press(text_of("7 %s Enter p", rows[_i].keys));
    assert_contains(screen_lines(1, 1), rows[_i].name);
    ck_assert_int_eq(screen_press("w"), REQUEST_WRITE);
    const struct snapshot *written = ui_report(screen.ui).snapshot;
    ck_assert_uint_eq(written->calls, rows[_i].calls);
    ck_assert_uint_eq(written->total_ns, rows[_i].ms * NS_PER_MS);
    ck_assert(strncmp(written->command, "only ", 5) == 0);
    assert_contains(written->command, " in server");

    screen_type("Wa.csv");
    ck_assert_int_eq(screen_press("Enter"), REQUEST_SAVE);
    ck_assert_uint_eq(ui_report(screen.ui).snapshot->calls, rows[_i].calls);
    screen_type("Wa.luatop");
    ck_assert_int_eq(screen_press("Enter"), REQUEST_SAVE);
    ck_assert_uint_eq(ui_report(screen.ui).snapshot->calls, 1610);
    ck_assert_str_eq(ui_report(screen.ui).snapshot->command, "server");
}
END_TEST

START_TEST(figures_follow_the_clock_and_the_recent_choice)
{
    open_server();
    for (int second = 0; second < 8; second++) {
        work(worker, second < 1 ? SERVE : RENDER, 50, 100);
        work(threads[0], POLL, 10, 300);
        refresh_after(1000);
    }
    screen_press("7");
    assert_contains(selected_row(), "pool.lua");
    screen_press("t");
    assert_contains(screen_lines(TITLES + 1, 1), "75.0%");
    screen_press("C");
    assert_contains(selected_row(), "worker");
    assert_contains(screen_lines(TITLES + 1, 1), " 50 ");
    assert_contains(screen_lines(TITLES + 1, 1), "100.0%");

    screen_press("Enter");
    assert_contains(screen_lines(2, 1), "Time 9.00 s  Calls 50/s");
    assert_contains(screen_text(), "render");
    assert_lacks(screen_lines(6, 17), "serve");
    screen_press("t");
    assert_contains(selected_row(), "serve");
    assert_contains(selected_row(), "900 ms");
}
END_TEST

START_TEST(cursor_stays_on_its_track)
{
    open_server();
    screen_press("7 Down");
    work(add_state(99, 99, 1, "newcomer"), SERVE, 1, 5000);
    finish_state(master);
    work(threads[2], SERVE, 1, 3000);
    refresh_after(1000);
    assert_contains(selected_row(), "worker");

    screen_press("Home Down Down Down");
    assert_contains(selected_row(), "state 3");
    finish_state(threads[1]);
    refresh_after(1000);
    assert_contains(selected_row(), "thread 103");
    finish_state(threads[2]);
    refresh_after(1000);
    assert_contains(selected_row(), "3 finished");
}
END_TEST

START_TEST(finished_states_are_one_row_that_unfolds)
{
    open_server();
    serve_requests(101, "server: worker", 2, 1000);
    refresh_after(1000);
    assert_contains(screen_lines(0, 1), " 3 processes, 5 states, 1,000 finished ");
    screen_press("7 End");
    assert_lines(TITLES + 8, 2,
                 "     ▸ 1,000 finished 5.4.4 finished   2.00k        - ██44.4%\n"
                 "\n");
    screen_press("Right");
    assert_lines(TITLES + 8, 4,
                 "     ▾ 1,000 finished   5.4.4 finished   2.00k        - ██44.4%\n"
                 " 101   ▾ server: worker 5.4.4 finished   2.00k        - ██44.4%\n"
                 " 101       936 others   5.4.4 finished   1.87k        - ██41.6%\n"
                 " 101       state 2      5.4.4 finished       2 1.00 MiB    0.0%\n");
    screen_press("End Left Left Left Left");
    assert_contains(selected_row(), "▸ 1,000 finished");

    serve_requests(101, "server: worker", 1002, 10);
    refresh_after(500);
    assert_contains(selected_row(), "▸ 1,010 finished");
    assert_contains(selected_row(), " 40 ");
    screen_press("Enter");
    assert_contains(screen_lines(1, 1), "Only finished states");
    ck_assert_uint_eq(ui_report(screen.ui).snapshot->calls, 2020);
}
END_TEST

START_TEST(process_takes_in_its_later_states)
{
    open_server();
    screen_press("7 Down Enter");
    serve_requests(101, "server: worker", 2, 100);
    refresh_after(1000);
    ck_assert_uint_eq(ui_report(screen.ui).snapshot->calls, 1200);
    assert_contains(screen_lines(1, 1), "Only process 101  ");

    finish_state(worker);
    refresh_after(1000);
    assert_contains(screen_lines(1, 1), "Only process 101, no state alive");
    serve_requests(104, "server: worker", 1, 100);
    refresh_after(1000);
    ck_assert_uint_eq(ui_report(screen.ui).snapshot->calls, 1200);
    assert_contains(screen_lines(1, 1), "Only process 101, no state alive");

    /* First states are folded by their command alone. */
    for (int32_t pid = 200; pid < 300; pid++)
        serve_requests(pid, "server: worker", 1, 1);
    refresh_after(1000);
    assert_contains(screen_lines(1, 1), "Only process 101, less its folded states");
}
END_TEST

START_TEST(narrowed_state_finishes_and_is_folded)
{
    open_server();
    struct track *request = add_state(101, 101, 2, "server: worker");
    work(request, POLL, 1, 1);
    refresh_after(1000);
    screen_press("7 j j j Enter");
    finish_state(request);
    refresh_after(1000);
    assert_contains(screen_lines(1, 1), "Only state 2 of process 101, finished");
    assert_contains(selected_row(), "poll");

    serve_requests(101, "server: worker", 3, 70);
    refresh_after(1000);
    assert_contains(screen_lines(1, 1), "Only 7 finished states  server: worker");
    reset_profile();
    refresh_after(1000);
    assert_contains(screen_text(), "No function has run here. Esc shows all states again.");
}
END_TEST

START_TEST(ended_run_shows_its_states_without_further_keys)
{
    begin_profile();
    serve_requests(7, "lua a.lua", 1, 1);
    serve_requests(8, "lua b.lua", 1, 2);
    open_screen(80, 24);
    ui_set_run(screen.ui, &(struct run){ .state = _i ? RUN_SAVED : RUN_EXITED });
    screen_press("7");
    assert_contains(screen_lines(0, 1), " 2 processes, 3 states ");
    assert_lines(
        TITLES - 1, 6,
        " PID COMMAND     LUA   MODE    ACTIVITY CALLS/S  CALLS    TIME     HEAP   ▼SHARE\n"
        "   8 ▾ lua b.lua 5.4.4 calls   finished       4      4 4.00 ms        - ███66.7%\n"
        "   8     state 1 5.4.4 calls   finished       2      2 2.00 ms 1.00 MiB ██▋33.3%\n"
        "   8     state 2 5.4.4 calls   finished       2      2 2.00 ms 1.00 MiB ██▋33.3%\n"
        "   7   lua a.lua 5.4.4 calls   finished       2      2 2.00 ms 1.00 MiB ██▋33.3%\n"
        "\n");
}
END_TEST

START_TEST(added_up_runs_keep_equal_pids_apart)
{
    begin_profile();
    serve_requests(7, "lua a.lua", 1, 3);
    struct snapshot *sum = snapshot_after(1000);
    for (size_t i = 0; i < sum->track_count; i++)
        sum->tracks[i].run = i == 1 ? 2 : 1;
    screen_open(sum, 80, 24);
    snapshot_free(sum);
    ui_set_run(screen.ui, &(struct run){ .state = RUN_SAVED });
    screen_press("7 End");
    assert_contains(screen_lines(0, 1), " 2 processes, 3 states ");
    assert_contains(screen_text(), " RUN PID COMMAND ");
    assert_contains(selected_row(), "   2   7   lua a.lua ");
    screen_press("Enter");
    assert_contains(screen_lines(1, 1), "Only process 7 in run 2");
    ck_assert_uint_eq(ui_report(screen.ui).snapshot->calls, 2);
}
END_TEST

START_TEST(stack_follows_the_selected_or_the_busiest)
{
    open_server();
    assert_lines(3, 1, " Now pid 101  main › serve\n");
    work(threads[1], RENDER, 1, 10);
    refresh_after(1000);
    assert_lines(3, 1, " Now pid 102 thread 103 state 2  main › render\n");
    screen_press("7 Home");
    assert_lines(3, 1, " Now pid 100  main › poll\n");
    screen_press("s");
    assert_lines(TITLES, 1, " In state 1 of process 100  server\n");
    assert_contains(selected_row(), "poll");
    screen_press("1 s");
    assert_lines(TITLES, 1, " In state 2 of process 102, on thread 103  lua pool.lua\n");
    screen_press("7 Down Enter");
    assert_lines(4, 1, " Now pid 101  main › serve\n");

    finish_state(master);
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        finish_state(threads[i]);
    refresh_after(1000);
    assert_lines(4, 1, " Now pid 101  main › serve\n");
}
END_TEST

START_TEST(shares_of_many_tracks_stay_below_the_whole)
{
    begin_profile();
    for (int32_t pid = 1; pid <= 8; pid++) {
        struct track *track = add_state(pid, pid, 1, "job");
        work(track, SERVE, 1, 200);
        lose_time(track, 50, 750);
    }
    open_screen(80, 24);
    assert_contains(screen_text(), "160.0%]");
    for (int narrowed = 0; narrowed < 2; narrowed++) {
        assert_contains(screen_text(), "Overhead 5.0%");
        assert_contains(screen_text(), "Preempted 75.0%");
        screen_press("7 Enter");
    }
    assert_contains(screen_text(), " 20.0%]");
}
END_TEST

START_TEST(rows_are_sorted_and_filtered)
{
    open_server();
    screen_press("7 c");
    assert_contains(selected_row(), "worker");
    screen_press("n");
    assert_contains(selected_row(), "pool.lua");
    screen_press("< <");
    assert_contains(screen_styled(STYLE_SORTED), "▼SHARE");
    screen_click("HEAP");
    assert_contains(selected_row(), "pool.lua");
    screen_type("/poll");
    assert_contains(selected_row(), " 100 ");
    assert_lines(TITLES + 2, 1, "\n");
    screen_press("Esc");
    screen_type("/WORKER");
    screen_press("Enter Enter");
    assert_contains(screen_lines(1, 1), "Only process 101");
    assert_contains(selected_row(), "serve");
}
END_TEST

START_TEST(view_says_what_is_unknown_and_what_was_missed)
{
    struct snapshot *old = shop_profile();
    old->track_count = 0;
    screen_open(old, 80, 24);
    ui_set_run(screen.ui, &(struct run){ .state = RUN_SAVED });
    screen_press("7 Down Enter");
    assert_contains(screen_text(), "This profile was saved without its processes and states.");

    open_server();
    note_missed("sudo lua");
    note_missed("luajit");
    refresh_after(1000);
    screen_press("7");
    assert_lines(22, 1, " 2 processes or states not profiled: sudo lua, luajit\n");
}
END_TEST

START_TEST(commands_stay_text)
{
    open_server();
    work(add_state(5, 5, 1, "%s%n\033[2J\n漢"), SERVE, 1, 9000);
    refresh_after(1000);
    screen_press("7");
    assert_contains(selected_row(), "%s%n");
    screen_press("Enter s");
    assert_contains(screen_lines(1, 1), "%s%n");
    assert_contains(screen_lines(TITLES + 1, 1), "漢");
    assert_lacks(screen_text(), "\033");
}
END_TEST

START_TEST(long_command_loses_its_folders_first)
{
    open_server();
    work(add_state(5, 5, 1, "/usr/local/libexec/shop/worker -c a/b"), SERVE, 1, 9000);
    refresh_after(1000);
    screen_press("7");
    assert_contains(selected_row(), " 5   worker -c a/b ");
}
END_TEST

START_TEST(comparison_is_not_offered_while_narrowed)
{
    open_server();
    const struct snapshot *now = snapshot_after(0);
    screen_open(now, 80, 24);
    ck_assert(ui_compare(screen.ui, shop_profile(), now));
    screen_press("7 Enter 0");
    assert_lacks(screen_text(), "0 Changes");
    assert_contains(screen_text(), "Esc widens");
    screen_press("Esc");
    assert_contains(screen_text(), "0 Changes");
}
END_TEST

START_TEST(every_tab_stays_in_reach_at_80_columns)
{
    open_server();
    screen_press("Enter");
    assert_lines(4, 1,
                 " 1 Functions 2 Tree 3 Flame 4 Source 6 Output 7 States  › Callers and callees\n");
    screen_press("t");
    assert_lines(
        4, 1, " 1 Functions 2 Tree 3 Flame 4 Source 6 7  › Callers and callees     last 1.00 s\n");
    screen_press("? End");
    screen_click(" 7 ");
    assert_contains(screen_styled(STYLE_BANNER), "7 States");
}
END_TEST

START_TEST(tracks_come_and_go_under_random_keys)
{
    static const char *const keys[] = { "j", "j", "k", "Left",    "Right", "End",   "PgDn", "t",
                                        "C", "c", "n", "Enter 7", "s s",   "Esc 7", "1 3 7" };
    uint64_t random = (uint64_t)_i + 1;
    struct track *alive[12] = { 0 };
    open_server();
    screen_press("7");
    for (uint32_t step = 0; step < 1500; step++) {
        struct track **track = &alive[random_below(&random, ARRAY_LENGTH(alive))];
        const int32_t pid = 200 + (int32_t)random_below(&random, 4);
        if (!*track) {
            *track = add_state(pid, pid * (1 + (int32_t)random_below(&random, 2)), step,
                               pid % 2 ? "odd" : "even");
        } else if (random_below(&random, 2)) {
            work(*track, 1 + random_below(&random, 3), 2, random_below(&random, 9));
        } else {
            finish_state(*track);
            *track = NULL;
        }
        if (step % 700 == 699)
            reset_profile();
        refresh_after(100);
        screen_press(keys[random_below(&random, ARRAY_LENGTH(keys))]);
        ck_assert_str_ne(selected_row(), "");
    }
    struct snapshot *last = snapshot_after(0);
    screen_use_at_random(last, (unsigned)_i);
    snapshot_free(last);
}
END_TEST

START_TEST(ten_thousand_states_are_listed)
{
    begin_profile();
    for (int32_t i = 0; i < 10000; i++)
        work(add_state(1 + i / 10, 1 + i / 10, 1 + (uint32_t)i % 10, "job"), SERVE, 1,
             10000 - (uint64_t)i);
    open_screen(80, 24);
    refresh_after(1000);
    assert_contains(screen_lines(0, 1), " 1,000 processes, 10,000 states ");
    screen_press("7 End Enter");
    assert_contains(screen_lines(1, 1), "Only state 10 of process 1000 ");
    assert_contains(selected_row(), "1.00 ms");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, tree_fills_80_columns);
    tcase_add_test(tests, wide_screen_has_every_column);
    tcase_add_test(tests, one_state_is_one_row_and_is_not_named_elsewhere);
    tcase_add_test(tests, enter_narrows_every_view_and_esc_widens);
    tcase_add_loop_test(tests, files_are_narrowed_but_a_saved_profile_is_whole, 0,
                        ARRAY_LENGTH(rows));
    tcase_add_test(tests, figures_follow_the_clock_and_the_recent_choice);
    tcase_add_test(tests, cursor_stays_on_its_track);
    tcase_add_test(tests, finished_states_are_one_row_that_unfolds);
    tcase_add_test(tests, process_takes_in_its_later_states);
    tcase_add_test(tests, narrowed_state_finishes_and_is_folded);
    tcase_add_loop_test(tests, ended_run_shows_its_states_without_further_keys, 0, 2);
    tcase_add_test(tests, added_up_runs_keep_equal_pids_apart);
    tcase_add_test(tests, stack_follows_the_selected_or_the_busiest);
    tcase_add_test(tests, shares_of_many_tracks_stay_below_the_whole);
    tcase_add_test(tests, rows_are_sorted_and_filtered);
    tcase_add_test(tests, view_says_what_is_unknown_and_what_was_missed);
    tcase_add_test(tests, commands_stay_text);
    tcase_add_test(tests, long_command_loses_its_folders_first);
    tcase_add_test(tests, comparison_is_not_offered_while_narrowed);
    tcase_add_test(tests, every_tab_stays_in_reach_at_80_columns);
    tcase_add_loop_test(tests, tracks_come_and_go_under_random_keys, 0, 2);
    tcase_add_test(tests, ten_thousand_states_are_listed);
}
