#include "os/descendants.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "os/tasks.h"

enum {
    MOST_RESTARTS = 8
};

/* An ancestor may end during the walk. Its children then have a new parent, so the walk restarts.
 */
enum descent descendants_check(pid_t pid)
{
    if (pid <= 0)
        return DESCENT_NONE; /* it is outside this pid namespace */
    for (int restarts = 0; restarts < MOST_RESTARTS && procfs_is_own(); restarts++) {
        struct task_status status = procfs_status_of(pid);
        while (status.thread_count && status.parent > 0 && status.parent != getpid())
            status = procfs_status_of(status.parent);
        if (status.thread_count)
            return status.parent == getpid() ? DESCENT_PROVEN : DESCENT_NONE;
    }
    return DESCENT_UNKNOWN;
}

struct pid_list {
    pid_t *items;
    size_t count, capacity;
};

static bool append(void *context, pid_t tid, pid_t pid)
{
    (void)tid;
    struct pid_list *list = context;
    if (!array_reserve(list->items, list->capacity, list->count + 1))
        return false;
    list->items[list->count++] = pid;
    return true;
}

bool descendants_search(pid_t first, descendant_test *test, void *context)
{
    if (!procfs_is_own())
        return false;
    const uint64_t since_ns = procfs_status_of(first).started_ns;
    struct pid_list list = { 0 };
    tasks_visit_thread_children(getpid(), append, &list);
    bool is_found = false;
    for (size_t i = 0; i < list.count && !is_found; i++) {
        const pid_t pid = list.items[i];
        const struct task_status status = procfs_status_of(pid);
        /* Processes that start within one tick of the kernel's are in the order of their ids. */
        if (status.started_ns < since_ns || (status.started_ns == since_ns && pid < first))
            continue;
        is_found = test(context, pid, &status);
        if (!is_found)
            tasks_visit_children(pid, append, &list);
    }
    free(list.items);
    return is_found;
}

bool descendants_maps_file(pid_t pid, const char *const patterns[], size_t count)
{
    const int fd = procfs_open(pid, "maps");
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    if (!maps) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    char *line = NULL;
    bool is_found = false;
    for (size_t size = 0; !is_found && getline(&line, &size, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *slash = strrchr(line, '/');
        for (size_t i = 0; slash && i < count; i++)
            is_found |= fnmatch(patterns[i], slash + 1, 0) == 0;
    }
    free(line);
    fclose(maps);
    return is_found;
}
