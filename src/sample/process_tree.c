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
    BUSY_THREADS_AT_USUAL_REST = 4,
    /* Between passes over all members. */
    SHORTEST_SLEEP_MS = 1,
    USUAL_SLEEP_MS = 10,
    SLEEP_PER_MEMBER_US = 250,
    SLEEP_PER_WORK = 10,
    LONGEST_SLEEP_FOR_WORK_MS = 100,
    /* Most forks run another program within this time, and until then look like their parent. */
    YOUNG_FORK_MS = 2,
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
    *member = (struct tree_member){ .process = { tree->sampling, pid }, .status = status };
    note_change(tree, member);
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

static void remove_member(struct process_tree *tree, size_t index, bool has_ended)
{
    struct tree_member *member = tree->members[index];
    process_sampler_clear(&member->process, has_ended);
    map_remove(&tree->pids, (uint64_t)member->process.pid);
    pthread_mutex_lock(&tree->sampling->lock);
    tree->members[index] = tree->members[--tree->count];
    tree->sampling->has_one_process = tree->count == 1;
    pthread_mutex_unlock(&tree->sampling->lock);
    free(member);
}

bool process_tree_init(struct process_tree *tree, const pid_t *pids, size_t count)
{
    if (!map_init(&tree->pids))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct task_status status;
        struct tree_member *member =
            read_status(pids[i], &status) ? add_member(tree, pids[i], status) : NULL;
        if (!member)
            return false;
        member->process.is_root = true;
        tree->command = tree->sampling->is_attached ? 0 : pids[i];
        tree->command_started_ns = status.started_ns;
    }
    return true;
}

struct parent {
    struct process_tree *tree;
    struct tree_member *member; /* NULL for luatop, which inherits the command's orphans */
};

/* luatop may also have children from before the command, such as those of a shell that it replaced.
 */
static bool is_older_than_command(const struct process_tree *tree, pid_t pid, uint64_t started_ns)
{
    return started_ns < tree->command_started_ns ||
           (started_ns == tree->command_started_ns && pid < tree->command);
}

/* A fork has its parent's code, and goes on with the stack of the thread that made it. */
static void inherit(const struct parent *parent, pid_t tid, struct tree_member *child)
{
    const struct tree_member *member = parent->member;
    const uint64_t loaded_ns = member ? member->status.started_ns - member->process.inherited_ns
                                      : parent->tree->command_started_ns;
    child->process.inherited_ns =
        child->status.started_ns - MIN(loaded_ns, child->status.started_ns);
    const struct task *thread = member ? tasks_find(&member->process.tasks, tid) : NULL;
    if (thread && member->status.stack_start == child->status.stack_start)
        child->process.tasks.first_anchor = thread->anchor;
    child->due_ns = child->changed_ns + YOUNG_FORK_MS * NS_PER_MS;
}

static bool add_child(void *context, pid_t tid, pid_t pid)
{
    const struct parent *parent = context;
    struct process_tree *tree = parent->tree;
    struct task_status status;
    if (map_get(&tree->pids, (uint64_t)pid) || pid == getpid())
        return true;
    if (!read_status(pid, &status))
        return false;
    if (status.state == TASK_GONE ||
        (!parent->member && is_older_than_command(tree, pid, status.started_ns)))
        return true;
    struct tree_member *child = add_member(tree, pid, status);
    if (child && !status.has_executed)
        inherit(parent, tid, child);
    if (child && parent->member)
        note_change(tree, parent->member);
    return child;
}

static bool has_ended(const struct tree_member *member, struct task_status status)
{
    return status.state == TASK_GONE || status.started_ns != member->status.started_ns;
}

/* The stack's start reads as 0 during an exec, and once the first thread has left. */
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
    tree->sampled_count -= process->states != NULL;
    if (has_new_program(member, status)) {
        process_sampler_clear(process, true);
        process->inherited_ns = 0;
        member->status = status;
        note_change(tree, member);
    }
    const size_t threads = process->tasks.count;
    const bool is_complete = process_sampler_update(
        process, &tree->cache, tree->sampled_count < PROCESS_TREE_MOST_SAMPLED);
    tree->sampled_count += process->states != NULL;
    if (process->tasks.count > threads)
        note_change(tree, member);
    return is_complete &&
           tasks_visit_children(process->pid, add_child, &(struct parent){ tree, member });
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
    member->cpu_ns = is_complete ? cpu_ns : 0;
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
    return MAX(MAX(MAX(due_ns - now_ns, SHORTEST_SLEEP_MS * NS_PER_MS), for_change),
               MAX(for_work, for_members));
}

uint64_t process_tree_update(struct process_tree *tree)
{
    const uint64_t start_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    if (tree->command &&
        !tasks_visit_thread_children(getpid(), add_child, &(struct parent){ tree, NULL }))
        note_failure(tree);
    for (size_t i = 0; i < tree->count && !tree->sampling->ending;) {
        if (update_member(tree, tree->members[i], clock_monotonic_ns())) {
            i++;
        } else {
            tree->sampled_count -= tree->members[i]->process.states != NULL;
            remove_member(tree, i, true);
        }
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
    map_free(&tree->pids);
}
