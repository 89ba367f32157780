/* What lines, opcodes, allocations and samples add to the screen. */
#include <string.h>

#include "base/array.h"
#include "profile/difference.h"
#include "support/command.h"
#include "support/screen.h"
#include "support/suite.h"

#define MS UINT64_C(1000000)

enum {
    MOVE = 0,
    GETI = 13,
    CALL = 68
};

static struct snapshot *with_lines(void)
{
    static struct line lines[] = {
        { SHOP_MAIN, 1, 1, 30 * MS, 0, .c_calls = 1 },
        { SHOP_MAIN, 6, 1, 1 * MS, 0, .c_calls = 0 },
        { SHOP_PRICE, 4, 1000, 100 * MS, 7, .c_calls = 0 },
        { SHOP_PARSE, 6, 1000, 199 * MS, 0, .c_calls = 5000 },
        { SHOP_FIND, 25, 90000, 150 * MS, 0, .c_calls = 0 },
    };
    struct snapshot *profile = shop_profile();
    profile->contents = CONTENT_LINES;
    profile->lines = lines;
    profile->line_count = ARRAY_LENGTH(lines);
    return profile;
}

START_TEST(source_has_each_lines_figures)
{
    screen_open(with_lines(), 90, 16);
    screen_press("j 4");
    assert_lines(
        6, 7,
        "   HITS    EXCL  SHARE FALLBACKS C-CALLS LINE\n"
        "      1 30.0 ms ▏ 1.5%                 1    1 │ local catalog = require 'catalog'\n"
        "                                            2 │\n"
        "                                            3 │ local function price_order(order)\n"
        "  1,000  100 ms ▎ 5.0%         7            4 │     return catalog:find(order.sku)\n"
        "                                            5 │ end\n"
        "  1,001  200 ms ▋10.0%             5,000    6 ┃ local function parse(line) end\n");
    ck_assert_str_eq(screen_styled(STYLE_HEAT), " 100 ms 200 ms");
    ck_assert_str_eq(screen_styled(STYLE_HEAT + 1), "30.0 ms");
}
END_TEST

START_TEST(keys_step_through_the_hottest_lines)
{
    screen_open(with_lines(), 80, 16);
    screen_press("]");
    assert_lines(14, 1, " hot line 1 of 5: line 6\n");
    assert_contains(screen_styled(STYLE_SELECTED), "local function parse");
    screen_press("]");
    assert_contains(screen_text(), "hot line 2 of 5: line 25");
    screen_press("]");
    assert_contains(screen_styled(STYLE_SELECTED), "return catalog:find");
    screen_press("] ] ] [");
    assert_contains(screen_text(), "hot line 4 of 5: line 1\n");
    screen_type("/price\r]");
    assert_contains(screen_text(), "hot line 1 of 1: line 4");
}
END_TEST

static struct snapshot *with_opcodes(void)
{
    static struct opcode opcodes[] = { { SHOP_FIND, GETI, 6000, 12 * MS },
                                       { SHOP_FIND, MOVE, 1000, 1 * MS },
                                       { SHOP_PARSE, MOVE, 2000, 2 * MS },
                                       { SHOP_PARSE, CALL, 1000, 30 * MS } };
    static struct opcode_pair pairs[] = { { SHOP_FIND, GETI, GETI, 3000 },
                                          { SHOP_PARSE, MOVE, CALL, 1000 } };
    struct snapshot *profile = shop_profile();
    profile->contents = CONTENT_OPCODES;
    profile->opcodes = opcodes;
    profile->opcode_count = ARRAY_LENGTH(opcodes);
    profile->pairs = pairs;
    profile->pair_count = ARRAY_LENGTH(pairs);
    return profile;
}

START_TEST(opcodes_show_for_the_program_or_a_function)
{
    screen_open(with_opcodes(), 80, 14);
    screen_press("j 5");
    assert_lines(
        3, 7,
        " 1 Functions  2 Tree  3 Flame  4 Source  5 Opcodes  6 Output  7 States\n"
        " The whole program\n"
        " OPCODE       ▼COUNT  SHARE    TIME     AVG FIRST       SECOND     ▼COUNT  SHARE\n"
        " TOTAL        10,000 100.0% 45.0 ms 4.50 us TOTAL                   4,000 100.0%\n"
        " GETI          6,000 █60.0% 12.0 ms 2.00 us GETI        GETI        3,000 █75.0%\n"
        " MOVE          3,000 █30.0% 3.00 ms 1.00 us MOVE        CALL        1,000 █25.0%\n"
        " CALL          1,000 ▋10.0% 30.0 ms 30.0 us\n");
    screen_press("Enter");
    assert_lines(
        4, 5,
        " parse  shop.lua:6\n"
        " OPCODE       ▼COUNT  SHARE    TIME     AVG FIRST       SECOND     ▼COUNT  SHARE\n"
        " TOTAL         3,000 100.0% 32.0 ms 10.7 us TOTAL                   1,000 100.0%\n"
        " MOVE          2,000 █66.7% 2.00 ms 1.00 us MOVE        CALL        1,000 100.0%\n"
        " CALL          1,000 █33.3% 30.0 ms 30.0 us\n");
}
END_TEST

static const struct {
    const char *keys, *titles, *first;
} opcode_orders[] = {
    { "e", "▼TIME▼COUNT", "CALL" },        { "E E", "▲AVG▼COUNT", "MOVE" },
    { "n", "▲OPCODE▼COUNT", "CALL" },      { "> >", "▼TIME▼COUNT", "CALL" },
    { "Right c", "▼COUNT▲COUNT", "MOVE" }, { "Right <", "▼COUNT▲SECOND", "MOVE" },
};

START_TEST(opcodes_sort)
{
    screen_open(with_opcodes(), 80, 14);
    screen_press("5");
    screen_press(opcode_orders[_i].keys);
    screen_update(with_opcodes());
    ck_assert_str_eq(screen_styled(STYLE_SORTED), opcode_orders[_i].titles);

    ck_assert_int_eq(strncmp(screen_styled(STYLE_SELECTED) + 1, opcode_orders[_i].first, 4), 0);
    screen_click("FIRST");
    assert_contains(screen_styled(STYLE_SORTED), "▲FIRST");
}
END_TEST

static struct snapshot *with_memory(void)
{
    static uint64_t figures[METRIC_COUNT][10] = {
        [METRIC_ALLOC] = { [4] = 3 << 20, [7] = 1 << 20 },
        [METRIC_ALLOCS] = { [4] = 900, [7] = 50 },
        [METRIC_LIVE] = { [4] = 1 << 10, [7] = 3 << 10 },
    };
    struct snapshot *profile = shop_profile();
    ck_assert_uint_eq(profile->node_count, ARRAY_LENGTH(figures[0]));
    profile->contents = CONTENT_MEMORY;
    for (enum metric metric = METRIC_ALLOC; metric <= METRIC_LIVE; metric++) {
        profile->node_metrics[metric] = figures[metric];
        for (size_t i = 0; i < profile->node_count; i++)
            profile->functions[profile->nodes[i].function].metrics[metric] += figures[metric][i];
    }
    return profile;
}

START_TEST(memory_sorts_the_table_and_weighs_the_graphs)
{
    screen_open(with_memory(), 80, 14);
    screen_press("a");
    assert_lines(
        3, 4,
        " 1 Functions 2 Tree 3 Flame 4 Source 6 Output 7 States 9 Holders       by alloc\n"
        " POSITION       FUNCTION      CALLS    EXCL   ▼ALLOC     LIVE     SHARE    TREND\n"
        " shop.lua:6     parse         1,000  200 ms 3.00 MiB 1.00 KiB ████75.0%        ▁\n"
        " shop.lua:7     walk              3 30.0 ms 1.00 MiB 3.00 KiB ██▎ 25.0%        ▁\n");
    screen_press("3");
    assert_lines(6, 1, text_of("▏parse%54s▏walk\n", ""));
    screen_press("L");
    assert_lines(6, 1, text_of("▏walk%55s▏parse\n", ""));
    assert_lines(12, 1, " calls 3  live 3.00 KiB (75.0%)  incl 3.00 KiB (75.0%)  recursive\n");
    screen_press("2 e");
    assert_contains(screen_lines(6, 1), "▾ price_order");
}
END_TEST

START_TEST(header_shows_the_heap_growing)
{
    struct snapshot *profile = with_memory();
    screen_open(profile, 80, 14);
    for (int i = 0; i < 7; i++) {
        profile->heap_bytes += 1000;
        screen_update(profile);
    }
    assert_contains(screen_lines(1, 1), "Heap 1.51 MiB ▁▂▃▄▅▆▇█ Overhead");
}
END_TEST

START_TEST(sampling_shows_no_counts)
{
    struct snapshot *profile = shop_profile();
    static uint64_t node_samples[10];
    profile->contents = CONTENT_SAMPLES;
    profile->node_metrics[METRIC_SAMPLES] = node_samples;
    profile->samples = 2000;
    profile->samples_discarded = 3;
    profile->gc_ns = 100 * MS;
    screen_open(profile, 140, 50);
    assert_contains(screen_lines(1, 1), " Samples 2,000 (3 discarded)  GC 5.0%  Functions 6 ");
    assert_contains(screen_text(), "SHARE");
    static const char *const keys[] = { "c", "E", "m", ">", ">", "Enter", "2", "3", "4", "?" };
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        screen_press(keys[i]);
        const char *text = screen_text();
        ck_assert_msg(!strstr(text, "CALLS") && !strstr(text, " calls ") && !strstr(text, "AVG") &&
                          !strstr(text, "MAX") && !strstr(text, " max "),
                      "%s", text);
    }
    screen_press("1");
    ck_assert_str_eq(screen_styled(STYLE_SORTED), "▼SAMPLES");
}
END_TEST

START_TEST(key_names_the_option_that_it_needs)
{
    screen_open(shop_profile(), 80, 14);
    screen_press("5");
    assert_lines(12, 1, " that key needs --mode opcodes\n");
    screen_press("]");
    assert_lines(12, 1, " that key needs --mode lines\n");
    screen_press("L");
    assert_lines(12, 1, " that key needs --memory\n");
}
END_TEST

START_TEST(attached_process_is_left_alone)
{
    screen_open(shop_profile(), 80, 14);
    ui_set_run(screen.ui,
               &(struct run){ .state = RUN_RUNNING, .collecting = true, .attached = true });
    assert_contains(screen_lines(0, 1), " attached\n");
    assert_lines(3, 1, " 1 Functions  2 Tree  3 Flame  4 Source  7 States\n");
    ck_assert_int_eq(screen_press("q"), REQUEST_QUIT);
    ck_assert_int_eq(screen_press("Ctrl-C"), REQUEST_QUIT);
}
END_TEST

START_TEST(recent_lines_and_memory_are_differences)
{
    struct snapshot *earlier = with_lines(), *later = snapshot_copy(earlier);
    const struct line first = later->lines[0];
    later->lines[0] = later->lines[2];
    later->lines[2] = first;
    later->lines[0].hits += 5;
    later->lines[4].line++;
    ck_assert(snapshot_subtract(later, earlier));
    const struct line left[] = { { SHOP_PRICE, 4, 5, 0, 0, .c_calls = 0 },
                                 { SHOP_FIND, 26, 90000, 0, 0, .c_calls = 0 } };
    ck_assert_uint_eq(later->line_count, ARRAY_LENGTH(left));
    ck_assert_mem_eq(later->lines, left, sizeof left);
    snapshot_free(later);

    earlier = with_memory();
    later = snapshot_copy(earlier);
    later->functions[SHOP_PARSE].metrics[METRIC_ALLOC] += 64;
    ck_assert(snapshot_subtract(later, earlier));
    ck_assert_uint_eq(later->functions[SHOP_PARSE].metrics[METRIC_ALLOC], 64);
    ck_assert_uint_eq(later->node_metrics[METRIC_ALLOCS][4], 0);
    ck_assert_uint_eq(later->node_metrics[METRIC_LIVE][4], 1 << 10);
    snapshot_free(later);
}
END_TEST

START_TEST(help_explains_the_columns_of_the_mode)
{
    screen_open(with_lines(), 80, 24);
    screen_press("? End");
    assert_contains(screen_text(), " FALLBACKS           instructions that called a metamethod\n");
    ck_assert(!strstr(screen_text(), "OPCODE") && !strstr(screen_text(), "…"));
    screen_open(with_opcodes(), 80, 24);
    screen_press("? End");
    assert_contains(screen_text(), " SECOND              the opcode that ran next\n");
    ck_assert(!strstr(screen_text(), "FALLBACKS") && !strstr(screen_text(), "…"));
}
END_TEST

START_TEST(save_prompt_lists_as_many_suffixes_as_fit)
{
    screen_open(with_opcodes(), 60, 14);
    screen_press("W");
    assert_lines(13, 1, " Save as:    .txt .opcodes.csv .pairs.csv .states.csv .csv …\n");
}
END_TEST

static struct snapshot *(*const profiles[])(void) = { with_lines, with_opcodes, with_memory };

START_TEST(random_use_draws_only_text)
{
    screen_open(profiles[_i](), 80, 24);
    screen_use_at_random(profiles[_i](), (unsigned)_i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, source_has_each_lines_figures);
    tcase_add_test(tests, keys_step_through_the_hottest_lines);
    tcase_add_test(tests, opcodes_show_for_the_program_or_a_function);
    tcase_add_loop_test(tests, opcodes_sort, 0, ARRAY_LENGTH(opcode_orders));
    tcase_add_test(tests, memory_sorts_the_table_and_weighs_the_graphs);
    tcase_add_test(tests, header_shows_the_heap_growing);
    tcase_add_test(tests, sampling_shows_no_counts);
    tcase_add_test(tests, key_names_the_option_that_it_needs);
    tcase_add_test(tests, attached_process_is_left_alone);
    tcase_add_test(tests, recent_lines_and_memory_are_differences);
    tcase_add_test(tests, help_explains_the_columns_of_the_mode);
    tcase_add_test(tests, save_prompt_lists_as_many_suffixes_as_fit);
    tcase_add_loop_test(tests, random_use_draws_only_text, 0, ARRAY_LENGTH(profiles));
}
