/* suite.h - what a test program provides to main.c, and what every test may rely on. */
#ifndef LUATOP_TESTS_SUITE_H
#define LUATOP_TESTS_SUITE_H

#include <check.h>
#include <stdbool.h>

#define LUATOP BUILD_DIR "/luatop"

/* A sanitizer reserves terabytes, and keeps freed memory. */
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

#ifdef __SANITIZE_THREAD__
#define THREAD_SANITIZED 1
#else
#define THREAD_SANITIZED 0
#endif

/* Whether tests/hosts/static_host was built. */
#ifdef HAVE_STATIC_LUA
#define HAS_STATIC_LUA 1
#else
#define HAS_STATIC_LUA 0
#endif

/*
 * Each test runs in a process of its own, with no signal ignored or blocked, in a new empty
 * directory that is removed afterwards.
 */
void add_tests(TCase *tests);

/*
 * Unless the condition holds, ends the running test and counts it as skipped. The reason is
 * printed, for example "needs root". Add every test to its suite, and let those that cannot run
 * call this.
 */
void skip_unless(bool condition, const char *reason);

/*
 * The same for something that can be installed: skips the test unless the shell command succeeds.
 * `what` names the Debian package. With CI=true the test fails instead, unless the package is one
 * of $LUATOP_CONFLICTING_PACKAGES, which ./quickstart could not install without removing another.
 */
void test_needs(const char *what, const char *command);

/* At file scope, once: test_needs for every test of the suite. */
#define SUITE_NEEDS(what, command) const struct suite_need suite_need = { what, command };
struct suite_need {
    const char *what, *command;
};
extern const struct suite_need suite_need;

#endif
