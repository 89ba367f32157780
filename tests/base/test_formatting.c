/* Readable units and cleaned text. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "support/suite.h"

static const struct {
    enum unit unit;
    uint64_t value;
    const char *text;
} figures[] = {
    { UNIT_TIME, 0, "0 ns" },
    { UNIT_TIME, 999, "999 ns" },
    { UNIT_TIME, 1000, "1.00 us" },
    { UNIT_TIME, 9996, "10.0 us" },
    { UNIT_TIME, 99960, "100 us" },
    { UNIT_TIME, 999600, "1.00 ms" },
    { UNIT_TIME, 12345678, "12.3 ms" },
    { UNIT_TIME, 86400000000000, "86400 s" },
    { UNIT_COUNT, 999, "999" },
    { UNIT_COUNT, 1234567, "1,234,567" },
    { UNIT_COUNT, UINT64_MAX, "18,446,744,073,709,551,615" },
    { UNIT_SHORT_COUNT, 1234567, "1.23M" },
    { UNIT_BYTES, 1536, "1.50 KiB" },
    { UNIT_BYTES, 1000, "0.98 KiB" },
    { UNIT_SHARE, 1000, "100.0%" },
    { UNIT_SHARE, 7, "0.7%" },
};

START_TEST(figure_is_readable)
{
    const struct figure figure = units_format(figures[_i].unit, figures[_i].value);
    ck_assert_str_eq(figure.text, figures[_i].text);
}
END_TEST

static const struct {
    const char *raw, *clean;
} texts[] = {
    { "plain/ü/日本語", "plain/ü/日本語" },
    { "\x1b[2J\n", "\\x1B[2J\\x0A" },
    { "\xc2\x9b", "\\x9B" },
    { "a\xff\xfez", "a\uFFFD\uFFFDz" },
    { "\xed\xa0\x80", "\uFFFD\uFFFD\uFFFD" },
    { "\xef\xbf\xbf", "\uFFFD" },
    { "\xe6\x97", "\uFFFD\uFFFD" },
    { "\xe2\x80\xa8", "\\u{2028}" },
    { "日本語日本語日本語日本語", "日本語日本語..." },
};

START_TEST(text_is_cleaned)
{
    char out[24];
    text_clean(out, sizeof out, texts[_i].raw, strlen(texts[_i].raw));
    ck_assert_str_eq(out, texts[_i].clean);
}
END_TEST

START_TEST(cleaning_clean_text_changes_nothing)
{
    unsigned seed = (unsigned)_i;
    for (int round = 0; round < 500; round++) {
        char raw[12], once[32], twice[32];
        for (size_t i = 0; i < sizeof raw; i++)
            raw[i] = (char)rand_r(&seed);
        const size_t length = text_clean(once, sizeof once, raw, sizeof raw);
        ck_assert_uint_eq(length, strlen(once));
        text_clean(twice, sizeof twice, once, length);
        ck_assert_str_eq(twice, once);
    }
}
END_TEST

START_TEST(width_counts_cells)
{
    ck_assert_uint_eq(text_width("aü日e\u0301"), 5);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, figure_is_readable, 0, ARRAY_LENGTH(figures));
    tcase_add_loop_test(tests, text_is_cleaned, 0, ARRAY_LENGTH(texts));
    tcase_add_loop_test(tests, cleaning_clean_text_changes_nothing, 0, 4);
    tcase_add_test(tests, width_counts_cells);
}
