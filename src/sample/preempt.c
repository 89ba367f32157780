#include "sample/preempt.h"

#include <sys/param.h>
#include <unistd.h>

#include "os/thread.h"

enum {
    STEADY_COUNT = 8 /* after so many preemptions in a row, the thread is expected to stay put */
};

bool preempt_open(struct preempt *preempt, pid_t tid)
{
    *preempt = (struct preempt){ .schedstat_fd = procfs_open(tid, "schedstat"),
                                 .cpu = -1,
                                 .preemptions = STEADY_COUNT };
    preempt->allowed_cpus = cpus_allowed();
    preempt->status_fd = procfs_open(tid, "stat");
    return preempt->status_fd >= 0;
}

void preempt_close(struct preempt *preempt)
{
    if (preempt->status_fd >= 0)
        close(preempt->status_fd);
    if (preempt->schedstat_fd >= 0)
        close(preempt->schedstat_fd);
}

void preempt_read_status(struct preempt *preempt)
{
    preempt->status = procfs_status(preempt->status_fd);
}

bool preempt_is_elsewhere(const struct preempt *preempt)
{
    const struct task_status *status = &preempt->status;
    return status->state == TASK_RUNNABLE && !status->is_real_time && status->cpu != preempt->cpu;
}

/* A real-time thread cannot be preempted and would starve the sampler, which is then unbound. */
bool preempt_follow(struct preempt *preempt)
{
    const int cpu = preempt->status.is_real_time ? -1 : preempt->status.cpu;
    if (cpu == preempt->cpu || preempt->status.state != TASK_RUNNABLE)
        return false;
    preempt->cpu = cpu;
    return cpu >= 0 ? thread_bind(pthread_self(), cpu)
                    : thread_avoid(pthread_self(), &preempt->allowed_cpus.set, -1);
}

void preempt_note_result(struct preempt *preempt, int cpu)
{
    preempt->has_preempted = preempt->status.state == TASK_RUNNABLE && preempt->status.cpu == cpu;
    preempt->preemptions = preempt->has_preempted ? MIN(preempt->preemptions + 1, STEADY_COUNT) : 0;
}

bool preempt_is_steady_with_spare_cpu(const struct preempt *preempt, size_t lua_threads)
{
    return preempt->has_preempted && preempt->preemptions == STEADY_COUNT && preempt->cpu >= 0 &&
           !preempt->status.is_real_time &&
           cpus_count_others(&preempt->allowed_cpus, preempt->cpu) >= MAX(lua_threads, 1);
}
