/* The flame graph as XML. test_svg_browser.c uses it as a person would. */
#include <string.h>

#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

SUITE_NEEDS("xmllint (libxml2-utils)", "command -v xmllint >/dev/null")

#define FRAMES "//*[@data-weight]"

static const char *xpath(const char *expression)
{
    return output_of("xmllint --nonet --xpath '%s' p.svg", expression);
}

START_TEST(frames_are_to_scale)
{
    const struct snapshot *snapshot = specimen_write(_i, "p.svg");
    ck_assert_uint_lt(size_of_file("p.svg"), 2 << 20);
    ck_assert_str_eq(xpath("string(/*/*[1])"), text_of("%s\n", snapshot->command));
    ck_assert_uint_eq(number_in(xpath("concat(0, " FRAMES "/@data-weight)"), 0),
                      snapshot->total_ns);

    const char *scale = text_of("1180 div %ju", (uintmax_t)snapshot->total_ns);
    const char *misplaced = text_of(
        "count(" FRAMES "[not("
        "round(10 * (*/@width - @data-weight * %s)) = 0 and "
        "round(10 * (*[2]/@x - 10 - @data-start * %s)) = 0 and *[2]/@y + 17 < /*/@height)])",
        scale, scale);
    ck_assert_str_eq(xpath(misplaced), "0\n");
}
END_TEST

START_TEST(tooltips_give_the_figures)
{
    specimen_write(SPECIMEN_SMALL, "p.svg");
    ck_assert_str_eq(xpath("string(" FRAMES "[starts-with(*, \"walk\")]/*)"),
                     "walk (main.lua:2)\n90.0 ms (45.0%), exclusive 20.0 ms, 1 call\n");
    ck_assert_str_eq(xpath("sum(" FRAMES "[starts-with(*, \"worker\")]/@data-weight) div 1000000"),
                     "95\n");
}
END_TEST

START_TEST(names_stay_text)
{
    specimen_write(SPECIMEN_ODD_NAMES, "p.svg");
    ck_assert_str_eq(xpath("count(" FRAMES "[starts-with(*, \"<svg>&amp;]]> [C\")])"), "2\n");
    ck_assert_str_eq(xpath("count(" FRAMES "[count(.//*) != 3])"), "0\n");
}
END_TEST

START_TEST(frames_are_limited)
{
    write_snapshot(sketch_random((struct sketch_shape){ 2000, 200000, 20000 }, 3), "p.svg");
    const uint64_t frames = number_in(xpath("count(" FRAMES ")"), 0);
    ck_assert_uint_le(frames, 20001);
    ck_assert_uint_gt(frames, 5000);
    ck_assert_str_eq(xpath("//@data-unseen > 0"), "true\n");
}
END_TEST

START_TEST(memory_and_samples_are_shown)
{
    const char *walk = "string(" FRAMES "[starts-with(*, \"walk\")]/*)";
    const char *svg = written_by(small_with(CONTENT_MEMORY), COLUMN_ALLOC, "p.svg");
    assert_contains(svg, "11.5 KiB allocated");
    ck_assert_str_eq(xpath(walk),
                     "walk (main.lua:2)\n7.00 KiB (60.9%), exclusive 1.00 KiB, 1 call\n");
    specimen_write(SPECIMEN_SAMPLED, "p.svg");
    ck_assert_str_eq(xpath(walk),
                     "walk (main.lua:2)\n90.0 ms (45.0%), exclusive 20.0 ms, 20 samples\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, frames_are_to_scale, 0, SPECIMEN_COUNT);
    tcase_add_test(tests, tooltips_give_the_figures);
    tcase_add_test(tests, names_stay_text);
    tcase_add_test(tests, frames_are_limited);
    tcase_add_test(tests, memory_and_samples_are_shown);
}
