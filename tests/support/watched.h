/* watched.h - a script that runs under luatop's screen, in a real terminal. */
#ifndef LUATOP_TESTS_WATCHED_H
#define LUATOP_TESTS_WATCHED_H

#include "tmux.h"

/*
 * Writes s.lua, in which the script starts on line 6, opens a terminal and types the command. The
 * script may call spin(), which works briefly, wait(), which spins until there is a file "go", and
 * note(name, text), which makes a whole file at once.
 */
void watch(const char *script, const char *command);

enum process {
    SCRIPT,
    VIEWER
};

/* Waits until the script has started. */
pid_t pid_of(enum process process);

/* The command ends with this status, and the terminal is restored. */
void expect_status(int status);

#endif
