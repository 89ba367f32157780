/*
 * tmux.h - a real terminal with an interactive shell in it, one for each test.
 *
 * The shell has $LUATOP, $LUA and $SOURCE, and the prompt "$ ". The server ends with the test.
 */
#ifndef LUATOP_TESTS_TMUX_H
#define LUATOP_TESTS_TMUX_H

#include "command.h"

void tmux_open(int width, int height);

/* Runs a tmux command, given as shell words, and returns what it prints. */
const char *tmux_ask(const char *format, ...) PRINTF_LIKE;

/* Types a line and Enter. */
void tmux_enter(const char *line);

/* Keys as send-keys names them, as shell words. */
void tmux_press(const char *keys);

const char *tmux_screen(void);

/*
 * These wait until the screen matches an extended regular expression, or no longer does. The rest
 * of the screen may be half painted then.
 */
const char *tmux_expect(const char *pattern);
void tmux_expect_no(const char *pattern);

#endif
