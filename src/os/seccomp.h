/*
 * seccomp.h - keeps luatop's code in another program from system calls that it can do without.
 *
 * A program's seccomp filter may kill it for any call that its author did not expect, and there is
 * no safe way to ask which calls those are.
 */
#ifndef LUATOP_OS_SECCOMP_H
#define LUATOP_OS_SECCOMP_H

#include <stdbool.h>

/*
 * Declares that this process is another program, not the luatop command. Until this is called,
 * every system call counts as allowed.
 */
void seccomp_assume_host(void);

/* Whether the calling thread may now make a system call that is only tuning. */
bool seccomp_allows_tuning(void);

/* How many filters the calling thread has; -1 if that cannot be known. */
int seccomp_count_filters(void);

#endif
