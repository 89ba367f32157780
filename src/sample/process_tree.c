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

enum vm_kind process_tree_kind(struct memory_cache *cache, const struct tasks *tasks)
{
    enum vm_kind best = VM_KIND_NONE;
    for (size_t i = 0; i < tasks->count && best != VM_KIND_SUPPORTED; i++) {
        cache->tid = tasks->items[i].tid;
        const enum vm_kind kind = find_states_kind(cache, tasks->items[i].stack);
        best = kind > best ? kind : best;
    }
    return best;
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

pid_t process_tree_find_lua(struct memory_cache *cache, pid_t root, bool *has_met_other_lua)
{
    struct members members = { { root }, 1 };
    for (size_t i = 0; i < members.count; i++) {
        struct tasks tasks = { 0 };
        tasks_update(&tasks, members.pids[i]);
        for (size_t j = 0; j < tasks.count; j++)
            add_children(&members, tasks.items[j].tid);
        /* A root without children is returned whatever it runs, so it is not examined. */
        const enum vm_kind kind =
            members.count > 1 ? process_tree_kind(cache, &tasks) : VM_KIND_NONE;
        *has_met_other_lua |= kind == VM_KIND_OTHER;
        tasks_free(&tasks);
        if (kind == VM_KIND_SUPPORTED)
            return members.pids[i];
    }
    return root;
}
