/* The manual is prose, and these tests keep it complete. */
#include <string.h>

#include "analysis/line_tables.h"
#include "analysis/slow_list.h"
#include "base/array.h"
#include "cli/options.h"
#include "support/command.h"
#include "support/suite.h"
#include "ui/bindings.h"
#include "ui/function_list.h"
#include "ui/view.h"

#define MANUAL SOURCE_DIR "/man/luatop.1"

/* Whether the words are on the .It line of an entry in that section. */
static bool has_entry(const char *section, const char *words)
{
    const char *line = strstr(read_file(MANUAL), text_of("\n.Sh %s\n", section));
    ck_assert_msg(line, "luatop.1 has no section %s", section);
    while ((line = strchr(line + 1, '\n')) && strncmp(line, "\n.Sh ", 5) != 0) {
        const char *entry = text_of("%.*s ", (int)strcspn(line + 1, "\n"), line + 1);
        if (strncmp(entry, ".It ", 4) == 0 &&
            (strstr(entry, text_of(" %s ", words)) || strstr(entry, text_of(" \\&%s ", words))))
            return true;
    }
    return false;
}

static void assert_entry(const char *section, const char *words)
{
    ck_assert_msg(has_entry(section, words), "luatop.1 omits '%s' from %s", words, section);
}

START_TEST(manual_describes_every_option)
{
    for (const struct option_spec *spec = option_specs; spec->name; spec++)
        assert_entry("OPTIONS", spec->letter ? text_of("Fl %c , Fl -%s", spec->letter, spec->name)
                                             : text_of("Fl -%s", spec->name));
}
END_TEST

START_TEST(manual_describes_every_key)
{
    for (const struct binding *binding = bindings; binding->run; binding++)
        for (size_t i = 0; i < ARRAY_LENGTH(binding->keys) && binding->keys[i]; i++)
            assert_entry("KEYS", key_name(binding->keys[i]).text);
    ck_assert(!has_entry("KEYS", "z"));
}
END_TEST

START_TEST(manual_describes_every_view)
{
    for (size_t i = 0; i < VIEW_COUNT; i++)
        assert_entry("THE SCREEN", views[i]->title);
}
END_TEST

START_TEST(manual_describes_every_column)
{
    for (size_t i = 0; i < ARRAY_LENGTH(columns); i++)
        assert_entry("COLUMNS", columns[i].name);
    for (size_t i = 0; i < ARRAY_LENGTH(screen_columns); i++)
        assert_entry("COLUMNS", screen_columns[i].name);
    for (size_t i = 0; i < ARRAY_LENGTH(slow_columns); i++)
        assert_entry("SLOW CALLS", slow_columns[i].title);
    const struct line_table_kind *const kinds[] = { &line_table_of_lines, &line_table_of_opcodes,
                                                    &line_table_of_pairs };
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        for (size_t j = 0; j < kinds[i]->column_count; j++)
            assert_entry("COLUMNS", kinds[i]->columns[j]->title);
}
END_TEST

START_TEST(manual_describes_every_format)
{
    for (const struct format *format = formats; format->name; format++) {
        assert_entry("FORMATS", format->name);
        for (const char *const *pattern = format->patterns; *pattern; pattern++)
            assert_entry("FORMATS", *pattern);
    }
}
END_TEST

/* Lesser remarks depend on the system, such as which other manuals it has. */
START_TEST(manual_is_well_formed)
{
    test_needs("mandoc", "command -v mandoc");
    const struct outcome outcome = run_command("mandoc -T lint -W warning '%s'", MANUAL);
    ck_assert_str_eq(outcome.out, "");
    ck_assert_int_eq(outcome.status, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, manual_describes_every_option);
    tcase_add_test(tests, manual_describes_every_key);
    tcase_add_test(tests, manual_describes_every_view);
    tcase_add_test(tests, manual_describes_every_column);
    tcase_add_test(tests, manual_describes_every_format);
    tcase_add_test(tests, manual_is_well_formed);
}
