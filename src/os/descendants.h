/* descendants.h - the processes that descend from this one, and the libraries that they run. */
#ifndef LUATOP_OS_DESCENDANTS_H
#define LUATOP_OS_DESCENDANTS_H

#include "os/procfs.h"

enum descent {
    DESCENT_UNKNOWN, /* /proc is missing, or hides the process or one of its ancestors */
    DESCENT_NONE,
    DESCENT_PROVEN,
};

/* Whether a process descends from this one. */
enum descent descendants_check(pid_t pid);

/* Returns true to end the search. */
typedef bool descendant_test(void *context, pid_t pid, const struct task_status *status);

/*
 * Whether the test holds for a descendant, which may be a zombie. Those that began before `first`,
 * a child that has not been reaped, are left out with all of theirs. A process that changes its
 * parent meanwhile may be missed.
 */
bool descendants_search(pid_t first, descendant_test *test, void *context);

/* Whether a process has mapped a file whose last name matches one of these shell patterns. */
bool descendants_maps_file(pid_t pid, const char *const patterns[], size_t count);

#endif
