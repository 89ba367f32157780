/* main.c - runs the tests of one test program. */
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "suite.h"

enum {
    TIMEOUT_SECONDS = 120,
    OPEN_FOLDERS = 16
};

static char scratch[] = "/tmp/luatop-test-XXXXXX";

static void enter_new_folder(void)
{
    char folder[sizeof scratch + 8];
    snprintf(folder, sizeof folder, "%s/XXXXXX", scratch);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    setenv("SCRATCH", folder, 1);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(void)
{
    if (!mkdtemp(scratch)) {
        perror(scratch);
        return EXIT_FAILURE;
    }
    /* Scripts find tests/lua/probe.c's module, and run no start-up code of the user's. */
    const char *modules = getenv("LUA_CPATH_5_4") ? getenv("LUA_CPATH_5_4") : getenv("LUA_CPATH");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tests/lua/?.so;%s", BUILD_DIR, modules ? modules : ";");
    setenv("LUA_CPATH_5_4", path, 1);
    unsetenv("LUA_INIT");
    unsetenv("LUA_INIT_5_4");

    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tests, enter_new_folder, NULL);
    add_tests(tests);

    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failed = srunner_ntests_failed(runner);
    srunner_free(runner);

    nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
