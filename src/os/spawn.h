/* spawn.h - what a new process needs of the kernel between fork and exec. */
#ifndef LUATOP_OS_SPAWN_H
#define LUATOP_OS_SPAWN_H

#include <stdbool.h>
#include <sys/types.h>

/* Runs a function in a new process that has this one's parent. -1, with errno, on failure. */
pid_t spawn_sibling(int (*run)(void *), void *context);

/* Has this process killed when its parent ends. False if that has happened already. */
bool spawn_die_with_parent(pid_t parent);

/* Makes this process the parent of each descendant whose own parent ends. */
void spawn_adopt_orphans(void);

/*
 * In a program that has file capabilities, the C library drops variables such as LD_LIBRARY_PATH.
 * This puts them back, for a program to be executed without the capabilities. `last_argument` is
 * the last string of main's argv.
 */
void spawn_restore_environment(char *last_argument);

#endif
