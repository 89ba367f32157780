#include "sampler/approach.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/thread.h"

enum {
    MOST_MOVES = 2,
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
    deputy_finish(approach->deputy);
    if (approach->status_fd >= 0)
        close(approach->status_fd);
    if (approach->turns_fd >= 0)
        close(approach->turns_fd);
    probe_destroy(approach->probe);
}

/* Returns whether the caller has moved. -1 frees it. */
static bool bind_caller(struct approach *approach, int cpu)
{
    if (cpu == approach->cpu)
        return false;
    approach->cpu = cpu;
    return cpu >= 0 ? thread_bind(pthread_self(), cpu) : thread_avoid(&approach->first_cpus, -1);
}

/* A real-time thread would never give way, so it is avoided. */
static bool follow_thread(struct approach *approach)
{
    const struct task_status *status = &approach->status;
    return status->state == TASK_RUNNABLE &&
           bind_caller(approach, status->is_real_time ? -1 : status->cpu);
}

static bool is_readable(const struct task_status *status)
{
    return status->state == TASK_RUNNABLE || status->state == TASK_ASLEEP;
}

static void identify(struct approach *approach)
{
    if (approach->result != WALK_WHOLE)
        return;
    pthread_mutex_lock(&approach->course->lock);
    approach->result = probe_identify(approach->probe, &approach->course->roster);
    pthread_mutex_unlock(&approach->course->lock);
}

/* One failure may have been a stack in the middle of a change. */
static bool is_cautious(const struct approach *approach)
{
    return approach->caution > CAUTION_STEP;
}

/* The part for which the thread must stand still. */
static void read_stack(void *context)
{
    struct approach *approach = context;
    approach->result = probe_read(approach->probe, approach->status.state == TASK_ASLEEP);
    if (is_cautious(approach))
        identify(approach);
}

/* The rest can wait until the thread runs again, unless Lua has lately freed code too soon. */
static void finish_reading(struct approach *approach)
{
    if (approach->result == WALK_WHOLE && !is_cautious(approach)) {
        identify(approach);
        approach->caution += approach->result == WALK_TORN ? CAUTION_STEP : 0;
    }
    approach->caution -= approach->caution > 0;
}

static void read_in_person(struct approach *approach)
{
    const struct task_status *status = &approach->status;
    approach->has_preempted = status->state == TASK_RUNNABLE && status->cpu == sched_getcpu();
    read_stack(approach);
    finish_reading(approach);
}

static void read_from_beside(struct approach *approach)
{
    uint64_t turns = procfs_turns(approach->turns_fd);
    approach->repeats = turns && turns == approach->turns ? approach->repeats + 1 : 0;
    approach->probe->is_in_doubt = approach->repeats == REPEATS_UNTIL_DOUBT;
    if (approach->repeats > 0 && !approach->probe->is_in_doubt && approach->result == WALK_WHOLE)
        return;
    approach->status = procfs_status(approach->status_fd);
    for (int moves = 0; moves < MOST_MOVES && follow_thread(approach); moves++) {
        turns = 0;
        approach->status = procfs_status(approach->status_fd);
    }
    approach->result = WALK_TORN;
    if (is_readable(&approach->status))
        read_in_person(approach);
    const bool stood_still = approach->status.state != TASK_RUNNABLE || approach->has_preempted;
    approach->turns = stood_still ? turns : 0;
}

/* If every processor runs Lua, a deputy only adds to what the process loses. */
static bool has_spare_cpu(const struct approach *approach)
{
    return (size_t)CPU_COUNT(&approach->first_cpus) > MAX(approach->course->lua_lanes, 1) ||
           !CPU_ISSET(approach->status.cpu, &approach->first_cpus);
}

static bool has_deputy(struct approach *approach)
{
    if (!approach->deputy)
        approach->deputy = deputy_start(read_stack, approach);
    return approach->deputy;
}

/* The deputy goes even if the thread is asleep just now, so that the moment does not depend on it.
 */
static void read_from_afar(struct approach *approach)
{
    const struct task_status *status = &approach->status;
    bind_caller(approach, -1);
    approach->turns = 0;
    approach->probe->is_in_doubt = false;
    approach->status = procfs_status(approach->status_fd);
    if (!is_readable(status)) {
        approach->result = WALK_TORN;
    } else if (status->cpu == sched_getcpu()) {
        read_in_person(approach);
        thread_avoid(&approach->first_cpus, status->cpu);
    } else if (status->is_real_time || !has_deputy(approach)) {
        read_in_person(approach);
    } else {
        probe_rehearse(approach->probe);
        approach->held_ns = deputy_send(approach->deputy, status->cpu);
        approach->has_preempted = status->state == TASK_RUNNABLE;
        finish_reading(approach);
    }
}

void approach_read(struct approach *approach, bool is_idle)
{
    approach->held_ns = 0;
    approach->has_preempted = false;
    if (is_idle || !has_spare_cpu(approach))
        read_from_beside(approach);
    else
        read_from_afar(approach);
}
