/* profiled.h - runs scripts under luatop, and asks questions of the profile. */
#ifndef LUATOP_TESTS_PROFILED_H
#define LUATOP_TESTS_PROFILED_H

#include "command.h"
#include "profile/snapshot.h"

/* Starts a command line that saves for saved_profile; $LUATOP_TEST_OPTIONS may add to it. */
#define PROFILED "$LUATOP --batch $LUATOP_TEST_OPTIONS --output \"$SCRATCH/run.luatop\""

/* It has passed assert_sound, and lives until the test's process ends. */
const struct snapshot *saved_profile(void);

/*
 * Runs `before $LUA after` and `before PROFILED after`. The two must print and exit alike, but for
 * a line on each of the profile's notices.
 */
struct outcome run_like_plain_lua(const char *before, const char *after);

/* The promises of snapshot.h, and that no call is longer than all calls of its function. */
void assert_sound(const struct snapshot *snapshot);

/* Whether the function has a row, and this name or position. */
bool is_called(const struct function *function, const char *name);

/* NULL without such a row. There must not be two. */
const struct function *find_row(const struct snapshot *snapshot, const char *name);

/* The row must exist. */
const struct function *row(const struct snapshot *snapshot, const char *name);

/* The names of the running functions, outermost first, with a space between. */
const char *stack_of(const struct snapshot *snapshot);

/* The command was refused with this status and one line that holds `reason`. */
void assert_refused(struct outcome outcome, int status, const char *reason);

#endif
