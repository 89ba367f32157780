/* suite.h - what a test program provides to main.c, and what every test may rely on. */
#ifndef LUATOP_TESTS_SUITE_H
#define LUATOP_TESTS_SUITE_H

#include <check.h>

#define LUATOP BUILD_DIR "/luatop"

/* A sanitizer reserves terabytes, and keeps freed memory. */
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

/* Each test runs in a process of its own, in a new empty directory that is removed afterwards. */
void add_tests(TCase *tests);

#endif
