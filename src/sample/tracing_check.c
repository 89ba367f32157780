#include "sample/tracing_check.h"

#include "base/clock.h"
#include "collector/injection_names.h"
#include "os/descendants.h"
#include "os/tasks.h"
#include "ring/reader_link.h"

enum {
    /*
     * A collector needs under a millisecond to map the link. One that has none after either of
     * these has refused the Lua, or cannot reach luatop.
     */
    START_CPU_MS = 30,
    START_WALL_MS = 1000,
};

/* A star at the end also takes the kernel's " (deleted)". */
static bool maps(pid_t tid, const char *pattern)
{
    return descendants_maps_file(tid, &pattern, 1);
}

static bool may_be_starting(struct tracing_check *check, pid_t pid)
{
    const uint64_t now_ns = clock_monotonic_ns(), cpu_ns = tasks_cpu_ns(pid);
    if (!check->loaded_ns) {
        check->loaded_cpu_ns = cpu_ns;
        check->loaded_ns = now_ns;
    }
    return now_ns < check->loaded_ns + START_WALL_MS * NS_PER_MS &&
           cpu_ns < check->loaded_cpu_ns + START_CPU_MS * NS_PER_MS;
}

enum tracing tracing_check_run(struct tracing_check *check, pid_t pid, pid_t tid, bool may_attach)
{
    if (check->is_traced || maps(tid, "memfd:" READER_LINK_NAME "*")) {
        check->is_traced = true;
        return TRACING_PRESENT;
    }
    if (may_attach && maps(tid, INJECTION_COLLECTOR_FILE "*") && may_be_starting(check, pid))
        return TRACING_UNDECIDED;
    /* A process that has ended has no mappings, whatever it was. */
    return remote_try(tid) == 0 ? TRACING_ABSENT : TRACING_UNDECIDED;
}
