#include "sample/process_tree.h"

#include <stdlib.h>

#include "os/procfs.h"
#include "sample/find_states.h"

enum {
    MOST_MEMBERS = 256
};

struct members {
    pid_t pids[MOST_MEMBERS];
    size_t count;
};

bool process_tree_shows_lua(struct memory_cache *cache, const struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++) {
        cache->tid = tasks->items[i].tid;
        if (finder_sees_lua(cache, tasks->items[i].stack))
            return true;
    }
    return false;
}

static void add_children(struct members *members, pid_t tid)
{
    char list[MOST_MEMBERS * sizeof "4194304"];
    procfs_read(tid, "children", list, sizeof list);
    /* Each number ends in a space, unless it was cut short. */
    for (char *at = list; members->count < MOST_MEMBERS;) {
        const pid_t child = (pid_t)strtol(at, &at, 10);
        if (child <= 0 || *at != ' ')
            return;
        members->pids[members->count++] = child;
    }
}

pid_t process_tree_find_lua(struct memory_cache *cache, pid_t root)
{
    struct members members = { { root }, 1 };
    for (size_t i = 0; i < members.count; i++) {
        struct tasks tasks = { 0 };
        tasks_update(&tasks, members.pids[i]);
        for (size_t j = 0; j < tasks.count; j++)
            add_children(&members, tasks.items[j].tid);
        /* A root without children is the answer either way. */
        const bool is_found = members.count > 1 && process_tree_shows_lua(cache, &tasks);
        tasks_free(&tasks);
        if (is_found)
            return members.pids[i];
    }
    return root;
}
