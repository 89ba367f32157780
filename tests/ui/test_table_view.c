/* The header, the function table and the prompts, on a fixed profile and size. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/command.h"
#include "support/screen.h"
#include "support/sketch.h"
#include "support/suite.h"

START_TEST(table_fills_80_columns)
{
    screen_open(shop_profile(), 80, 13);
    assert_lines(
        0, 13,
        " luatop  lua shop.lua                                                   running\n"
        " Time 2.50 s  Calls 4.00k/s  Functions 6  Heap 1.50 MiB  Overhead 20.0%\n"
        " Now <main> › price_order › Catalog:find\n"
        " 1 Functions  2 Tree  3 Flame  4 Source  6 Output  7 States\n"
        " POSITION       FUNCTION      CALLS AVG-EXCL   ▼EXCL AVG-INCL    INCL      SHARE\n"
        "●catalog.lua:23 Catalog:find  3,006   489 us  1.47 s   489 us  1.47 s █████73.5%\n"
        " shop.lua:6     parse         1,000   200 us  200 ms   360 us  360 ms █    10.0%\n"
        " [C]            string.match  5,000  32.0 us  160 ms  32.0 us  160 ms ▊     8.0%\n"
        "●shop.lua:3     price_order   1,000   100 us  100 ms  1.30 ms  1.30 s ▌     5.0%\n"
        "●shop.lua:0     <main>            1  40.0 ms 40.0 ms   2.00 s  2.00 s ▎     2.0%\n"
        " shop.lua:7     walk              3  10.0 ms 30.0 ms   100 ms  300 ms ▏     1.5%\n"
        "\n"
        " ? Help  q Quit  Enter Callers  / Filter  > Sort  t Recent  p Pause  w Write\n");
}
END_TEST

START_TEST(columns_give_way_but_never_the_sorted_one)
{
    screen_open(shop_profile(), 120, 12);
    assert_contains(screen_lines(4, 1), "MAX        SHARE      TREND\n");
    assert_contains(screen_lines(5, 1), "●lib/store/stock/catalog.lua:23 ");

    screen_open(shop_profile(), 50, 12);
    assert_lines(4, 2,
                 " POSITION              FUNCTION      CALLS   ▼EXCL\n"
                 "●lib/s…/catalog.lua:23 Catalog:find  3,006  1.47 s\n");
    screen_open(shop_profile(), 24, 12);
    screen_press("m");
    assert_lines(4, 2,
                 " FUNCTION           ▼MAX\n"
                 "●<main>           2.00 s\n");
}
END_TEST

static const struct {
    const char *keys, *title, *first;
} orders[] = {
    { "c", "▼CALLS", "string.match" },
    { "c c", "▲CALLS", "<main>" },
    { "e", "▲EXCL", "walk" },
    { "i", "▼INCL", "<main>" },
    { "E", "▼AVG-EXCL", "<main>" },
    { "I I", "▲AVG-INCL", "string.match" },
    { "n", "▲FUNCTION", "<main>" },
    { "n n", "▼FUNCTION", "walk" },
    { ">", "▼AVG-INCL", "<main>" },
    { "< <", "▼CALLS", "string.match" },
    { "m >", "▲POSITION", "string.match" },
    { "3 c", "▼CALLS", "string.match" },
};

START_TEST(key_sorts)
{
    screen_open(shop_profile(), 100, 12);
    screen_press(orders[_i].keys);
    ck_assert_str_eq(screen_styled(STYLE_SORTED), orders[_i].title);
    assert_contains(screen_lines(5, 1), orders[_i].first);
}
END_TEST

START_TEST(selection_stays_on_its_function)
{
    struct snapshot *profile = shop_profile();
    screen_open(profile, 80, 9);
    screen_press("j");
    assert_contains(screen_styled(STYLE_SELECTED), "parse");
    profile->functions[SHOP_PARSE].metrics[METRIC_EXCL] = 1;
    screen_update(profile);
    assert_contains(screen_styled(STYLE_SELECTED), "parse");
    screen_press("n");
    assert_contains(screen_styled(STYLE_SELECTED), "parse");
    screen_press("End");
    assert_contains(screen_styled(STYLE_SELECTED), "walk");
    screen_press("PgUp");
    assert_contains(screen_styled(STYLE_SELECTED), "parse");
    screen_press("Home");
    assert_contains(screen_styled(STYLE_SELECTED), "<main>");
}
END_TEST

START_TEST(mouse_sorts_selects_and_presses)
{
    screen_open(shop_profile(), 80, 14);
    screen_click("CALLS");
    ck_assert_str_eq(screen_styled(STYLE_SORTED), "▼CALLS");
    screen_send((struct input){ .key = INPUT_WHEEL_DOWN });
    assert_contains(screen_styled(STYLE_SELECTED), "parse");
    screen_click("walk");
    assert_contains(screen_styled(STYLE_SELECTED), "walk");
    screen_click("walk");
    assert_contains(screen_text(), "CALLEES");
    screen_click("Flame");
    assert_contains(screen_text(), "This path");
    ck_assert_int_eq(screen_click("Write"), REQUEST_WRITE);
}
END_TEST

START_TEST(filter_works_as_you_type)
{
    screen_open(shop_profile(), 60, 11);
    screen_type("/P");
    assert_contains(screen_text(), "<main>"); /* by its file, shop.lua */
    screen_type("ARx\x7F");
    assert_lines(5, 2, " shop.lua:6     parse         1,000  200 ms  360 ms ▊  10.0%\n\n");
    assert_contains(screen_lines(10, 1), " Filter: PAR ");
    screen_press("Enter");
    ck_assert_str_eq(screen_styled(STYLE_MATCH), "/PAR");
    screen_type("/stock\r");
    assert_contains(screen_lines(5, 1), "Catalog:find");
    screen_type("/q\xFF\r");
    assert_contains(screen_text(), "No function matches");
    screen_press("Esc");
    assert_contains(screen_text(), "string.match");
}
END_TEST

START_TEST(recent_shows_what_is_hot_now)
{
    const uint64_t second = 1000000000;
    struct snapshot *profile = shop_profile();
    screen_open(profile, 130, 12);
    for (int i = 0; i < 8; i++) {
        profile->functions[SHOP_MATCH].metrics[METRIC_EXCL] += second / 10;
        profile->functions[SHOP_MATCH].metrics[METRIC_LAP_MAX] = 7000;
        profile->functions[SHOP_MATCH].metrics[METRIC_CALLS] += 100;
        profile->node_metrics[METRIC_EXCL][5] += second / 10;
        profile->total_ns += second / 10;
        profile->elapsed_ns += second;
        profile->calls += 100;
        screen_update(profile);
    }
    assert_contains(screen_lines(1, 1), "Calls 100/s");
    assert_contains(screen_lines(5, 1), "Catalog:find");
    assert_contains(screen_lines(6, 1), "▃████████\n");
    screen_press("t");
    assert_contains(screen_lines(3, 1), "last 4.00 s\n");
    assert_contains(screen_lines(5, 1),
                    "string.match    400  1.00 ms   400 ms  1.00 ms   400 ms  7.00 us");
    ck_assert(!strstr(screen_text(), "parse"));
    ck_assert_uint_eq(ui_report(screen.ui).snapshot->calls, 400);
    screen_press("t");
    assert_contains(screen_lines(5, 1), "Catalog:find");
}
END_TEST

START_TEST(header_tells_the_end_and_the_notices)
{
    struct snapshot *profile = shop_profile();
    profile->notices = NOTICE_HOOK_LOST;
    profile->stack_depth = 0;
    screen_open(profile, 70, 20);
    ui_set_run(screen.ui,
               &(struct run){ .state = RUN_EXITED,
                              .code = 1,
                              .collecting = true,
                              .attached = false,
                              .failure = "shop.lua:4: attempt to index a nil value (field "
                                         "'customer') while pricing order 17" });
    assert_contains(screen_lines(0, 1), "exited with status 1\n");
    assert_lines(2, 3,
                 " shop.lua:4: attempt to index a nil value (field 'customer') while pri\n"
                 " cing order 17\n"
                 " the hook was replaced: what ran without it is not counted\n");
    ck_assert_int_eq(screen_press("r"), REQUEST_NONE);
    ck_assert_int_eq(screen_press("q"), REQUEST_QUIT);
}
END_TEST

START_TEST(now_keeps_the_innermost_frames)
{
    struct snapshot *profile = shop_profile();
    uint32_t stack[] = { SHOP_MAIN, SHOP_PRICE, SHOP_WALK, SHOP_WALK, SHOP_WALK, SHOP_FIND };
    profile->stack = stack;
    profile->stack_depth = ARRAY_LENGTH(stack);
    screen_open(profile, 40, 12);
    assert_lines(2, 1, " Now …ce_order › walk (3) › Catalog:find\n");
    screen_press("s");
    assert_lines(5, 2,
                 "       6 Catalog:find   …/catalog.lua:23\n"
                 "       5 walk           shop.lua:7\n");
}
END_TEST

START_TEST(quitting_asks_while_the_script_runs)
{
    screen_open(shop_profile(), 80, 12);
    ck_assert_int_eq(screen_press("q"), REQUEST_NONE);
    assert_lines(11, 1,
                 " The script is running. q stops it, d lets it finish off screen, Esc stays\n");
    ck_assert_int_eq(screen_press("Esc d"), REQUEST_NONE);
    ck_assert_int_eq(screen_press("q d"), REQUEST_DETACH);
    ck_assert_int_eq(screen_press("q q"), REQUEST_STOP);
    ck_assert_int_eq(screen_press("Ctrl-C"), REQUEST_INTERRUPT);
    ck_assert_int_eq(screen_press("W Ctrl-C"), REQUEST_NONE);
}
END_TEST

START_TEST(saving_asks_before_it_replaces)
{
    screen_open(shop_profile(), 80, 12);
    setenv("HOME", "/home/me", 1);
    screen_type("W~/né\x7F"
                "ew.csv");
    assert_contains(screen_lines(11, 1), "Enter writes csv");
    ck_assert_int_eq(screen_press("Enter"), REQUEST_SAVE);
    ck_assert_str_eq(ui_path(screen.ui), "/home/me/new.csv");

    write_file("old.txt", "");
    ck_assert_int_eq(screen_type("Wold.txt\r\r"), REQUEST_NONE);
    ck_assert_int_eq(screen_type("Wold.txt\ry"), REQUEST_SAVE);
}
END_TEST

START_TEST(refresh_interval_steps)
{
    screen_open(shop_profile(), 80, 12);
    screen_press("+");
    assert_lines(10, 1, " refresh every 250 ms\n");
    screen_press("- - - - - - - -");
    ck_assert_uint_eq(ui_delay_ns(screen.ui), 10000000000);
}
END_TEST

START_TEST(wide_and_odd_names_keep_the_columns)
{
    struct snapshot *profile = sketch_new();
    const struct source *source = sketch_source("é/日本語のファイル/\xFF.lua", NULL);
    sketch_call(profile, 0, sketch_function(profile, "日本語の関数の長い名前", source, 1), 1, 3);
    sketch_call(profile, 0, sketch_function(profile, "e\u0301\x1B[2J%s", source, 2), 1, 2);
    screen_open(sketch_finish(profile), 33, 12);
    assert_lines(4, 3,
                 " POSITION FUNCTION          ▼EXCL\n"
                 " \uFFFD.lua:1  日本語の関数の…    3 ns\n"
                 " \uFFFD.lua:2  e\u0301\\x1B[2J%s         2 ns\n");
}
END_TEST

START_TEST(changes_come_largest_first)
{
    struct snapshot *base = shop_profile(), *now = shop_profile();
    now->functions[SHOP_FIND].metrics[METRIC_EXCL] -= 1400000000;
    now->total_ns -= 1400000000;
    now->functions[SHOP_WALK].name = "visit";
    now->functions[SHOP_WALK].line = 70;
    screen_open(now, 80, 12);
    ui_set_run(screen.ui, &(struct run){ .state = RUN_SAVED });
    ck_assert(ui_compare(screen.ui, base, now));
    assert_lines(
        2, 6,
        " 0 Changes  1 Functions  2 Tree  3 Flame  4 Source  7 States\n"
        " Total 600 ms, was 2.00 s: -1.40 s (-70.0%)  Base lua shop.lua\n"
        " POSITION            FUNCTION     MARK CALLS+/-    EXCL ▼EXCL+/-   EXCL% INCL+/-\n"
        " lib…/catalog.lua:23 Catalog:find             0 70.0 ms  -1.40 s  -95.2%    0 ns\n"
        " shop.lua:70         visit         new       +3 30.0 ms +30.0 ms       - +300 ms\n"
        " shop.lua:7          walk         gone       -3       - -30.0 ms -100.0% -300 ms\n");
    ck_assert_ptr_eq(ui_report(screen.ui).base, base);
    screen_press("W");
    assert_contains(screen_lines(11, 1), "  .txt .csv\n");
    screen_press("Esc j j Enter");
    assert_contains(screen_text(), "only in the base");
    screen_type("/wal\r");
    assert_contains(screen_lines(5, 1), "gone");
    screen_type("/vis\r4");
    assert_contains(screen_lines(3, 1), "visit  shop.lua:70");
    ck_assert_ptr_null(ui_report(screen.ui).base);
}
END_TEST

START_TEST(changes_keep_their_positions_and_tell_of_another_mode)
{
    static const struct source deep = {
        .file = "/usr/local/share/lua/5.4/a-project/stages/a-rather-long-file-name.lua"
    };
    struct snapshot *base = shop_profile(), *now = shop_profile();
    base->functions[SHOP_FIND].source = now->functions[SHOP_FIND].source = &deep;
    base->contents |= CONTENT_LINES;
    screen_open(now, 80, 14);
    ck_assert(ui_compare(screen.ui, base, now));
    assert_contains(screen_text(), "another --mode");
    assert_contains(screen_text(), " POSITION ");
    screen_open(now, 200, 14);
    ck_assert(ui_compare(screen.ui, base, now));
    assert_contains(screen_text(), deep.file);
    screen_open(now, 130, 14);
    ck_assert(ui_compare(screen.ui, base, now));
    assert_contains(screen_text(), "/stages/a-rather-long-file-name.lua:23");
    assert_contains(screen_text(), " …/");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, table_fills_80_columns);
    tcase_add_test(tests, columns_give_way_but_never_the_sorted_one);
    tcase_add_loop_test(tests, key_sorts, 0, ARRAY_LENGTH(orders));
    tcase_add_test(tests, selection_stays_on_its_function);
    tcase_add_test(tests, mouse_sorts_selects_and_presses);
    tcase_add_test(tests, filter_works_as_you_type);
    tcase_add_test(tests, recent_shows_what_is_hot_now);
    tcase_add_test(tests, header_tells_the_end_and_the_notices);
    tcase_add_test(tests, now_keeps_the_innermost_frames);
    tcase_add_test(tests, quitting_asks_while_the_script_runs);
    tcase_add_test(tests, saving_asks_before_it_replaces);
    tcase_add_test(tests, refresh_interval_steps);
    tcase_add_test(tests, wide_and_odd_names_keep_the_columns);
    tcase_add_test(tests, changes_keep_their_positions_and_tell_of_another_mode);
    tcase_add_test(tests, changes_come_largest_first);
}
