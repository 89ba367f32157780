/* Callers, tree, flame graph, source, output and help, on a fixed profile and size. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/command.h"
#include "support/screen.h"
#include "support/sketch.h"
#include "support/suite.h"
#include "ui/bindings.h"
#include "ui/layout.h"
#include "ui/view.h"

START_TEST(callers_walk_on_and_back)
{
    screen_open(shop_profile(), 80, 15);
    screen_press("Enter");
    assert_lines(
        4, 8,
        "●Catalog:find  lib/store/stock/catalog.lua:23\n"
        " calls 3,006  excl 1.47 s (73.5%)  incl 1.47 s (73.5%)  max 50.0 ms\n"
        " CALLERS        POSITION             CALLS AVG-INCL    INCL                SHARE\n"
        "●price_order    shop.lua:3           3,000   400 us  1.20 s ███████████████81.6%\n"
        " walk           shop.lua:7               6  45.0 ms  270 ms ███▋           18.4%\n"
        "\n"
        " CALLEES        POSITION             CALLS AVG-INCL    INCL                SHARE\n"
        " none\n");
    screen_press("Down Enter");
    assert_lines(
        7, 6,
        "●<main>         shop.lua:0               1   300 ms  300 ms ██████████████100.0%\n"
        " walk           shop.lua:7               2                                itself\n"
        "\n"
        " CALLEES        POSITION             CALLS AVG-INCL    INCL                SHARE\n"
        "●Catalog:find   lib…/catalog.lua:23      6  45.0 ms  270 ms ███████████████90.0%\n"
        " walk           shop.lua:7               2                                itself\n");
    screen_press("Right Esc");
    assert_contains(screen_lines(4, 1), "Catalog:find");
    assert_contains(screen_styled(STYLE_SELECTED), "walk");
    screen_press("Esc");
    assert_contains(screen_lines(4, 1), "AVG-EXCL");
    assert_contains(screen_styled(STYLE_SELECTED), "Catalog:find");
}
END_TEST

START_TEST(tree_opens_the_hottest_path_and_folds_recursion)
{
    screen_open(shop_profile(), 80, 14);
    screen_press("2 End Right");
    assert_lines(
        4, 8,
        " FUNCTION                          POSITION        CALLS    EXCL    INCL   SHARE\n"
        " ▾ <main>                          shop.lua:0          1 40.0 ms  2.00 s █100.0%\n"
        "   ▾ price_order                   shop.lua:3      1,000  100 ms  1.30 s ██65.0%\n"
        "       Catalog:find                catalog.lua:23  3,000  1.20 s  1.20 s ██60.0%\n"
        "   ▸ parse                         shop.lua:6      1,000  200 ms  360 ms █▎18.0%\n"
        "   ▾ walk (recursive)              shop.lua:7          3 30.0 ms  300 ms █ 15.0%\n"
        "       Catalog:find                catalog.lua:23      6  270 ms  270 ms █ 13.5%\n"
        "\n");
    screen_press("Right Left");
    assert_contains(screen_styled(STYLE_SELECTED), "walk");
    screen_press("Home Down Enter");
    screen_update(shop_profile());
    assert_contains(screen_lines(6, 1), "▸ price_order");
    assert_contains(screen_lines(7, 1), "▸ parse");
    assert_contains(screen_lines(8, 1), "▾ walk");
}
END_TEST

START_TEST(tree_filter_shows_the_paths_to_a_match)
{
    screen_open(shop_profile(), 33, 12);
    screen_type("2/match\r");
    assert_lines(5, 4,
                 " ▾ <main>                  2.00 s\n"
                 "   ▾ parse                 360 ms\n"
                 "       string.match        160 ms\n"
                 "\n");
}
END_TEST

START_TEST(flame_graph_moves_zooms_and_searches)
{
    screen_open(shop_profile(), 60, 13);
    screen_press("3");
    assert_lines(4, 8,
                 "▏all\n"
                 "▏<main> shop.lua:0\n"
                 "▏price_order                           ▏parse     ▏walk\n"
                 "▏Catalog:find                          ▏str…      ▏Catalo…\n"
                 "\n"
                 "─ This path ────────────────────────────────────────────────\n"
                 "●Catalog:find  lib/store/stock/catalog.lua:23\n"
                 " calls 3,000  excl 1.20 s (60.0%)  incl 1.20 s (60.0%)\n");
    screen_press("Right Up Enter");
    ck_assert_str_eq(screen_styled(STYLE_FLAME_SELECTED), "▏parse");
    assert_lines(5, 3, "▏<main> shop.lua:0\n▏parse\n▏string.match\n");
    assert_contains(screen_text(), "zoomed to 18.0%");
    screen_press("Esc");
    screen_type("/find\r");
    assert_contains(screen_text(), "73.5% matches");
    assert_contains(screen_styled(STYLE_MATCH), "▏Catalo…");
    screen_click("walk");
    assert_lines(11, 1, " calls 3  excl 30.0 ms (1.5%)  incl 300 ms (15.0%)  recursi…\n");
}
END_TEST

START_TEST(flame_graph_zooms_to_a_narrow_selection)
{
    screen_open(shop_profile(), 10, 14);
    screen_press("j j 3");
    ck_assert_str_eq(screen_styled(STYLE_FLAME_SELECTED), "▏st…");
    assert_lines(6, 1, "▏parse\n");
}
END_TEST

START_TEST(views_share_the_selection)
{
    screen_open(shop_profile(), 80, 16);
    screen_press("j j 2");
    assert_contains(screen_styled(STYLE_SELECTED), "string.match");
    screen_press("Up Tab");
    ck_assert_str_eq(screen_styled(STYLE_FLAME_SELECTED), "▏parse");
    screen_press("Left Tab");
    assert_contains(screen_lines(4, 1), "price_order");
    screen_press("1 Shift-Tab Tab");
    assert_contains(screen_styled(STYLE_SELECTED), "price_order");
}
END_TEST

static const char *const line_ends[] = { "\n", "\r\n", "\r", "\n\r" };

START_TEST(source_marks_the_function)
{
    struct snapshot *profile = shop_profile();
    struct source *shop = (struct source *)profile->functions[SHOP_MAIN].source;
    const char *text = _i ? "\xEF\xBB\xBF" : "";
    for (const char *line = shop->text, *end; (end = strchr(line, '\n')); line = end + 1)
        text = text_of("%s%.*s%s", text, (int)(end - line), line, line_ends[_i]);
    *shop = (struct source){ shop->file, text, strlen(text) };

    screen_open(profile, 80, 16);
    screen_press("j j j 4");
    assert_lines(4, 11,
                 "●price_order  shop.lua:3\n"
                 " calls 1,000  excl 100 ms (5.0%)  incl 1.30 s (65.0%)  max 1.30 ms\n"
                 "  CALLS    EXCL LINE\n"
                 "                   1 │ local catalog = require 'catalog'\n"
                 "                   2 │\n"
                 "● 1,000  100 ms    3 ┃ local function price_order(order)\n"
                 "                   4 ┃     return catalog:find(order.sku)\n"
                 "                   5 ┃ end\n"
                 "  1,000  200 ms    6 │ local function parse(line) end\n"
                 "      3 30.0 ms    7 │ local function walk(node) end\n"
                 "\n");
    screen_press("Right");
    assert_lines(10, 1, "                   4 ┃ rn catalog:find(order.sku)\n");
}
END_TEST

START_TEST(source_says_when_there_is_none)
{
    screen_open(shop_profile(), 80, 16);
    screen_press("4");
    assert_contains(screen_text(), "No source: the chunk");
    screen_press("1 j j 4");
    assert_contains(screen_text(), "No source: this is a C function.");
}
END_TEST

START_TEST(output_has_a_pane_and_a_view)
{
    screen_open(shop_profile(), 50, 20);
    for (int line = 1; line <= 100; line++)
        screen_print(text_of("line %d\n", line));
    assert_lines(16, 3,
                 "─ Output ──────── 6 shows more, then Enter types ─\n"
                 "line 99\n"
                 "line 100\n");
    screen_press("6 Up");
    screen_print("name? ");
    assert_contains(screen_lines(4, 1), "2 rows below");
    assert_lines(18, 1, "line 99\n");
    screen_press("Home");
    assert_lines(5, 1, "line 1\n");

    screen_press("Enter");
    assert_lines(18, 1, "name?\n");
    ck_assert_int_eq(screen_press("q"), REQUEST_TYPE);
    ck_assert_int_eq(screen_press("Enter"), REQUEST_TYPE);
    ck_assert_int_eq(screen_press("Ctrl-C"), REQUEST_INTERRUPT);
    ck_assert_int_eq(screen_press("Esc w"), REQUEST_WRITE);
}
END_TEST

static const struct {
    const char *written, *shown;
} outputs[] = {
    { "\x1B[2J\x1B[1;31mred\x1B[0m\x1B(B\a!", "red!\n\n" },
    { "\x1B]0;title\aa\x1BPdata\x1B\\b", "ab\n\n" },
    { "\x1B]unended\nnext", "\nnext\n" },
    { "10%\r100%\r\ndone", "100%\ndone\n" },
    { "a\tb\né\b \bx", "a       b\nx\n" },
    { "日本語日本語日本語日本語", "日本語日本語日本語日\n本語\n" },
    { "\xFF\xE6z\xC2\x9B", "\uFFFD\uFFFDz\\x9B\n\n" },
};

START_TEST(output_stays_text)
{
    screen_open(shop_profile(), 21, 12);
    for (const char *byte = outputs[_i].written; *byte; byte++)
        screen_print(text_of("%c", *byte));
    screen_press("6");
    assert_lines(5, 2, outputs[_i].shown);
}
END_TEST

START_TEST(output_keeps_a_bounded_number_of_rows)
{
    screen_open(shop_profile(), 20, 12);
    for (int line = 1; line <= 3 * SCROLLBACK_ROWS; line++)
        screen_print(text_of("\n%d", line));
    screen_press("6 Home");
    assert_lines(5, 1, text_of("%d\n", 2 * SCROLLBACK_ROWS + 1));
}
END_TEST

START_TEST(help_lists_every_key_in_full)
{
    screen_open(shop_profile(), 80, 60);
    screen_press("2 F1");
    const char *help = screen_text();
    for (const struct binding *binding = bindings; binding->run; binding++) {
        if (!binding_applies(binding, screen.ui))
            continue;
        assert_contains(help, text_of(" %s ", key_name(binding->keys[0]).text));
        if (binding->help)
            assert_contains(help, binding->help);
    }
    screen_press("q");
    assert_contains(screen_text(), "▾ <main>");
}
END_TEST

START_TEST(no_key_is_bound_twice)
{
    int uses[INPUT_CLICK] = { 0 };
    for (const struct binding *binding = bindings; binding->run; binding++)
        for (size_t i = 0; i < ARRAY_LENGTH(binding->keys) && binding->keys[i]; i++)
            ck_assert_int_eq(uses[binding->keys[i]]++, 0);
}
END_TEST

START_TEST(every_tab_has_a_key_that_opens_it)
{
    screen_open(shop_profile(), 120, 24);
    for (enum view_id id = 0; id < VIEW_COUNT; id++) {
        const int key = binding_key_of_view(id);
        ck_assert_msg(key || views[id]->is_overlay, "no key opens %s", views[id]->title);
        if (!view_has_tab(screen.ui, id))
            continue;
        screen_send((struct input){ .key = key });
        assert_contains(screen_styled(STYLE_BANNER), text_of(" %c %s", key, views[id]->title));
    }
}
END_TEST

START_TEST(table_shows_every_column_when_wide_and_the_sorted_one_when_narrow)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (!column_is_shown(&columns[i], shop_profile()->contents))
            continue;
        screen_open(shop_profile(), 400, 24);
        assert_contains(screen_lines(4, 1), columns[i].title);
        model_sort(&screen.ui->model, &columns[i]);
        ck_assert(canvas_resize(&screen.canvas, 40, 24));
        assert_contains(screen_styled(STYLE_SORTED), columns[i].title);
    }
}
END_TEST

START_TEST(table_of_samples_has_share_and_trend)
{
    struct snapshot *profile = shop_profile();
    profile->contents |= CONTENT_SAMPLES;
    screen_open(profile, 200, 24);
    assert_contains(screen_lines(4, 1), "SHARE");
    assert_contains(screen_lines(4, 1), "TREND");
}
END_TEST

START_TEST(fields_never_overlap_or_leave_the_screen)
{
    unsigned seed = 1;
    for (int round = 0; round < 500; round++) {
        const int width = 2 + rand_r(&seed) % 100;
        struct layout layout = { .room = width };
        for (int i = 0; i < 8; i++)
            layout_add(&layout, (struct layout_field){ .title = "TITLE" });
        for (int i = 0; i < 20; i++) {
            const int index = rand_r(&seed) % layout.count;
            layout_claim(&layout, index, 1 + rand_r(&seed) % 30);
        }
        ck_assert_int_le(layout_finish(&layout, (struct pen){ 0 }), width);
        for (int i = 0; i < layout.count; i++)
            if (layout.fields[i].width > 0)
                ck_assert_int_eq(layout_field_at(&layout, layout.fields[i].x - 1), i);
    }
}
END_TEST

START_TEST(a_million_levels_stay_readable)
{
    struct snapshot *profile = sketch_new();
    const uint32_t even = sketch_function(profile, "even", NULL, 0);
    sketch_function(profile, "odd", NULL, 0);
    for (uint32_t depth = 0; depth < 1000000; depth++)
        sketch_call(profile, depth, even + depth % 2, 1, 1);
    screen_open(sketch_finish(profile), 60, 20);
    screen_press("2 Home");
    assert_contains(screen_lines(18, 1), " 14 ");
    screen_press("End");
    assert_contains(screen_styled(STYLE_SELECTED), " 1000000 ");
    assert_contains(screen_styled(STYLE_SELECTED), " odd ");
    screen_press("3 Up");
    assert_contains(screen_styled(STYLE_FLAME_SELECTED), "even");
}
END_TEST

START_TEST(random_use_draws_only_text)
{
    const unsigned seed = (unsigned)_i;
    struct snapshot *profiles[] = { sketch_random((struct sketch_shape){ 30, 400, 5 }, seed),
                                    shop_profile(), sketch_finish(sketch_new()) };
    struct snapshot *profile = profiles[_i % ARRAY_LENGTH(profiles)];
    screen_open(profile, 80, 24);
    if (_i % 2)
        ck_assert(ui_compare(screen.ui, profiles[1], profile));
    screen_use_at_random(profile, seed);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, callers_walk_on_and_back);
    tcase_add_test(tests, tree_opens_the_hottest_path_and_folds_recursion);
    tcase_add_test(tests, tree_filter_shows_the_paths_to_a_match);
    tcase_add_test(tests, flame_graph_moves_zooms_and_searches);
    tcase_add_test(tests, flame_graph_zooms_to_a_narrow_selection);
    tcase_add_test(tests, views_share_the_selection);
    tcase_add_loop_test(tests, source_marks_the_function, 0, ARRAY_LENGTH(line_ends));
    tcase_add_test(tests, source_says_when_there_is_none);
    tcase_add_test(tests, output_has_a_pane_and_a_view);
    tcase_add_loop_test(tests, output_stays_text, 0, ARRAY_LENGTH(outputs));
    tcase_add_test(tests, output_keeps_a_bounded_number_of_rows);
    tcase_add_test(tests, help_lists_every_key_in_full);
    tcase_add_test(tests, no_key_is_bound_twice);
    tcase_add_test(tests, every_tab_has_a_key_that_opens_it);
    tcase_add_test(tests, table_shows_every_column_when_wide_and_the_sorted_one_when_narrow);
    tcase_add_test(tests, table_of_samples_has_share_and_trend);
    tcase_add_test(tests, fields_never_overlap_or_leave_the_screen);
    tcase_add_test(tests, a_million_levels_stay_readable);
    tcase_add_loop_test(tests, random_use_draws_only_text, 0, 12);
}
