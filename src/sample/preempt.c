#include "sample/preempt.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "os/thread.h"

enum {
    MOST_MOVES = 2,
    READINGS_UNTIL_REST = 8,
    /* A failure to find code raises caution by this, and each reading lowers it by one. */
    CAUTION_STEP = 200,
    REPEATS_UNTIL_DOUBT = 32, /* a reading that stands for so long is worth a second look */
};

int approach_open(struct approach *approach, struct course *course, const struct task *task)
{
    *approach = (struct approach){
        .course = course,
        .probe = probe_create(task),
        .turns_fd = procfs_open(task->tid, "schedstat"),
        .cpu = -1,
    };
    sched_getaffinity(0, sizeof approach->first_cpus, &approach->first_cpus);
    approach->status_fd = procfs_open(task->tid, "stat");
    return approach->status_fd < 0 ? errno : approach->probe ? 0 : ENOMEM;
}

void approach_close(struct approach *approach)
{
    if (approach->status_fd >= 0)
        close(approach->status_fd);
    if (approach->turns_fd >= 0)
        close(approach->turns_fd);
    probe_destroy(approach->probe);
}

/* Returns whether the reader has moved. A real-time thread would never give way, so it is avoided.
 */
static bool follow_thread(struct approach *approach)
{
    const int cpu = approach->status.is_real_time ? -1 : approach->status.cpu;
    if (cpu == approach->cpu || approach->status.state != TASK_RUNNABLE)
        return false;
    approach->cpu = cpu;
    return cpu >= 0 ? thread_bind(pthread_self(), cpu)
                    : thread_avoid(pthread_self(), &approach->first_cpus, -1);
}

static bool is_readable(const struct task_status *status)
{
    return status->state == TASK_RUNNABLE || status->state == TASK_ASLEEP;
}

static void note_preemption(struct approach *approach, int readers_cpu)
{
    const struct task_status *status = &approach->status;
    approach->has_preempted = status->state == TASK_RUNNABLE && status->cpu == readers_cpu;
    approach->unrest =
        approach->has_preempted ? approach->unrest - (approach->unrest > 0) : READINGS_UNTIL_REST;
}

static void identify(struct approach *approach)
{
    if (approach->result != WALK_WHOLE)
        return;
    pthread_mutex_lock(&approach->course->lock);
    approach->result = probe_identify(approach->probe, &approach->course->roster);
    pthread_mutex_unlock(&approach->course->lock);
}

static void read_here(struct approach *approach)
{
    const struct task_status *status = &approach->status;
    approach->result =
        is_readable(status) ? probe_read(approach->probe, status->state == TASK_ASLEEP) : WALK_TORN;
    identify(approach);
}

/*
 * A thread that wakes along with the reader does so on another processor, and would be at work by
 * the time that the reader got there. So a stack that is still in C is taken from here.
 */
static bool is_in_c_elsewhere(struct approach *approach)
{
    const struct walk *walk = &approach->probe->walk;
    read_here(approach);
    return approach->result == WALK_WHOLE &&
           (walk->depth == 0 || walk->frames[walk->depth - 1].c_function);
}

static void read_anew(struct approach *approach, uint64_t turns)
{
    const struct task_status *status = &approach->status;
    approach->status = procfs_status(approach->status_fd);
    const bool is_read = status->state == TASK_RUNNABLE && !status->is_real_time &&
                         status->cpu != approach->cpu && is_in_c_elsewhere(approach);
    for (int moves = 0; moves < MOST_MOVES && follow_thread(approach) && !is_read; moves++) {
        turns = 0;
        approach->status = procfs_status(approach->status_fd);
    }
    note_preemption(approach, sched_getcpu());
    if (!is_read)
        read_here(approach);
    const bool stood_still =
        status->state != TASK_RUNNABLE || (approach->has_preempted && !is_read);
    approach->turns = approach->result == WALK_WHOLE && stood_still ? turns : 0;
}

void approach_read(struct approach *approach)
{
    const uint64_t turns = procfs_turns(approach->turns_fd);
    approach->repeats = turns && turns == approach->turns ? approach->repeats + 1 : 0;
    approach->probe->is_in_doubt = approach->repeats == REPEATS_UNTIL_DOUBT;
    approach->has_preempted = false;
    if (approach->repeats == 0 || approach->probe->is_in_doubt)
        read_anew(approach, turns);
}

/* If every processor runs Lua, a second thread only adds to what the process loses. */
bool approach_may_glance(const struct approach *approach)
{
    const size_t others = (size_t)CPU_COUNT(&approach->first_cpus) -
                          (approach->cpu >= 0 && CPU_ISSET(approach->cpu, &approach->first_cpus));
    return approach->has_preempted && approach->unrest == 0 && approach->cpu >= 0 &&
           !approach->status.is_real_time && others >= MAX(approach->course->lua_lanes, 1);
}

/* One failure may have been a stack in the middle of a change; more are code that dies young. */
static bool is_cautious(const struct approach *approach)
{
    return approach->caution > CAUTION_STEP;
}

void approach_glance(struct approach *approach)
{
    approach->turns = 0;
    approach->result = probe_glance(approach->probe);
    if (is_cautious(approach))
        identify(approach);
}

void approach_complete(struct approach *approach)
{
    if (approach->result == WALK_WHOLE && !is_cautious(approach)) {
        identify(approach);
        approach->caution += approach->result == WALK_TORN ? CAUTION_STEP : 0;
    }
    approach->caution -= approach->caution > 0;
    approach->status = procfs_status(approach->status_fd);
    note_preemption(approach, approach->cpu);
    /* A thread that has moved may have run all along, which matters only if its stack changed. */
    const bool may_be_torn = approach->status.cpu != approach->cpu && approach->probe->has_changed;
    if (approach->result == WALK_WHOLE && (may_be_torn || probe_has_missed(approach->probe)))
        approach->result = WALK_TORN;
}
