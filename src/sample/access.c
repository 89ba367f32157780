#include "sample/access.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "os/tasks.h"
#include "profile/track_summary.h"
#include "sample/find_states.h"

const char *access_remedy(struct access_facts facts)
{
    if (facts.yama_scope >= 3)
        return "kernel.yama.ptrace_scope is 3, which forbids it until the next boot";
    if (facts.is_root)
        return "luatop needs CAP_SYS_PTRACE (for a container: --cap-add SYS_PTRACE)";
    if (facts.has_other_owner)
        return "run luatop as its user or as root, or with CAP_SYS_PTRACE";
    if (facts.yama_scope > facts.is_child)
        return "run luatop as root, or allow it with sysctl kernel.yama.ptrace_scope=0";
    return "run luatop as root or with CAP_SYS_PTRACE";
}

static const char *remedy(bool has_other_owner, bool is_child)
{
    return access_remedy(
        (struct access_facts){ procfs_yama_scope(), geteuid() == 0, has_other_owner, is_child });
}

const char *access_remedy_for_child(void)
{
    return remedy(false, true);
}

static bool check_procfs(struct error *error)
{
    return procfs_is_own() ||
           error_set(
               error,
               "sampling needs /proc, mounted for this pid namespace (as by unshare --mount-proc)");
}

bool access_check_children(struct error *error)
{
    if (!check_procfs(error))
        return false;
    const int failure = remote_try_child();
    if (failure == EPERM)
        return error_set(error, "no permission to read the script's memory; %s",
                         access_remedy_for_child());
    return !failure || error_set(error, "cannot start sampling: %s", strerror(failure));
}

/* A search of a process and its descendants for Lua. */
struct lua_search {
    pid_t *pids;
    size_t count, capacity;
    enum vm_kind best;
    pid_t forbidden;  /* the first that luatop may not read, or 0 */
    pid_t unreadable; /* likewise a thread of the first whose Lua it cannot read */
    struct memory_cache cache;
};

static bool add_process(void *context, pid_t tid, pid_t pid)
{
    (void)tid;
    struct lua_search *search = context;
    if (pid == getpid())
        return true;
    if (!array_reserve(search->pids, search->capacity, search->count + 1))
        return false;
    search->pids[search->count++] = pid;
    return true;
}

static bool search_stacks(struct lua_search *search, const struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count && search->best != VM_KIND_SUPPORTED; i++) {
        search->cache.tid = tasks->items[i].tid;
        const enum vm_kind kind = find_states_luas(&search->cache, tasks->items[i].stack).best_kind;
        if (vm_is_unreadable(kind) && kind > search->best)
            search->unreadable = tasks->items[i].tid;
        search->best = kind > search->best ? kind : search->best;
    }
    return true;
}

static bool search_heap(struct lua_search *search, const struct tasks *tasks)
{
    if (tasks->count == 0)
        return true;
    struct mapping *mappings;
    size_t count;
    search->cache.tid = tasks->items[0].tid; /* the first thread may have ended before the others */
    const bool is_listed = procfs_mappings(search->cache.tid, MAPPING_DATA, &mappings, &count);
    memory_cache_forget(&search->cache);
    for (size_t i = 0; search->best != VM_KIND_SUPPORTED && i < count; i++)
        if (vm_range_has_state(&search->cache, mappings[i].range))
            search->best = VM_KIND_SUPPORTED;
    free(mappings);
    return is_listed;
}

/* False, with errno, if luatop runs out of resources. */
static bool search_each(struct lua_search *search,
                        bool (*search_one)(struct lua_search *, const struct tasks *))
{
    bool is_complete = true;
    for (size_t i = 0; is_complete && i < search->count && search->best != VM_KIND_SUPPORTED; i++) {
        struct tasks tasks = { 0 };
        if (remote_try(search->pids[i]) != EPERM)
            is_complete = tasks_update(&tasks, search->pids[i]) && search_one(search, &tasks);
        else if (!search->forbidden)
            search->forbidden = search->pids[i];
        tasks_free(&tasks);
    }
    return is_complete;
}

/* C stacks are small and nearly always show Lua. Only an idle state needs a search of the heaps. */
static bool search_tree(struct lua_search *search, pid_t pid)
{
    bool is_complete = add_process(search, 0, pid);
    for (size_t i = 0; is_complete && i < search->count; i++)
        is_complete = tasks_visit_children(search->pids[i], add_process, search);
    return is_complete && search_each(search, search_stacks) && search_each(search, search_heap);
}

bool access_refuse_lua(const char *command, enum vm_kind kind, struct error *error)
{
    return error_set(
        error, "cannot profile the Lua in %s: it is %s", command,
        kind == VM_KIND_NARROW_LUAJIT ? "a LuaJIT built without GC64, which luatop cannot read"
        : kind == VM_KIND_OTHER_LUAJIT
            ? "a LuaJIT that luatop cannot read; it reads 2.1 on x86-64, from June 2020 on"
            : "a version or build that luatop cannot read");
}

static bool refuse_without_lua(pid_t pid, const struct lua_search *search, struct error *error)
{
    const int failure = remote_try(pid);
    if (search->forbidden)
        return error_set(error, "no permission to read process %d; %s", search->forbidden,
                         remedy(procfs_has_other_owner(search->forbidden), false));
    if (failure == ESRCH && procfs_status_of(pid).thread_count <= 1)
        return error_set(error, "process %d has ended, or is part of the kernel", pid);
    if (failure && failure != ESRCH)
        return error_set(error, "cannot read process %d: %s", pid, strerror(failure));
    char name[TRACK_COMMAND_SIZE];
    if (search->unreadable) {
        procfs_command(search->unreadable, name, sizeof name);
        return access_refuse_lua(name, search->best, error);
    }
    procfs_read(pid, "comm", name, sizeof name);
    return error_set(error, "process %d (%.*s) holds no Lua state%s", pid, (int)strcspn(name, "\n"),
                     name, search->count > 1 ? ", nor does any descendant" : "");
}

static bool refuse_pid(pid_t pid, int reason, struct error *error)
{
    if (reason == ESRCH)
        return error_set(error, "no process has the id %d", pid);
    if (reason == EINVAL || reason == ENOENT)
        return error_set(error, "%d is a thread; give the id of its process", pid);
    return error_set(error, "cannot watch process %d: %s", pid, strerror(reason));
}

static bool check_process(pid_t pid, struct error *error)
{
    if (!check_procfs(error))
        return false;
    const int fd = remote_watch(pid);
    if (fd < 0)
        return refuse_pid(pid, errno, error);
    close(fd);
    struct lua_search *search = calloc(1, sizeof *search);
    if (!search)
        return error_no_memory(error);
    const bool is_fit =
        search_tree(search, pid)
            ? search->best == VM_KIND_SUPPORTED || refuse_without_lua(pid, search, error)
            : error_set(error, "cannot read process %d: %s", pid, strerror(errno));
    free(search->pids);
    free(search);
    return is_fit;
}

bool access_check_processes(const pid_t *pids, size_t count, struct error *error)
{
    size_t forbidden = 0;
    for (size_t i = 0; i < count; i++) {
        if (check_process(pids[i], error))
            continue;
        if (remote_try(pids[i]) != EPERM)
            return false;
        forbidden++;
    }
    return forbidden < count;
}
