/* The flame graph in headless Chromium. */
#include <string.h>

#include "support/readers.h"
#include "support/specimens.h"
#include "support/suite.h"

SUITE_NEEDS("Chromium and Node.js (.ci/readers)",
            "command -v chromium >/dev/null && command -v node >/dev/null")

#define WHOLE_GRAPH                                          \
    "10 1180 |all|all\n"                                     \
    "10 1180 |<main> (main.lua:0)|<main> (main.lua:0)\n"     \
    "10 531 |walk (main.lua:2)|walk (main.lua:2)\n"          \
    "10 413 |walk (main.lua:2)|walk (main.lua:2)\n"          \
    "10 236 |string.rep [C]|string.rep [C]\n"                \
    "541 354 |start (main.lua:3)|start (main.lua:3)\n"       \
    "541 354 |worker (jobs.lua:7)|worker (jobs.lua:7)\n"     \
    "895 236 |continue (main.lua:4)|continue (main.lua:4)\n" \
    "895 207 |worker (jobs.lua:7)|worker (jobs.lua:7)\n"
#define HINT "Click a frame to zoom; Esc resets\n"

static const char *browse(enum specimen specimen, const char *steps)
{
    specimen_write(specimen, "p.svg");
    return output_of("node \"$SOURCE/tests/readers/browse.mjs\" p.svg %s", steps);
}

START_TEST(graph_is_readable_without_script)
{
    ck_assert_str_eq(browse(SPECIMEN_SMALL, "noscript show"), WHOLE_GRAPH "no status\n");
}
END_TEST

START_TEST(click_zooms_and_button_resets)
{
    ck_assert_str_eq(browse(SPECIMEN_SMALL, "click=continue show press=reset show"),
                     "10 1180 caller|all|all\n"
                     "10 1180 caller|<main> (main.lua:0)|<main> (main.lua:0)\n"
                     "10 1180 |continue (main.lua:4)|continue (main.lua:4)\n"
                     "10 1033 |worker (jobs.lua:7)|worker (jobs.lua:7)\n" HINT WHOLE_GRAPH HINT);
}
END_TEST

START_TEST(search_counts_recursion_once_and_escape_ends_it)
{
    const char *shown = browse(SPECIMEN_SMALL, "type=/WALK show click=start key=Escape show");
    assert_contains(shown, "10 531 match|walk");
    assert_contains(shown, "10 413 match|walk");
    assert_contains(shown, "10 236 |string.rep");
    assert_contains(shown, "Matched 45.0%\n" WHOLE_GRAPH HINT);
}
END_TEST

START_TEST(odd_names_are_shown_and_found_as_text)
{
    const char *shown = browse(SPECIMEN_ODD_NAMES, "show 'click=<svg>' 'type=/&amp;]' show");
    assert_contains(shown, "\u2026|0000");
    assert_contains(shown, "10 1180 match|<svg>&amp;]]> (<svg>&amp;]]>:3 #2)|");
    assert_contains(shown, "Matched 5.9%\n");
}
END_TEST

START_TEST(empty_graph_opens)
{
    ck_assert_str_eq(browse(SPECIMEN_EMPTY, "show"), "no status\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, graph_is_readable_without_script);
    tcase_add_test(tests, click_zooms_and_button_resets);
    tcase_add_test(tests, search_counts_recursion_once_and_escape_ends_it);
    tcase_add_test(tests, odd_names_are_shown_and_found_as_text);
    tcase_add_test(tests, empty_graph_opens);
}
