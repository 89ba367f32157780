#include "os/tasks.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/sort.h"
#include "os/procfs.h"

enum {
    DEEPEST_STACK = 8 << 20,
    HIGHEST_ABOVE_ANCHOR = 1 << 20,
};

const struct task *tasks_find(const struct tasks *tasks, pid_t tid)
{
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->items[i].tid == tid)
            return &tasks->items[i];
    return NULL;
}

/* The "syscall" file ends with the stack and instruction pointers, unless the thread is running. */
static uintptr_t sleeping_stack_pointer(pid_t tid)
{
    char text[256];
    procfs_read(tid, "syscall", text, sizeof text);
    const char *last = strrchr(text, ' ');
    const char *before = last ? memrchr(text, ' ', (size_t)(last - text)) : NULL;
    return before ? strtoull(before, NULL, 16) : 0;
}

/* Some address in the thread's stack; 0 if none can be found at the moment. */
static uintptr_t find_anchor(const struct tasks *known, pid_t pid, pid_t tid)
{
    if (tid == pid)
        return known->first_anchor ? known->first_anchor : procfs_status_of(pid).stack_start;
    /* glibc keeps the list of robust mutexes in its thread descriptor, at the top of the stack. */
    uintptr_t head = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &head, &size) == 0 && head)
        return head;
    const struct task *task = tasks_find(known, tid);
    return task ? task->anchor : sleeping_stack_pointer(tid);
}

static int by_anchor(const void *a, const void *b)
{
    const struct task *first = a, *second = b;
    return sort_compare(first->anchor, second->anchor);
}

static DIR *open_threads(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return opendir(path);
}

static bool list_tasks(struct tasks *fresh, const struct tasks *known, pid_t pid)
{
    DIR *folder = open_threads(pid);
    if (!folder)
        return procfs_is_gone(errno);
    bool complete = true;
    size_t capacity = 0;
    for (const struct dirent *entry; complete && (entry = readdir(folder));) {
        const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        errno = 0;
        const uintptr_t anchor = tid > 0 ? find_anchor(known, pid, tid) : 0;
        complete = (anchor || procfs_is_gone(errno)) &&
                   array_reserve(fresh->items, capacity, fresh->count + 1);
        if (complete && anchor)
            fresh->items[fresh->count++] = (struct task){ .tid = tid, .anchor = anchor };
    }
    closedir(folder);
    if (fresh->count > 0)
        qsort(fresh->items, fresh->count, sizeof *fresh->items, by_anchor);
    return complete;
}

static bool are_the_same(const struct tasks *a, const struct tasks *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->items[i].tid == b->items[i].tid && a->items[i].anchor == b->items[i].anchor &&
               b->items[i].stack.high;
    return same;
}

/*
 * Finds the range of each thread's stack. The main thread's mapping grows downwards, so its range
 * may reach below the mapping. The kernel may have merged other threads' stacks into one mapping,
 * which is then split at their anchors.
 */
static bool place_stacks(struct tasks *tasks, pid_t pid)
{
    struct mapping *mappings = NULL;
    size_t count = 0;
    const bool complete =
        tasks->count == 0 || procfs_mappings(tasks->items[0].tid, MAPPING_DATA, &mappings, &count);
    uintptr_t floor = 0;
    for (size_t i = 0, at = 0; complete && i < tasks->count; i++) {
        struct task *task = &tasks->items[i];
        while (at < count && mappings[at].range.high <= task->anchor)
            at++;
        if (at == count || !range_holds(mappings[at].range, task->anchor))
            continue;
        const bool shares_mapping =
            i + 1 < tasks->count && range_holds(mappings[at].range, task[1].anchor);
        const uintptr_t high =
            shares_mapping ? task->anchor
                           : MIN(mappings[at].range.high, task->anchor + HIGHEST_ABOVE_ANCHOR);
        if (task->tid != pid)
            floor = MAX(floor, mappings[at].range.low);
        task->stack = (struct range){ MAX(floor, high - MIN(high, DEEPEST_STACK)), high };
        floor = high;
    }
    free(mappings);
    return complete;
}

bool tasks_update(struct tasks *tasks, pid_t pid)
{
    struct tasks fresh = { .first_anchor = tasks->first_anchor };
    bool complete = list_tasks(&fresh, tasks, pid);
    if (complete && !are_the_same(&fresh, tasks) && (complete = place_stacks(&fresh, pid))) {
        tasks_free(tasks);
        *tasks = fresh;
    } else {
        tasks_free(&fresh);
    }
    return complete;
}

void tasks_free(struct tasks *tasks)
{
    free(tasks->items);
}

uint64_t tasks_cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        return 0;
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

bool tasks_visit_thread_children(pid_t tid, child_visitor *visit, void *context)
{
    const int fd = procfs_open(tid, "children");
    if (fd < 0)
        return procfs_is_gone(errno);
    char text[4096];
    bool complete = true;
    pid_t child = 0;
    /* Each number ends in a space. */
    for (ssize_t got; complete && (got = read(fd, text, sizeof text)) > 0;) {
        for (const char *at = text; complete && at < text + got; at++) {
            complete = *at != ' ' || visit(context, tid, child);
            child = *at == ' ' ? 0 : child * 10 + (*at - '0');
        }
    }
    close(fd);
    return complete;
}

bool tasks_visit_children(pid_t pid, child_visitor *visit, void *context)
{
    DIR *folder = open_threads(pid);
    if (!folder)
        return procfs_is_gone(errno);
    bool complete = true;
    for (const struct dirent *entry; complete && (entry = readdir(folder));) {
        const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        complete = tid <= 0 || tasks_visit_thread_children(tid, visit, context);
    }
    closedir(folder);
    return complete;
}
