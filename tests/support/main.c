/* main.c - runs the tests of one test program, and prints the totals that `driver` reads. */
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "command.h"
#include "suite.h"

enum {
    TIMEOUT_SECONDS = 120,
    OPEN_FOLDERS = 16,
    EXIT_SKIPPED = 77
};

static char scratch[] = "/tmp/luatop-test-XXXXXX";

/*
 * Check knows no skipped tests and takes them for passed. They count themselves here, in memory
 * that the process of each test shares with the runner.
 */
static int *skipped;
static pid_t runner_pid;

/* Only a suite that uses SUITE_NEEDS defines this. */
#pragma weak suite_need
static bool suite_need_is_met;

void skip_unless(bool condition, const char *reason)
{
    if (condition)
        return;
    printf("skipped %s: %s\n", tcase_name() ? tcase_name() : "the suite", reason);
    fflush(stdout);
    ++*skipped;
    /* With CK_FORK=no this ends the whole suite, which must not look like a success. */
    _exit(getpid() == runner_pid ? EXIT_SKIPPED : EXIT_SUCCESS);
}

static bool succeeds(const char *command)
{
    char line[PATH_MAX];
    snprintf(line, sizeof line, "{ %s\n} </dev/null >/dev/null 2>&1", command);
    /* NOLINTNEXTLINE(cert-env33-c): the command is the suite's own */
    return system(line) == 0;
}

static bool names_conflicting_package(const char *what)
{
    const char *list = getenv("LUATOP_CONFLICTING_PACKAGES");
    for (size_t length; list && *(list += strspn(list, " ")); list += length) {
        length = strcspn(list, " ");
        if (memmem(what, strlen(what), list, length))
            return true;
    }
    return false;
}

static void skip_for_lack_of(const char *what)
{
    const char *ci = getenv("CI");
    ck_assert_msg(!ci || strcmp(ci, "true") != 0 || names_conflicting_package(what),
                  "needs %s, which CI must have", what);
    skip_unless(false, text_of("needs %s", what));
}

void test_needs(const char *what, const char *command)
{
    if (!succeeds(command))
        skip_for_lack_of(what);
}

static void check_suite_need(void)
{
    if (!suite_need_is_met)
        skip_for_lack_of(suite_need.what);
}

/*
 * An ignored or blocked signal stays so in every program that a test starts, and luatop respects
 * that. nohup ignores SIGHUP, a shell's & SIGINT and SIGQUIT, and many runners of jobs SIGPIPE.
 */
static void restore_signals(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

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
    skipped =
        mmap(NULL, sizeof *skipped, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (skipped == MAP_FAILED || !mkdtemp(scratch)) {
        perror("cannot set up the suite");
        return EXIT_FAILURE;
    }
    runner_pid = getpid();

    /* Scripts find tests/lua/probe.c's module, and run no start-up code of the user's. */
    const char *modules = getenv("LUA_CPATH_5_4") ? getenv("LUA_CPATH_5_4") : getenv("LUA_CPATH");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tests/lua/?.so;%s", BUILD_DIR, modules ? modules : ";");
    setenv("LUA_CPATH_5_4", path, 1);
    setenv("LUA", LUA_PROGRAM, 1);
    unsetenv("LUA_INIT");
    unsetenv("LUA_INIT_5_4");

    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    suite_need_is_met = !&suite_need || succeeds(suite_need.command);
    tcase_add_checked_fixture(tests, check_suite_need, NULL);
    tcase_add_checked_fixture(tests, restore_signals, NULL);
    tcase_add_checked_fixture(tests, enter_new_folder, NULL);
    add_tests(tests);

    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    if (run == 0)
        puts("the suite has no tests");
    printf("totals: passed %d failed %d skipped %d\n", run - failed - *skipped, failed, *skipped);

    nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return failed || run == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
