/* tasks.h - the threads of a process, and where their C stacks are. */
#ifndef LUATOP_OS_TASKS_H
#define LUATOP_OS_TASKS_H

#include "os/remote.h"

struct task {
    pid_t tid;
    uintptr_t anchor;   /* some address in its stack's mapping */
    struct range stack; /* empty if the anchor is in no mapping */
};

/* Zeroed, it is empty. */
struct tasks {
    struct task *items; /* in order of address */
    size_t count;
};

/*
 * Brings the list up to date. A thread with no anchor yet is left out. False, with errno and
 * the list unchanged, when luatop runs out of memory or descriptors.
 */
bool tasks_update(struct tasks *tasks, pid_t pid);
void tasks_free(struct tasks *tasks);

/* NULL if it is not listed. */
const struct task *tasks_find(const struct tasks *tasks, pid_t tid);

#endif
