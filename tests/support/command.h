/*
 * command.h - files and shell commands for tests.
 *
 * Whatever goes wrong here fails the test. Returned strings live until the test's process ends.
 */
#ifndef LUATOP_TESTS_COMMAND_H
#define LUATOP_TESTS_COMMAND_H

#include <stdbool.h>
#include <sys/types.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

struct outcome {
    int status; /* 128 + N after signal N */
    const char *out, *err;
};

const char *text_of(const char *format, ...) PRINTF_LIKE;
const char *read_file(const char *path);
void write_file(const char *path, const char *text);
bool exists(const char *path);

/* The letter that ps shows, such as 'T' for stopped; 'Z' too for a process that is gone. */
char process_state(pid_t pid);

/*
 * Starts a command line under sh, in a process group of its own, with no input and with its output
 * captured. $LUATOP is the program, $LUA the plain interpreter, $SOURCE the source tree and
 * $SCRATCH the test's directory. The group is killed when the test ends, however it ends.
 */
pid_t start_command(const char *format, ...) PRINTF_LIKE;
struct outcome finish_command(pid_t pid);
#define run_command(...) finish_command(start_command(__VA_ARGS__))

/* Sleeps briefly; fails the test once the wait that began with *tries == 0 has taken too long. */
void wait_a_moment(unsigned *tries, const char *condition);
#define WAIT_UNTIL(condition)               \
    for (unsigned tries = 0; !(condition);) \
    wait_a_moment(&tries, #condition)

/* A failure shows the texts from the first line that differs. */
void assert_same_text(const char *what, const char *found, const char *expected);

/* The pattern is an extended regular expression, in which ^ and $ also match at a line's ends. */
bool text_matches(const char *text, const char *pattern);

#define assert_matches(text, pattern) \
    ck_assert_msg(text_matches(text, pattern), "no /%s/ in:\n%.2500s", pattern, text)

#define assert_contains(text, part) \
    ck_assert_msg(strstr(text, part), "no \"%s\" in:\n%.1500s", part, text)

#endif
