/* tasks.h - the threads of a process, where their C stacks are, and their children. */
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
    /* The caller may set this for a fork, whose first thread has the stack of the one that forked.
     */
    uintptr_t first_anchor;
};

/*
 * Brings the list up to date. A thread with no anchor yet is left out. False, with errno and
 * the list unchanged, when luatop runs out of memory or descriptors.
 */
bool tasks_update(struct tasks *tasks, pid_t pid);
void tasks_free(struct tasks *tasks);

/* NULL if it is not listed. */
const struct task *tasks_find(const struct tasks *tasks, pid_t tid);

/* The processor time of all the threads of a process, ended ones included; 0 if it is unknown. */
uint64_t tasks_cpu_ns(pid_t pid);

/* `tid` is the thread that made the child. Returns false, with errno, to end the visit. */
typedef bool child_visitor(void *context, pid_t tid, pid_t child);

/* Visits a process's children. False, with errno, if that was cut short for lack of resources. */
bool tasks_visit_children(pid_t pid, child_visitor *visit, void *context);

/* The same for one thread. The first thread also has the orphans that its process has adopted. */
bool tasks_visit_thread_children(pid_t tid, child_visitor *visit, void *context);

#endif
