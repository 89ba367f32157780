#include "sample/access.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sample/process_tree.h"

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
                         remedy(false, true));
    return !failure || error_set(error, "cannot start sampling: %s", strerror(failure));
}

/*
 * The C stacks are small and nearly always show Lua. Only an idle state needs a search of the heap.
 */
static bool search_for_lua(pid_t pid, pid_t reader, const struct tasks *tasks,
                           struct memory_cache *cache, struct error *error)
{
    const enum vm_kind kind = process_tree_kind(cache, tasks);
    if (kind == VM_KIND_SUPPORTED)
        return true;
    struct mapping *mappings;
    size_t count;
    if (!procfs_mappings(reader, MAPPING_DATA, &mappings, &count)) {
        free(mappings);
        return error_set(error, "cannot read process %d: %s", pid, strerror(errno));
    }
    bool is_found = false;
    cache->tid = reader;
    memory_cache_forget(cache);
    for (size_t i = 0; !is_found && i < count; i++)
        is_found = vm_range_has_state(cache, mappings[i].range);
    free(mappings);
    if (is_found)
        return true;
    char name[32];
    procfs_read(pid, "comm", name, sizeof name);
    return error_set(
        error, "process %d (%.*s) holds no Lua 5.4 state%s", pid, (int)strcspn(name, "\n"), name,
        kind == VM_KIND_OTHER ? "; its Lua is another version, or a modified build" : "");
}

static bool check_for_lua(pid_t pid, const struct tasks *tasks, struct error *error)
{
    /* The first thread may have ended before the others. */
    const pid_t reader = tasks->count > 0 ? tasks->items[0].tid : pid;
    const int failure = remote_try(reader);
    if (failure == EPERM)
        return error_set(error, "no permission to read process %d; %s", pid,
                         remedy(procfs_has_other_owner(pid), false));
    if (failure == ESRCH)
        return error_set(error, "process %d has ended, or is part of the kernel", pid);
    if (failure)
        return error_set(error, "cannot read process %d: %s", pid, strerror(failure));

    struct memory_cache *cache = calloc(1, sizeof *cache);
    const bool is_found =
        cache ? search_for_lua(pid, reader, tasks, cache, error) : error_no_memory(error);
    free(cache);
    return is_found;
}

static bool refuse_pid(pid_t pid, int reason, struct error *error)
{
    if (reason == ESRCH)
        return error_set(error, "no process has the id %d", pid);
    if (reason == EINVAL || reason == ENOENT)
        return error_set(error, "%d is a thread; give the id of its process", pid);
    return error_set(error, "cannot watch process %d: %s", pid, strerror(reason));
}

bool access_check_process(pid_t pid, struct error *error)
{
    if (!check_procfs(error))
        return false;
    const int fd = remote_watch(pid);
    if (fd < 0)
        return refuse_pid(pid, errno, error);
    close(fd);
    struct tasks tasks = { 0 };
    const bool is_fit = tasks_update(&tasks, pid) ? check_for_lua(pid, &tasks, error)
                                                  : refuse_pid(pid, errno, error);
    tasks_free(&tasks);
    return is_fit;
}
