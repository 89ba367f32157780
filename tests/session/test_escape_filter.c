/* What the replay of a script's output lets through to the terminal. */
#include <string.h>

#include "base/array.h"
#include "session/escape_filter.h"
#include "support/command.h"
#include "support/seeded.h"
#include "support/suite.h"

#define TIMES_8(text) text text text text text text text text
#define LONG_DATA TIMES_8(TIMES_8("0123456789"))

static const struct {
    const char *text;
    enum filter_level level;
} pieces[] = {
    { "text é £ 日本\t\r\n", FILTER_TEXT },
    { "\033[1;38:5:9m", FILTER_TEXT },
    { "\033]8;;file:///a?b\033\\", FILTER_TEXT },
    { "\033]8;;" LONG_DATA "\a", FILTER_TEXT },
    { "\033[2K\033[3;4H\0337\033M", FILTER_DRAWING },
    { "\033P0;1q" LONG_DATA "$?\033\\", FILTER_DRAWING },
    { "\033]52;c;YQ==\a", FILTER_DRAWING },
    { "\033[?25l\033[?1000;1006h\033[?2004h\033[?1004h\033[?7l\033[?1h\033=", FILTER_MODES },
    { "\033[4h\033[2;9r\033(0\016\033[5 q\033[>4;2m\033[>1u", FILTER_MODES },
    { "\033]0;why?\a\033]11;#102030\033\\\033]104\a", FILTER_MODES },
    { "\033[6n\033[?6n\033[5n\033[c\033[>c\033[=c\033Z\005\033[x", FILTER_NEVER },
    { "\033[18t\033[21t\033[>q\033[?u\033[?2026$p\033[?1;1S\033[?4m", FILTER_NEVER },
    { "\033]11;?\a\033]4;1;?\033\\\033]52;c;?\a\033]1337;ReportCellSize\a", FILTER_NEVER },
    { "\033P$qm\033\\\033P+q544e\033\\\033P1$q\033\\\033_Gi=1,a=q;\033\\", FILTER_NEVER },
    { "\033_G" LONG_DATA "\033\\", FILTER_NEVER },
    { "\302\233", FILTER_NEVER },
};

START_TEST(level_decides_however_the_output_is_split)
{
    uint64_t state = (uint64_t)_i;
    struct escape_filter filter = { .level = (enum filter_level)(_i % FILTER_NEVER) };
    static char input[1 << 16], expected[sizeof input], output[sizeof input];
    char *input_end = input, *expected_end = expected, *output_end = output;
    for (int i = 0; i < 80; i++) {
        const unsigned piece = random_below(&state, ARRAY_LENGTH(pieces));
        const char *text = pieces[piece].text;
        input_end = stpcpy(input_end, text);
        expected_end = stpcpy(expected_end, pieces[piece].level <= filter.level ? text : "");
    }
    for (const char *at = input; *at;) {
        const size_t length = strnlen(at, 1 + random_below(&state, 20));
        output_end += escape_filter_run(&filter, at, length, output_end);
        at += length;
    }
    *output_end = '\0';
    assert_same_text("the output", output, expected);
}
END_TEST

static const struct {
    const char *input, *output;
} endings[] = {
    { "plain", "plain" },
    { "â€\302\235 by Ann\302\2336n", "â€ by Ann6n" },
    { "\033[31mred", "\033[31mred\033[m" },
    { "\033[?1049ha\033[?1049lb\033[?1049l", "\033[?1049ha\033[?1049lb" },
    { "\033[?47ha", "\033[?47ha\033[?47l" },
    { "a\033[?10", "a" },
    { "\033]stray\nnext\033\033[6nlast", "\nnextlast" },
};

START_TEST(reset_ends_what_was_left_open)
{
    char output[2 * ESCAPE_FILTER_HELD];
    struct escape_filter filter = { .level = FILTER_DRAWING };
    size_t length =
        escape_filter_run(&filter, endings[_i].input, strlen(endings[_i].input), output);
    length += escape_filter_reset(&filter, output + length);
    output[length] = '\0';
    ck_assert_str_eq(output, endings[_i].output);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, level_decides_however_the_output_is_split, 0, seed_count(30));
    tcase_add_loop_test(tests, reset_ends_what_was_left_open, 0, ARRAY_LENGTH(endings));
}
