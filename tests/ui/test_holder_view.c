/* The view of holders, and the keys that ask about the heap, on made-up profiles. */
#include <string.h>

#include "base/array.h"
#include "support/command.h"
#include "support/made_up_holders.h"
#include "support/screen.h"
#include "support/sketch.h"
#include "support/suite.h"

#define KIB UINT64_C(1024)

enum {
    SUMMARY_LINE = 4,
    FIRST_ROW = SUMMARY_LINE + 2,
};

/* `orders` is how many KiB price_order has put in the queue. */
static void walk_shop(struct snapshot *shop, uint32_t track, uint64_t orders)
{
    const struct made_up_holder rows[] = {
        { 0, HOLDER_LOCAL, "catalog", 900, 600 * KIB, { SHOP_MAIN, SHOP_MAIN, 1 } },
        { 0, HOLDER_GLOBAL, "Shop", 1, KIB, { 0 } },
        { 2, HOLDER_FIELD, "queue", 1, KIB, { SHOP_MAIN, SHOP_MAIN, 1 } },
        { 3, HOLDER_ELEMENTS, "[*]", orders, orders * KIB, { SHOP_PRICE, SHOP_PRICE, 4 } },
        { 4, HOLDER_FIELD, "sku", 10, 20 * KIB, { SHOP_MATCH, SHOP_PARSE, 6 } },
        { 0, HOLDER_UPVALUE, "words", 30, 30 * KIB, { SHOP_MATCH, SHOP_PARSE, 6 } },
    };
    made_up_walk(shop, track, rows, ARRAY_LENGTH(rows));
}

static struct snapshot *shop_with_memory(uint32_t tracks)
{
    return sketch_tracks(sketch_detail(shop_profile(), CONTENT_MEMORY | CONTENT_GROWTH), tracks,
                         tracks);
}

static struct snapshot *open_walked_shop(void)
{
    struct snapshot *shop = shop_with_memory(1);
    walk_shop(shop, 0, 100);
    screen_open(shop, 80, 24);
    return shop;
}

static const char *selected_row(void)
{
    return screen_styled(STYLE_SELECTED);
}

START_TEST(only_the_first_opening_and_the_key_within_ask_for_a_walk)
{
    struct snapshot *shop = shop_with_memory(1);
    screen_open(shop, 80, 24);
    ck_assert_int_eq(screen_press("Shift-Tab"), REQUEST_NONE);
    assert_contains(screen_text(), "9 walks the heap");
    ck_assert_int_eq(screen_press("1 9"), REQUEST_WALK);
    walk_shop(shop, 0, 100);
    screen_update(shop);
    ck_assert_int_eq(screen_press("1 9"), REQUEST_NONE);
    ck_assert_int_eq(screen_press("p 9"), REQUEST_WALK);
    ck_assert(!ui_is_frozen(screen.ui));
    ck_assert_int_eq(screen_press("G"), REQUEST_COLLECT_GARBAGE);
}
END_TEST

START_TEST(tree_is_open_down_to_the_named_holder)
{
    open_walked_shop();
    screen_press("9 Down");
    assert_lines(SUMMARY_LINE, 7,
                 " 752 KiB in 1,042 objects, 3 s ago                      9 again shows what grew\n"
                 " HOLDER                              ▼RETAINED OBJECTS   SHARE ALLOCATED BY\n"
                 "   catalog                             600 KiB     900 ██79.8% shop.lua:1\n"
                 " ▾ Shop                                122 KiB     112 █▏16.2% price_order:4\n"
                 "  ▸ Shop.queue                         121 KiB     111 █▏16.1% price_order:4\n"
                 "   words                              30.0 KiB      30 ▎  4.0% parse:6\n"
                 "\n");
    assert_lines(21, 2,
                 " global Shop\n"
                 " 82.0% price_order:4, 16.4% parse:6 (string.match), 0.8% (not seen)\n");
    screen_press("Down Right Right Right Right");
    assert_lines(FIRST_ROW + 3, 2,
                 "   ▾ Shop.queue[*]                     120 KiB     110 █▏16.0% price_order:4\n"
                 "      Shop.queue[*].sku               20.0 KiB      10 ▎  2.7% parse:6\n");
    assert_lines(21, 2,
                 " field Shop.queue[*].sku\n"
                 " 100.0% parse:6 (string.match)\n");
    screen_press("Left Left Left Left Left Left Left");
    ck_assert(!strstr(screen_text(), "Shop.queue"));
}
END_TEST

START_TEST(second_walk_shows_growth_and_keeps_the_folds)
{
    struct snapshot *shop = open_walked_shop();
    screen_press("9 Down Down Right Down");
    walk_shop(shop, 0, 400);
    screen_update(shop);
    assert_contains(selected_row(), "Shop.queue[*] ");
    screen_press("g");
    assert_lines(SUMMARY_LINE, 6,
                 " 1.03 MiB in 1,342 objects, 3 s ago; grown over 5.00 s            9 looks again\n"
                 " HOLDER                       RETAINED    ▼GROWN OBJECTS   SHARE ALLOCATED BY\n"
                 " ▾ Shop                        422 KiB  +300 KiB     412 ██40.1% price_order:4\n"
                 "  ▸ Shop.queue                 421 KiB  +300 KiB     411 ██40.0% price_order:4\n"
                 "   catalog                     600 KiB       0 B     900 ██57.0% shop.lua:1\n"
                 "   words                      30.0 KiB       0 B      30 ▎  2.9% parse:6\n");
    screen_press(">");
    assert_contains(screen_text(), "▼OBJECTS");
    screen_click("RETAINED");
    assert_contains(selected_row(), "catalog");
}
END_TEST

START_TEST(function_leads_to_its_holders_and_back)
{
    open_walked_shop();
    screen_press("/");
    screen_type("match");
    screen_press("Enter H");
    assert_lines(SUMMARY_LINE, 8,
                 " 50.0 KiB from string.match, 3 s ago                    9 again shows what grew\n"
                 " HOLDER                        ▼FROM IT RETAINED OBJECTS   SHARE ALLOCATED BY\n"
                 "   words                       30.0 KiB 30.0 KiB      30 ██60.0% parse:6\n"
                 " ▾ Shop                        20.0 KiB  122 KiB     112 ██40.0% parse:6\n"
                 "  ▾ Shop.queue                 20.0 KiB  121 KiB     111 ██40.0% parse:6\n"
                 "   ▾ Shop.queue[*]             20.0 KiB  120 KiB     110 ██40.0% parse:6\n"
                 "      Shop.queue[*].sku        20.0 KiB 20.0 KiB      10 ██40.0% parse:6\n"
                 "\n");
    screen_press("Enter");
    assert_contains(selected_row(), "6 local function parse");
    screen_press("H");
    assert_contains(screen_text(), "50.0 KiB from parse:6");
    screen_press("Esc");
    assert_contains(selected_row(), "local function parse");
    screen_press("9");
    assert_contains(screen_text(), "catalog");
}
END_TEST

START_TEST(filter_finds_a_folded_path)
{
    open_walked_shop();
    screen_press("9 /");
    screen_type("SKU");
    screen_press("Enter");
    assert_contains(screen_text(), "Shop.queue[*].sku");
    ck_assert(!strstr(screen_text(), "catalog"));
    screen_press("/");
    screen_type("none");
    assert_contains(screen_text(), "No holder matches");
}
END_TEST

START_TEST(tracks_add_up_and_narrow)
{
    struct snapshot *shop = shop_with_memory(3);
    walk_shop(shop, 0, 100);
    walk_shop(shop, 2, 200);
    for (size_t i = 0; i < shop->track_count; i++)
        shop->tracks[i].activity = TRACK_RUNNING;
    screen_open(shop, 80, 24);
    screen_press("9");
    assert_contains(selected_row(), " 1.17 MiB ");
    screen_press("7");
    screen_click("worker 1");
    screen_press("Enter 9");
    assert_contains(selected_row(), " 600 KiB ");
    assert_contains(screen_text(), " 222 KiB ");
}
END_TEST

START_TEST(progress_and_waiting_have_a_line)
{
    open_walked_shop();
    struct run run = { RUN_RUNNING, .collecting = true, .heap.waiting[HEAP_REQUEST_WALK] = 2 };
    ui_set_run(screen.ui, &run);
    assert_lines(22, 1,
                 " waiting for 2 states to be walked; a blocked one answers when it wakes\n");
    run.heap.stage = WALK_STAGE_WALKING;
    run.heap.percent = 40;
    ui_set_run(screen.ui, &run);
    assert_lines(22, 1, " walking the heap: 40%\n");
}
END_TEST

static const struct {
    unsigned contents;
    enum run_state state;
    const char *lua;
    const char *keys, *answer;
} refusals[] = {
    { 0, RUN_RUNNING, "Lua 5.4.4", "G", "that key needs --memory\n" },
    { 0, RUN_RUNNING, "Lua 5.4.4", "H", "that key needs --memory\n" },
    { CONTENT_SAMPLES, RUN_RUNNING, "Lua 5.4.4", "9", "does not work with sampling" },
    { CONTENT_SAMPLES, RUN_RUNNING, "LuaJIT 2.1", "G", "does not work on LuaJIT" },
    { CONTENT_MEMORY, RUN_SAVED, "Lua 5.4.4", "G", "there is no program to ask" },
    { 0, RUN_SAVED, "Lua 5.4.4", "G", "needs a profile made with --memory" },
    { CONTENT_MEMORY, RUN_SAVED, "Lua 5.4.4", "9", "No heap was walked" },
    { CONTENT_MEMORY, RUN_EXITED, "Lua 5.4.4", "9", "The script has ended" },
};

START_TEST(key_says_why_it_cannot)
{
    struct snapshot *shop =
        sketch_tracks(sketch_detail(shop_profile(), refusals[_i].contents), 1, 1);
    snprintf(shop->tracks->lua, sizeof shop->tracks->lua, "%s", refusals[_i].lua);
    screen_open(shop, 80, 24);
    ui_set_run(screen.ui, &(struct run){ .state = refusals[_i].state });
    ck_assert_int_eq(screen_press(refusals[_i].keys), REQUEST_NONE);
    assert_contains(screen_text(), refusals[_i].answer);
}
END_TEST

START_TEST(any_keys_at_any_size_leave_the_screen_printable)
{
    struct snapshot *shop = open_walked_shop();
    walk_shop(shop, 0, 50);
    screen_press("9");
    screen_use_at_random(shop, (unsigned)_i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_the_first_opening_and_the_key_within_ask_for_a_walk);
    tcase_add_test(tests, tree_is_open_down_to_the_named_holder);
    tcase_add_test(tests, second_walk_shows_growth_and_keeps_the_folds);
    tcase_add_test(tests, function_leads_to_its_holders_and_back);
    tcase_add_test(tests, filter_finds_a_folded_path);
    tcase_add_test(tests, tracks_add_up_and_narrow);
    tcase_add_test(tests, progress_and_waiting_have_a_line);
    tcase_add_loop_test(tests, key_says_why_it_cannot, 0, ARRAY_LENGTH(refusals));
    tcase_add_loop_test(tests, any_keys_at_any_size_leave_the_screen_printable, 0, 4);
}
