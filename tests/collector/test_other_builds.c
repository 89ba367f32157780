/*
 * Other releases and builds of Lua 5.4 than the one that luatop was built with. Name their
 * interpreters in $LUATOP_TEST_LUAS, with colons between them. luatop may refuse to profile one,
 * but a script must run as it does alone.
 */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/hosts.h"
#include "support/profiled.h"
#include "support/suite.h"

static const char *const modes[] = { "calls", "lines", "opcodes" };
static const char *const cases[] = {
    "closing_coroutines",
    "coroutines_protected",
    "ends_by_closing",
    "closing_variables",
    "ends_by_closing_over_frames",
    "script_hooks",
    "failing_finalizers",
    "precompiled_stripped",
    "errors",
    "coroutines_nested",
    "precompiled",
};

static void assert_alike(const char *what, struct outcome found, struct outcome plain)
{
    ck_assert_msg(found.status == plain.status, "%s: status %d: %.500s", what, found.status,
                  found.err);
    assert_same_text(what, found.out, plain.out);
}

static void compare_with_plain(const char *lua, const char *mode, const char *script)
{
    const struct outcome plain = run_command("'%s' '%s'", lua, script);
    const struct outcome profiled =
        run_command(PROFILED " --mode %s --memory --exec '%s' '%s'", mode, lua, script);
    const char *what = text_of("%s, %s, %s", lua, mode, script);
    assert_alike(what, profiled, plain);
    if (strstr(profiled.err, "cannot profile"))
        return;
    ck_assert_uint_gt(saved_profile()->calls, 0);
    assert_alike(what,
                 run_command(WITH_MODULE
                             "'%s' -e 'require \"luatop\".start { mode = \"%s\" }' '%s'",
                             lua, mode, script),
                 plain);
}

START_TEST(case_runs_as_it_does_alone)
{
    const char *wanted = getenv("LUATOP_TEST_LUAS");
    char *luas = (char *)text_of("%s", wanted ? wanted : "");
    skip_unless(*luas, "needs other interpreters, in $LUATOP_TEST_LUAS");
    const char *script =
        text_of("%s/tests/cases/%s.lua", SOURCE_DIR, cases[_i / ARRAY_LENGTH(modes)]);
    for (const char *lua; (lua = strsep(&luas, ":"));)
        compare_with_plain(lua, modes[_i % ARRAY_LENGTH(modes)], script);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, case_runs_as_it_does_alone, 0,
                        ARRAY_LENGTH(cases) * ARRAY_LENGTH(modes));
}
