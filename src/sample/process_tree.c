#include "sample/process_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"

enum {
    /* Between examinations of a busy member, unless it has changed lately. */
    USUAL_REST_MS = 50,
    LONGEST_REST_MS = 1000,
    REST_PER_WORK = 200,
    BUSY_THREADS_AT_USUAL_REST = 2,
    /* Between passes over all members. */
    SHORTEST_SLEEP_MS = 1,
    SHORTEST_SLEEP_BESIDE_TRACER_MS = 8, /* where the passes most often find nothing to sample */
    USUAL_SLEEP_MS = 10,
    SLEEP_PER_MEMBER_US = 250,
    SLEEP_PER_WORK = 10,
    LONGEST_SLEEP_FOR_WORK_MS = 100,
    /* Most forks run another program within this time, and until then look like their parent. */
    YOUNG_FORK_MS = 2,
    /* By this time most traced processes show that they are, and need no search for Lua. */
    COLLECTOR_START_MS = 2,
    MOST_STRANGERS = 4096,
};

/* False, with errno, if luatop lacks a descriptor. A process whose first thread has left lives. */
static bool read_status(pid_t pid, struct task_status *status)
{
    const int fd = procfs_open(pid, "stat");
    if (fd < 0 && !procfs_is_gone(errno))
        return false;
    *status = procfs_status(fd);
    if (fd >= 0)
        close(fd);
    if (status->state == TASK_GONE && status->thread_count > 1)
        status->state = TASK_ASLEEP;
    return true;
}

static void note_change(struct process_tree *tree, struct tree_member *member)
{
    tree->changed_ns = member->changed_ns = clock_monotonic_ns();
}

static void note_failure(struct process_tree *tree)
{
    struct sampling *sampling = tree->sampling;
    /* Beside a tracer, nothing shows that there was any Lua to miss. */
    if (sampling->scope != SAMPLER_ALL && !sampling->has_found_lua)
        return;
    sampling->thread_failure = errno;
    pthread_mutex_lock(&sampling->lock);
    sampling->profile.notices |= NOTICE_THREADS_MISSED;
    pthread_mutex_unlock(&sampling->lock);
}

/* NULL when memory runs out. */
static struct tree_member *add_member(struct process_tree *tree, pid_t pid,
                                      struct task_status status)
{
    struct tree_member *member = malloc(sizeof *member);
    if (!member)
        return NULL;
    *member = (struct tree_member){ .process = { .sampling = tree->sampling, .pid = pid },
                                    .status = status };
    member->process.gate.stack_start = status.stack_start;
    note_change(tree, member);
    if (tree->sampling->scope != SAMPLER_ALL)
        member->due_ns = member->changed_ns + COLLECTOR_START_MS * NS_PER_MS;
    pthread_mutex_lock(&tree->sampling->lock);
    const bool has_memory = array_reserve(tree->members, tree->capacity, tree->count + 1) &&
                            map_put(&tree->pids, (uint64_t)pid, 1);
    if (has_memory)
        tree->members[tree->count++] = member;
    tree->sampling->has_one_process = tree->count == 1;
    pthread_mutex_unlock(&tree->sampling->lock);
    if (!has_memory)
        free(member);
    return has_memory ? member : NULL;
}

static bool counts_as_sampled(const struct process_sampler *process)
{
    return process->states && !process->is_root;
}

static void remove_member(struct process_tree *tree, size_t index, bool has_ended)
{
    struct tree_member *member = tree->members[index];
    tree->sampled_count -= counts_as_sampled(&member->process);
    process_sampler_clear(&member->process, has_ended);
    map_remove(&tree->pids, (uint64_t)member->process.pid);
    pthread_mutex_lock(&tree->sampling->lock);
    tree->members[index] = tree->members[--tree->count];
    tree->sampling->has_one_process = tree->count == 1;
    pthread_mutex_unlock(&tree->sampling->lock);
    free(member);
}

static bool add_reaper(struct process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->reaper_count; i++)
        if (tree->reapers[i] == pid)
            return true;
    if (!array_reserve(tree->reapers, tree->reaper_capacity, tree->reaper_count + 1))
        return false;
    tree->reapers[tree->reaper_count++] = pid;
    return true;
}

bool process_tree_init(struct process_tree *tree, const pid_t *pids, size_t count)
{
    if (!map_init(&tree->pids) || !map_init(&tree->strangers))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct task_status status;
        struct tree_member *member =
            read_status(pids[i], &status) ? add_member(tree, pids[i], status) : NULL;
        if (!member)
            return false;
        member->process.is_root = true;
        tree->oldest_ns = i ? MIN(tree->oldest_ns, status.started_ns) : status.started_ns;
        for (pid_t pid = status.parent; tree->sampling->is_attached && pid > 0;
             pid = procfs_status_of(pid).parent)
            if (!add_reaper(tree, pid))
                return false;
    }
    if (tree->sampling->is_attached) {
        tree->started_ns = clock_system_ns(CLOCK_BOOTTIME);
        return true;
    }
    tree->command = pids[0];
    tree->started_ns = tree->oldest_ns;
    return add_reaper(tree, getpid());
}

struct child_search {
    struct process_tree *tree;
    struct tree_member *member; /* NULL for a reaper */
};

/*
 * A reaper has other children too: luatop those of a shell that it replaced, and a shell the rest
 * of a pipeline. Processes that start within one tick of the kernel's are in the order of their
 * ids.
 */
static bool is_older_than_run(const struct process_tree *tree, pid_t pid, uint64_t started_ns)
{
    return started_ns < tree->started_ns || (started_ns == tree->started_ns && pid < tree->command);
}

/* A fork has its parent's code, and goes on with the stack of the thread that made it. */
static void inherit(const struct child_search *parent, pid_t tid, struct tree_member *child)
{
    const struct tree_member *member = parent->member;
    const uint64_t loaded_ns =
        member ? member->status.started_ns - member->process.inherited_ns : parent->tree->oldest_ns;
    child->process.inherited_ns =
        child->status.started_ns - MIN(loaded_ns, child->status.started_ns);
    const struct task *thread = member ? tasks_find(&member->process.tasks, tid) : NULL;
    if (thread && member->status.stack_start == child->status.stack_start)
        child->process.tasks.first_anchor = thread->anchor;
    child->due_ns = child->changed_ns + YOUNG_FORK_MS * NS_PER_MS;
}

static bool add_child(void *context, pid_t tid, pid_t pid)
{
    const struct child_search *parent = context;
    struct process_tree *tree = parent->tree;
    struct task_status status;
    if (map_get(&tree->pids, (uint64_t)pid) || pid == getpid())
        return true;
    if (!read_status(pid, &status))
        return false;
    if (status.state == TASK_GONE ||
        (!parent->member && is_older_than_run(tree, pid, status.started_ns)))
        return true;
    struct tree_member *child = add_member(tree, pid, status);
    if (child && !status.has_executed)
        inherit(parent, tid, child);
    if (child && parent->member)
        note_change(tree, parent->member);
    return child;
}

static bool is_member(const struct process_tree *tree, pid_t pid)
{
    return pid > 0 && map_get(&tree->pids, (uint64_t)pid);
}

/* A fork's stack starts where its parent's does, and the kernel chooses that place at random. */
static bool is_fork_of_member(const struct process_tree *tree, pid_t pid)
{
    const struct task_status status = procfs_status_of(pid);
    for (size_t i = 0; !status.has_executed && status.stack_start && i < tree->count; i++)
        if (tree->members[i]->status.stack_start == status.stack_start)
            return true;
    return false;
}

/* Only its group, its session or its stack shows where another reaper's orphan came from. */
static bool add_orphan(void *context, pid_t tid, pid_t pid)
{
    struct process_tree *tree = context;
    if (is_member(tree, pid) || map_get(&tree->strangers, (uint64_t)pid))
        return true;
    if (tree->command || is_member(tree, getpgid(pid)) || is_member(tree, getsid(pid)) ||
        is_fork_of_member(tree, pid))
        return add_child(&(struct child_search){ tree, NULL }, tid, pid);
    if (tree->strangers.count == MOST_STRANGERS)
        map_clear(&tree->strangers);
    return map_put(&tree->strangers, (uint64_t)pid, 1);
}

static void find_orphans(struct process_tree *tree)
{
    const uint64_t start_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < tree->reaper_count; i++)
        if (!tasks_visit_thread_children(tree->reapers[i], add_orphan, tree))
            note_failure(tree);
    const uint64_t cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    tree->orphans_due_ns =
        clock_monotonic_ns() + MIN(cost_ns * REST_PER_WORK, LONGEST_REST_MS * NS_PER_MS);
}

static bool has_ended(const struct tree_member *member, struct task_status status)
{
    return status.state == TASK_GONE || status.started_ns != member->status.started_ns;
}

/*
 * During an exec the stack's start reads as 0, and then as a value that it does not keep. It is
 * also 0 once the first thread has left.
 */
static bool has_new_program(const struct tree_member *member, struct task_status status)
{
    return status.has_executed != member->status.has_executed ||
           (status.stack_start && status.stack_start != member->status.stack_start);
}

/* False, with errno, if luatop ran out of resources. */
static bool examine(struct process_tree *tree, struct tree_member *member,
                    struct task_status status)
{
    struct process_sampler *process = &member->process;
    tree->sampled_count -= counts_as_sampled(process);
    if (has_new_program(member, status)) {
        process_sampler_clear(process, true);
        process->inherited_ns = 0;
        sample_gate_renew(&process->gate, process->pid, status.stack_start);
        member->status = status;
        note_change(tree, member);
    }
    const size_t threads = process->tasks.count;
    const bool is_complete = process_sampler_update(
        process, &tree->cache, process->is_root || tree->sampled_count < PROCESS_TREE_MOST_SAMPLED);
    tree->sampled_count += counts_as_sampled(process);
    if (process->tasks.count > threads)
        note_change(tree, member);
    return is_complete &&
           tasks_visit_children(process->pid, add_child, &(struct child_search){ tree, member });
}

/* What has just changed tends to change again. Otherwise the rest bounds the cost of examining. */
static uint64_t rest_after(const struct process_tree *tree, const struct tree_member *member,
                           uint64_t now_ns, uint64_t cost_ns)
{
    const size_t crowd = MAX(tree->sampling->busy_threads / BUSY_THREADS_AT_USUAL_REST, 1);
    const uint64_t usual_ns = MAX(USUAL_REST_MS * NS_PER_MS, cost_ns * REST_PER_WORK * crowd);
    return MIN(MIN(usual_ns, LONGEST_REST_MS * NS_PER_MS), (now_ns - member->changed_ns) / 2);
}

/* False once the process has ended. */
static bool update_member(struct process_tree *tree, struct tree_member *member, uint64_t now_ns)
{
    if (now_ns < member->due_ns)
        return true;
    const uint64_t cpu_ns = tasks_cpu_ns(member->process.pid);
    if (cpu_ns && cpu_ns == member->cpu_ns)
        return true;
    const uint64_t start_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    struct task_status status;
    const bool has_status = read_status(member->process.pid, &status);
    if (has_status && has_ended(member, status))
        return false;
    const bool is_complete = has_status && examine(tree, member, status);
    if (!is_complete)
        note_failure(tree);
    member->cpu_ns = is_complete && !member->process.is_undecided ? cpu_ns : 0;
    const uint64_t cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    now_ns = clock_monotonic_ns();
    member->due_ns = now_ns + rest_after(tree, member, now_ns, cost_ns);
    return true;
}

static uint64_t sleep_after(const struct process_tree *tree, uint64_t cost_ns)
{
    const uint64_t now_ns = clock_monotonic_ns();
    uint64_t due_ns = now_ns + USUAL_REST_MS * NS_PER_MS;
    for (size_t i = 0; i < tree->count; i++)
        due_ns = MIN(due_ns, MAX(tree->members[i]->due_ns, now_ns));
    const uint64_t for_change = MIN((now_ns - tree->changed_ns) / 4, USUAL_SLEEP_MS * NS_PER_MS);
    const uint64_t for_work = MIN(cost_ns * SLEEP_PER_WORK, LONGEST_SLEEP_FOR_WORK_MS * NS_PER_MS);
    const uint64_t for_members = tree->count * SLEEP_PER_MEMBER_US * NS_PER_US;
    const uint64_t shortest_ms =
        tree->sampling->scope == SAMPLER_ALL ? SHORTEST_SLEEP_MS : SHORTEST_SLEEP_BESIDE_TRACER_MS;
    return MAX(MAX(MAX(due_ns - now_ns, shortest_ms * NS_PER_MS), for_change),
               MAX(for_work, for_members));
}

uint64_t process_tree_update(struct process_tree *tree)
{
    const uint64_t start_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    if (clock_monotonic_ns() >= tree->orphans_due_ns)
        find_orphans(tree);
    if (atomic_exchange(&tree->sampling->may_have_ended, false))
        for (size_t i = 0; i < tree->count; i++)
            tree->members[i]->due_ns = 0;
    bool has_removed = false;
    for (size_t i = 0; i < tree->count && !tree->sampling->ending;) {
        if (update_member(tree, tree->members[i], clock_monotonic_ns())) {
            i++;
            continue;
        }
        /* Its orphans can be recognised only while it is a member. */
        if (!tree->command && (!has_removed || tree->count == 1))
            find_orphans(tree);
        has_removed = true;
        remove_member(tree, i, true);
    }
    return sleep_after(tree, clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

void process_tree_finish(struct process_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        process_sampler_interrupt(&tree->members[i]->process);
    while (tree->count > 0) {
        struct task_status status;
        const struct tree_member *member = tree->members[0];
        remove_member(tree, 0,
                      read_status(member->process.pid, &status) && has_ended(member, status));
    }
    free(tree->members);
    free(tree->reapers);
    map_free(&tree->pids);
    map_free(&tree->strangers);
}
