/* error.h - a failure's reason, on its way up to whoever prints it. */
#ifndef LUATOP_BASE_ERROR_H
#define LUATOP_BASE_ERROR_H

#include <stdbool.h>

/* luatop's own failures, numbered as env and timeout number theirs. */
enum {
    EXIT_LUATOP_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct error {
    char text[1024]; /* one line, cleaned as by text_clean */
    int exit_status;
};

void error_describe(struct error *error, int exit_status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For the command only: prints the line on stderr, and returns the exit status. */
int error_print(const struct error *error);

/* These evaluate to false, so that a failing function can return them. */
#define error_exit(error, status, ...) (error_describe(error, status, __VA_ARGS__), false)
#define error_set(error, ...) error_exit(error, EXIT_LUATOP_FAILED, __VA_ARGS__)
#define error_no_memory(error) error_set(error, "out of memory")

#endif
