/* luatop(3), the annotations and the rockspec must keep up with the module. */
#include <string.h>

#include "export/export.h"
#include "support/hosts.h"
#include "support/readers.h"
#include "support/suite.h"

#define MANUAL SOURCE_DIR "/man/luatop.3"
#define ANNOTATIONS SOURCE_DIR "/src/module/luatop.d.lua"

START_TEST(every_function_is_described_and_annotated)
{
    static const char list[] = "$LUA -e 'for name in pairs(%s) do print(name) end' | sort";
    const char *names = output_of(WITH_MODULE "%s", text_of(list, "require \"luatop\""));
    assert_contains(names, "start\n");
    ck_assert_str_eq(output_of(list, "dofile [[" ANNOTATIONS "]]"), names);
    ck_assert_str_eq(
        output_of("sed -n 's/^\\.It Ic luatop\\.\\([a-z]*\\) .*/\\1/p' '%s' | sort", MANUAL),
        names);
}
END_TEST

START_TEST(every_field_column_and_format_is_described_and_annotated)
{
    const char *annotations = read_file(ANNOTATIONS);
    for (const struct column *column = columns; column < columns + COLUMN_COUNT; column++) {
        if (column_needs(column) & CONTENT_SAMPLES)
            continue;
        assert_contains(annotations, text_of("---| \"%s\"", column->name));
        if (column->csv_title)
            output_of("grep -q '^\\.It Cm.* %s\\>' '%s' && grep -q '^---@field %s\\>' '%s'",
                      column->csv_title, MANUAL, column->csv_title, ANNOTATIONS);
    }
    for (const struct format *format = formats; format->name; format++)
        assert_contains(strstr(annotations, "@alias luatop.Format"),
                        text_of("---| \"%s\"", format->name));
}
END_TEST

START_TEST(the_manual_is_well_formed_and_its_example_runs)
{
    test_needs("mandoc", "command -v mandoc");
    ck_assert_str_eq(output_of("mandoc -T lint -W warning '%s'", MANUAL), "");
    const char *table =
        output_of(WITH_MODULE "sed -n '/^\\.Bd/,/^\\.Ed/{/^\\./!p}' '%s' | $LUA -", MANUAL);
    assert_contains(table, " labels ");
    assert_contains(read_file("frames.svg"), "<svg");
}
END_TEST

START_TEST(the_rockspec_has_this_version)
{
    assert_contains(read_file(SOURCE_DIR "/luatop-" PACKAGE_VERSION "-1.rockspec"),
                    "local release = \"" PACKAGE_VERSION "\"");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_function_is_described_and_annotated);
    tcase_add_test(tests, every_field_column_and_format_is_described_and_annotated);
    tcase_add_test(tests, the_manual_is_well_formed_and_its_example_runs);
    tcase_add_test(tests, the_rockspec_has_this_version);
}
