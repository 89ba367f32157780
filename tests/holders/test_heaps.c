/* Walks the heaps of real interpreters, through walker.c. The scripts beside it make the checks. */
#include "support/command.h"
#include "support/luas.h"
#include "support/seeded.h"
#include "support/suite.h"

/* .ci/sanitize gives an interpreter the sanitizer's runtime if it can load the build's modules. */
static void run_script(enum lua_version version, const char *name, int seeds)
{
    luas_use(version);
    luas_offer_module(version);
    const struct outcome run = run_command(
        "\"$LUA\" -e \"package.cpath = '%s/?.so' require('walker').run('%s/%s.lua', '%d')\"",
        BUILD_DIR "/tests/holders", SOURCE_DIR "/tests/holders", name, seeds);
    ck_assert_msg(run.status == 0, "status %d: %.1500s", run.status, run.err);
}

START_TEST(each_kind_of_holder_has_its_path)
{
    run_script(_i, "cases", 0);
}
END_TEST

START_TEST(a_holder_retains_what_clearing_it_frees)
{
    run_script(_i, "random_heaps", seed_count(24));
}
END_TEST

START_TEST(a_walk_is_safe_in_any_phase_of_the_gc)
{
    run_script(_i, "gc_phases", seed_count(12));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_kind_of_holder_has_its_path, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, a_holder_retains_what_clearing_it_frees, 0, LUA_VERSIONS);
    tcase_add_loop_test(tests, a_walk_is_safe_in_any_phase_of_the_gc, 0, LUA_VERSIONS);
}
