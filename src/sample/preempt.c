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

int preempt_open(struct preempt *preempt, struct sampling *sampling, const struct task *task)
{
    *preempt = (struct preempt){
        .sampling = sampling,
        .reader = stack_reader_create(task),
        .turns_fd = procfs_open(task->tid, "schedstat"),
        .cpu = -1,
    };
    sched_getaffinity(0, sizeof preempt->first_cpus, &preempt->first_cpus);
    preempt->status_fd = procfs_open(task->tid, "stat");
    return preempt->status_fd < 0 ? errno : preempt->reader ? 0 : ENOMEM;
}

void preempt_close(struct preempt *preempt)
{
    if (preempt->status_fd >= 0)
        close(preempt->status_fd);
    if (preempt->turns_fd >= 0)
        close(preempt->turns_fd);
    stack_reader_destroy(preempt->reader);
}

/* Returns whether the reader has moved. A real-time thread would never give way, so it is avoided.
 */
static bool follow_thread(struct preempt *preempt)
{
    const int cpu = preempt->status.is_real_time ? -1 : preempt->status.cpu;
    if (cpu == preempt->cpu || preempt->status.state != TASK_RUNNABLE)
        return false;
    preempt->cpu = cpu;
    return cpu >= 0 ? thread_bind(pthread_self(), cpu)
                    : thread_avoid(pthread_self(), &preempt->first_cpus, -1);
}

static bool is_readable(const struct task_status *status)
{
    return status->state == TASK_RUNNABLE || status->state == TASK_ASLEEP;
}

static void note_preemption(struct preempt *preempt, int readers_cpu)
{
    const struct task_status *status = &preempt->status;
    preempt->has_preempted = status->state == TASK_RUNNABLE && status->cpu == readers_cpu;
    preempt->unrest =
        preempt->has_preempted ? preempt->unrest - (preempt->unrest > 0) : READINGS_UNTIL_REST;
}

static void identify(struct preempt *preempt)
{
    if (preempt->result != WALK_WHOLE)
        return;
    pthread_mutex_lock(&preempt->sampling->lock);
    preempt->result = stack_reader_identify(preempt->reader, &preempt->sampling->ids);
    pthread_mutex_unlock(&preempt->sampling->lock);
}

static void read_here(struct preempt *preempt)
{
    const struct task_status *status = &preempt->status;
    preempt->result = is_readable(status)
                          ? stack_reader_read(preempt->reader, status->state == TASK_ASLEEP)
                          : WALK_TORN;
    identify(preempt);
}

/*
 * A thread that wakes along with the reader does so on another processor, and would be at work by
 * the time that the reader got there. So a stack that is still in C is taken from here.
 */
static bool is_in_c_elsewhere(struct preempt *preempt)
{
    const struct walk *walk = &preempt->reader->walk;
    read_here(preempt);
    return preempt->result == WALK_WHOLE &&
           (walk->depth == 0 || walk->frames[walk->depth - 1].c_function);
}

static void read_anew(struct preempt *preempt, uint64_t turns)
{
    const struct task_status *status = &preempt->status;
    preempt->status = procfs_status(preempt->status_fd);
    const bool is_read = status->state == TASK_RUNNABLE && !status->is_real_time &&
                         status->cpu != preempt->cpu && is_in_c_elsewhere(preempt);
    for (int moves = 0; moves < MOST_MOVES && follow_thread(preempt) && !is_read; moves++) {
        turns = 0;
        preempt->status = procfs_status(preempt->status_fd);
    }
    note_preemption(preempt, sched_getcpu());
    if (!is_read)
        read_here(preempt);
    const bool stood_still = status->state != TASK_RUNNABLE || (preempt->has_preempted && !is_read);
    preempt->turns = preempt->result == WALK_WHOLE && stood_still ? turns : 0;
}

void preempt_read(struct preempt *preempt)
{
    const uint64_t turns = procfs_turns(preempt->turns_fd);
    preempt->repeats = turns && turns == preempt->turns ? preempt->repeats + 1 : 0;
    preempt->reader->is_in_doubt = preempt->repeats == REPEATS_UNTIL_DOUBT;
    preempt->has_preempted = false;
    if (preempt->repeats == 0 || preempt->reader->is_in_doubt)
        read_anew(preempt, turns);
}

/* If every processor runs Lua, a second thread only adds to what the process loses. */
bool preempt_may_glance(const struct preempt *preempt)
{
    const size_t others = (size_t)CPU_COUNT(&preempt->first_cpus) -
                          (preempt->cpu >= 0 && CPU_ISSET(preempt->cpu, &preempt->first_cpus));
    return preempt->has_preempted && preempt->unrest == 0 && preempt->cpu >= 0 &&
           !preempt->status.is_real_time && others >= MAX(preempt->sampling->lua_threads, 1);
}

/* One failure may have been a stack in the middle of a change; more are code that dies young. */
static bool is_cautious(const struct preempt *preempt)
{
    return preempt->caution > CAUTION_STEP;
}

void preempt_glance(struct preempt *preempt)
{
    preempt->turns = 0;
    preempt->result = stack_reader_glance(preempt->reader);
    if (is_cautious(preempt))
        identify(preempt);
}

void preempt_complete(struct preempt *preempt)
{
    if (preempt->result == WALK_WHOLE && !is_cautious(preempt)) {
        identify(preempt);
        preempt->caution += preempt->result == WALK_TORN ? CAUTION_STEP : 0;
    }
    preempt->caution -= preempt->caution > 0;
    preempt->status = procfs_status(preempt->status_fd);
    note_preemption(preempt, preempt->cpu);
    /* A thread that has moved may have run all along, which matters only if its stack changed. */
    const bool may_be_torn = preempt->status.cpu != preempt->cpu && preempt->reader->has_changed;
    if (preempt->result == WALK_WHOLE && (may_be_torn || stack_reader_has_missed(preempt->reader)))
        preempt->result = WALK_TORN;
}
