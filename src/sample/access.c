#include "sample/access.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/procfs.h"
#include "sample/process_tree.h"
#include "sample/states.h"

/* Returns 0 or an error number. Permission is checked before the address is. */
static int try_reading(pid_t tid)
{
    char byte;
    return remote_read(tid, 0, &byte, 1) || errno == EFAULT ? 0 : errno;
}

static int yama_scope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    const int digit = file ? getc(file) : '0';
    if (file)
        fclose(file);
    return digit - '0';
}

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

static const char *remedy(pid_t pid, bool is_child)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return access_remedy((struct access_facts){
        .yama_scope = yama_scope(),
        .is_root = geteuid() == 0,
        .has_other_owner = stat(path, &status) == 0 && status.st_uid != geteuid(),
        .is_child = is_child,
    });
}

bool access_check_children(struct error *error)
{
    const pid_t parent = getpid(), child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        return error_set(error, "cannot start sampling: %s", strerror(errno));
    const int failure = try_reading(child);
    if (failure == EPERM)
        error_describe(error, EXIT_LUATOP_FAILED, "no permission to read the script's memory; %s",
                       remedy(child, true));
    else if (failure)
        error_describe(error, EXIT_LUATOP_FAILED, "cannot read the script's memory: %s",
                       strerror(failure));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return !failure;
}

/* Stacks are small and nearly always tell. Only an idle state needs a search of the heap. */
static bool search_for_lua(pid_t pid, pid_t reader, const struct tasks *tasks,
                           struct memory_cache *cache, struct error *error)
{
    if (process_tree_shows_lua(cache, tasks))
        return true;
    struct mapping *mappings;
    size_t count;
    const bool is_listed = procfs_mappings(reader, MAPPING_DATA, &mappings, &count);
    bool is_found = false;
    cache->tid = reader;
    memory_cache_forget(cache);
    for (size_t i = 0; !is_found && i < count; i++)
        is_found = states_exist_in(cache, mappings[i].range);
    free(mappings);
    if (is_found)
        return true;
    char name[32];
    procfs_read(pid, "comm", name, sizeof name);
    return is_listed ? error_set(error, "process %d (%.*s) holds no Lua 5.4 state", pid,
                                 (int)strcspn(name, "\n"), name)
                     : error_no_memory(error);
}

static bool check_for_lua(pid_t pid, const struct tasks *tasks, struct error *error)
{
    /* The first thread may have ended before the others. */
    const pid_t reader = tasks->count > 0 ? tasks->items[0].tid : pid;
    const int failure = try_reading(reader);
    if (failure == EPERM)
        return error_set(error, "no permission to read process %d; %s", pid, remedy(pid, false));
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

int access_attach(pid_t pid, struct error *error)
{
    const int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0) {
        refuse_pid(pid, errno, error);
        return -1;
    }
    struct tasks tasks = { 0 };
    const bool is_fit =
        tasks_update(&tasks, pid) ? check_for_lua(pid, &tasks, error) : error_no_memory(error);
    tasks_free(&tasks);
    if (!is_fit)
        close(fd);
    return is_fit ? fd : -1;
}
