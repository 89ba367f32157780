#include "session/workers.h"

#include <poll.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "collector/injection_names.h"
#include "os/descendants.h"
#include "os/tasks.h"
#include "os/thread_stop.h"
#include "session/interpreter.h"

enum {
    /* A process is starting until it first blocks, or has reached one of these limits. */
    START_CPU_MS = 100,
    START_WALL_MS = 2000,
    SECOND_LOOK_MS = 2,
};

struct worker_search {
    const struct workers *workers;
    struct snapshot *snapshot; /* NULL until it is needed */
    bool has_seen_any, has_seen_starting;
};

struct workers workers_begin(const struct target *target, pid_t leader)
{
    return (struct workers){
        .target = target,
        .leader = leader,
        .awaits_daemon =
            target->settings->exec && !recorder_script_has_run(target->recorder, false),
        .present_ns = clock_monotonic_ns(),
    };
}

/* Whether its files show a Lua that this run covers, even if that has made no state yet. */
static bool has_lua(const struct settings *settings, pid_t pid)
{
    /*
     * The collector comes first. A star at the end also takes the kernel's " (deleted)". The others
     * take every version's library, such as liblua5.1.so, liblua-5.3.so and liblua.so.5.5.
     */
    static const char *const files[] = { INJECTION_COLLECTOR_FILE "*", "liblua[5+.-]*",
                                         "libluajit*" };
    const bool is_sampled = settings->mode == MODE_SAMPLE;
    if (descendants_maps_file(pid, files, settings->exec || is_sampled ? ARRAY_LENGTH(files) : 1))
        return true;
    char program[PATH_MAX];
    procfs_program_path(pid, program);
    return (is_sampled || settings_sample_the_rest(settings)) && interpreter_is_stock(program);
}

/* This finds a program with Lua built in, and one whose files luatop may not see. */
static bool has_live_state(struct worker_search *search, pid_t pid)
{
    if (!search->snapshot)
        search->snapshot = recorder_snapshot(search->workers->target->recorder, false);
    for (size_t i = 0; search->snapshot && i < search->snapshot->track_count; i++) {
        const struct track_summary *track = &search->snapshot->tracks[i];
        if (track->pid == pid && track->state && track->activity != TRACK_FINISHED)
            return true;
    }
    return false;
}

static bool is_worker(void *context, pid_t pid, const struct task_status *status)
{
    struct worker_search *search = context;
    const struct workers *workers = search->workers;
    const struct settings *settings = workers->target->settings;
    if (pid == workers->target->pid || pid == workers->leader)
        return false;
    search->has_seen_any = true;
    if (status->state == TASK_GONE && status->thread_count <= 1)
        return false;
    /* Without --exec, only the script's own forks are waited for. */
    if (!settings->exec && status->has_executed)
        return false;
    const bool is_starting = settings->exec && status->state == TASK_RUNNABLE &&
                             tasks_cpu_ns(pid) < START_CPU_MS * NS_PER_MS;
    search->has_seen_starting |= is_starting;
    const bool is_daemon = !status->has_executed && getsid(pid) != getsid(workers->target->pid);
    return (workers->awaits_daemon && is_daemon) || has_lua(settings, pid) ||
           (!is_starting && has_live_state(search, pid));
}

static bool reap_orphan(void *context, pid_t tid, pid_t pid)
{
    (void)tid;
    const struct workers *workers = context;
    if (pid != workers->target->pid && pid != workers->leader)
        thread_stop_poll_child(P_PID, pid, &(siginfo_t){ 0 }, WEXITED);
    return true;
}

/* One look can fall between a process's end and the moment at which its parent wakes. */
enum workers_presence workers_check(struct workers *workers)
{
    tasks_visit_thread_children(getpid(), reap_orphan, workers);
    for (int look = 0; look < 2; look++) {
        poll(NULL, 0, look * SECOND_LOOK_MS);
        struct worker_search search = { .workers = workers };
        const bool is_found = descendants_search(workers->target->pid, is_worker, &search);
        snapshot_free(search.snapshot);
        const uint64_t now_ns = clock_monotonic_ns();
        if (is_found) {
            workers->present_ns = now_ns;
            return WORKERS_PRESENT;
        }
        if (search.has_seen_starting && now_ns - workers->present_ns < START_WALL_MS * NS_PER_MS)
            return WORKERS_POSSIBLE;
        if (!search.has_seen_any)
            break;
    }
    return WORKERS_NONE;
}
