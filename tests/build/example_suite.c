/* A suite for test_runner.c. It has a test for each letter of $EXAMPLES. */
#include <stdlib.h>
#include <string.h>

#include "support/suite.h"

SUITE_NEEDS("a suite's tool", "test ! -e no-tool")

static const char *letters;

START_TEST(example)
{
    skip_unless(letters[_i] != 's', "needs luck");
    test_needs("some-package", letters[_i] == 'n' ? "false" : "true");
    ck_assert(letters[_i] != 'f');
}
END_TEST

void add_tests(TCase *tests)
{
    const char *examples = getenv("EXAMPLES");
    letters = examples ? examples : "";
    tcase_add_loop_test(tests, example, 0, (int)strlen(letters));
}
