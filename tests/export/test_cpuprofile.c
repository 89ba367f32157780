/* The .cpuprofile format, as the profile model of Chrome DevTools reads it. */
#include <limits.h>
#include <string.h>

#include "export/labels.h"
#include "support/readers.h"
#include "support/sketch.h"
#include "support/specimens.h"
#include "support/suite.h"

SUITE_NEEDS("the DevTools profile model (.ci/readers)",
            "command -v node >/dev/null && test -d " READERS "/node_modules/@paulirish")

#define DEVTOOLS "node \"$SOURCE/tests/readers/devtools.mjs\" " READERS " p.cpuprofile"

static const char *identity(const struct function *function, const struct label *label)
{
    const char *name = *function->name == '(' ? label->text : function->name;
    if (function->kind != FUNCTION_LUA)
        return text_of("  %s@:-1:%d", name, (int)label->namesakes - 1);
    return text_of("  %s@%s:%u:%u", name, function->source->file,
                   function->line ? function->line - 1 : 0, label->namesakes);
}

START_TEST(costs_agree_with_the_table)
{
    const struct snapshot *snapshot = as_traced(specimen_write(_i, "p.cpuprofile"));
    ck_assert_uint_lt(size_of_file("p.cpuprofile"), 4 << 20);
    const char *rows = output_of(DEVTOOLS);
    assert_within(number_in(line_ending(rows, "  (root)@:-1:-1"), 1), snapshot->total_ns, 1);

    uint64_t timeline_us = 0;
    struct label *labels = labels_build(snapshot);
    for (size_t i = FUNCTION_OTHER_PATHS; i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        const char *line = line_ending(rows, identity(function, &labels[i]));
        assert_within(number_in(line, 0), function->metrics[METRIC_EXCL], 1);
        assert_within(number_in(line, 1), function->metrics[METRIC_INCL], snapshot->function_count);
        assert_within(number_in(line, 2), function->metrics[METRIC_EXCL],
                      100 + snapshot->total_ns / 1000 / 20);
        timeline_us += number_in(line, 2);
    }
    labels_free(labels);
    assert_within(timeline_us, snapshot->total_ns, 1);
}
END_TEST

START_TEST(timeline_says_what_ran_when)
{
    specimen_write(SPECIMEN_SMALL, "p.cpuprofile");
    ck_assert_str_eq(output_of(DEVTOOLS " frames | sort -n"), "0 200000  <main>\n"
                                                              "10000 90000  walk\n"
                                                              "30000 70000  walk\n"
                                                              "60000 40000  string.rep\n"
                                                              "100000 60000  start\n"
                                                              "100000 60000  worker\n"
                                                              "160000 40000  continue\n"
                                                              "165000 35000  worker\n");
}
END_TEST

START_TEST(very_many_callees_open)
{
    const uint32_t callees = 150000;
    struct snapshot *sketch = sketch_new();
    const struct source *source = sketch_source("many.lua", NULL);
    for (uint32_t i = 1; i <= callees; i++)
        sketch_call(sketch, TREE_ROOT, sketch_function(sketch, "f", source, i), 1, 2000);
    write_snapshot(sketch_finish(sketch), "p.cpuprofile");
    ck_assert_uint_eq(number_in(output_of(DEVTOOLS " | grep -c '^2 2 2  f@'"), 0), callees);
}
END_TEST

/* Every byte, alone and after a backslash, and the longest texts with the most to escape. */
START_TEST(any_name_comes_back_from_a_json_reader)
{
    struct snapshot *sketch = sketch_new();
    const char *expected = "";
    for (int i = 1; i <= UCHAR_MAX + 2; i++) {
        char text[SNAPSHOT_FILE_SIZE] = { 'a', (char)i, '\\', (char)i };
        if (i > UCHAR_MAX)
            memset(text, i % 2 ? '"' : '\\', sizeof text - 1);
        const uint32_t index = sketch_function(sketch, text, sketch_source(text, NULL), 1);
        const struct function *function = &sketch->functions[index];
        sketch_call(sketch, TREE_ROOT, index, 1, 2000);
        expected = text_of("%s%s %s\n", expected, function->name, function->source->file);
    }
    write_snapshot(sketch_finish(sketch), "p.cpuprofile");
    const char *read =
        output_of("iconv -f UTF-8 -t UTF-8 p.cpuprofile | node -e '"
                  "const { nodes } = JSON.parse(require(\"fs\").readFileSync(0, \"utf8\"));"
                  "for (const { callFrame: f } of nodes.slice(1)) console.log(f.functionName + \" "
                  "\" + f.url)'");
    ck_assert(strcmp(read, expected) == 0);
}
END_TEST

START_TEST(nodes_have_their_lines)
{
    write_snapshot(small_with(CONTENT_LINES), "p.cpuprofile");
    ck_assert_str_eq(output_of(DEVTOOLS " lines | grep walk"),
                     "walk:2 10000\nwalk:3 5000\nwalk:2 15000\nwalk:3 7500\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, costs_agree_with_the_table, 0, SPECIMEN_COUNT);
    tcase_add_test(tests, timeline_says_what_ran_when);
    tcase_add_test(tests, very_many_callees_open);
    tcase_add_test(tests, any_name_comes_back_from_a_json_reader);
    tcase_add_test(tests, nodes_have_their_lines);
}
