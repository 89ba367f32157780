/* No test vanishes: `make check` counts each one as passed, failed or skipped. */
#include <string.h>

#include "base/array.h"
#include "support/readers.h"
#include "support/suite.h"

#define EXAMPLE_SUITE "'" BUILD_DIR "/tests/build/example_suite'"

static const struct {
    const char *before, *suite, *printed, *results;
} runs[] = {
    { "EXAMPLES=pp", EXAMPLE_SUITE, "PASS: x (passed 2, failed 0, skipped 0)\n", "PASS PASS" },
    { "EXAMPLES=spfs", EXAMPLE_SUITE,
      "FAIL: x (passed 1, failed 1, skipped 2)\n    skipped 2 of example: needs luck\n",
      "PASS FAIL SKIP SKIP" },
    { "EXAMPLES=np", EXAMPLE_SUITE,
      "PASS: x (passed 1, failed 0, skipped 1)\n    skipped 1 of example: needs some-package\n",
      "PASS SKIP" },
    { "CI=true LUATOP_CONFLICTING_PACKAGES=other EXAMPLES=n", EXAMPLE_SUITE,
      "FAIL: x (passed 0, failed 1, skipped 0)\n", "FAIL" },
    { "CI=true LUATOP_CONFLICTING_PACKAGES=' other some-package' EXAMPLES=n", EXAMPLE_SUITE,
      "SKIP: x (passed 0, failed 0, skipped 1)\n    skipped 1 of example: needs some-package\n",
      "SKIP" },
    { "touch no-tool; EXAMPLES=pf", EXAMPLE_SUITE,
      "SKIP: x (passed 0, failed 0, skipped 2)\n    skipped 2 of the suite: needs a suite's tool\n",
      "SKIP SKIP" },
    { "touch no-tool; CI=true EXAMPLES=p", EXAMPLE_SUITE,
      "FAIL: x (passed 0, failed 1, skipped 0)\n", "FAIL" },
    { "EXAMPLES=", EXAMPLE_SUITE, "FAIL: x (passed 0, failed 1, skipped 0)\n", "FAIL" },
    { "", "true", "FAIL: x (passed 0, failed 1, skipped 0)\n", "FAIL" },
    { "", "sh -c 'echo totals: passed 1 failed 0 skipped 0; exit 2'",
      "FAIL: x (passed 1, failed 1, skipped 0)\n", "PASS FAIL" },
};

START_TEST(each_test_is_counted)
{
    const char *printed =
        output_of("unset CI; %s sh \"$SOURCE/tests/support/driver\" --test-name x "
                  "--log-file log --trs-file results --color-tests no -- %s",
                  runs[_i].before, runs[_i].suite);
    ck_assert_str_eq(printed, runs[_i].printed);
    ck_assert_str_eq(output_of("sed -n 's/^:test-result: //p' results | xargs"),
                     text_of("%s\n", runs[_i].results));
}
END_TEST

START_TEST(suite_without_tests_fails)
{
    const struct outcome outcome = run_command("EXAMPLES= " EXAMPLE_SUITE);
    ck_assert_int_eq(outcome.status, 1);
    assert_contains(outcome.out, "the suite has no tests");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_test_is_counted, 0, ARRAY_LENGTH(runs));
    tcase_add_test(tests, suite_without_tests_fails);
}
