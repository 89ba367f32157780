#include "sample/preempt.h"

#include <sys/param.h>
#include <unistd.h>

#include "os/thread.h"

enum {
    STEADY_COUNT = 8,  /* after so many preemptions in a row, the thread is expected to stay put */
    MISS_PENALTY = 32, /* the number of samples after which a miss is forgotten */
    MISSES_UNTIL_ASIDE = 3,
};

bool preempt_open(struct preempt *preempt, pid_t tid)
{
    *preempt = (struct preempt){ .schedstat_fd = procfs_open(tid, "schedstat"),
                                 .cpu = -1,
                                 .preemptions = STEADY_COUNT };
    preempt->allowed_cpus = cpus_allowed();
    preempt->switches_fd = procfs_open(tid, "status");
    preempt->status_fd = procfs_open(tid, "stat");
    return preempt->status_fd >= 0;
}

void preempt_close(struct preempt *preempt)
{
    if (preempt->status_fd >= 0)
        close(preempt->status_fd);
    if (preempt->schedstat_fd >= 0)
        close(preempt->schedstat_fd);
    if (preempt->switches_fd >= 0)
        close(preempt->switches_fd);
}

void preempt_read_status(struct preempt *preempt)
{
    preempt->status = procfs_status(preempt->status_fd);
}

/* A real-time thread cannot be preempted and would starve the sampler, which is then unbound. */
void preempt_follow(struct preempt *preempt)
{
    const struct task_status *status = &preempt->status;
    if (preempt->stands_aside || preempt->is_needless) {
        if (preempt->cpu >= 0 || status->cpu == cpus_current())
            thread_avoid(pthread_self(), &preempt->allowed_cpus.set, status->cpu);
        preempt->cpu = -1;
        return;
    }
    const int cpu = status->is_real_time ? -1 : status->cpu;
    if (cpu == preempt->cpu || status->state != TASK_RUNNABLE)
        return;
    preempt->cpu = cpu;
    if (cpu >= 0)
        thread_bind(pthread_self(), cpu);
    else
        thread_avoid(pthread_self(), &preempt->allowed_cpus.set, -1);
}

/* Once the sampler stands aside, it does so until the thread has stopped sleeping. */
void preempt_note_timing(struct preempt *preempt, bool was_delayed, bool has_slept)
{
    const unsigned limit = MISS_PENALTY * MISSES_UNTIL_ASIDE;
    const bool is_miss = has_slept && (was_delayed || preempt->stands_aside);
    if (is_miss)
        preempt->miss_score = MIN(preempt->miss_score + MISS_PENALTY, limit);
    else
        preempt->miss_score -= preempt->miss_score > 0;
    preempt->stands_aside = preempt->miss_score >= (preempt->stands_aside ? 1 : limit) &&
                            cpus_count_others(&preempt->allowed_cpus, preempt->status.cpu) > 0;
}

void preempt_note_result(struct preempt *preempt, int cpu)
{
    preempt->has_preempted = preempt->status.state == TASK_RUNNABLE && preempt->status.cpu == cpu;
    preempt->preemptions = preempt->has_preempted ? MIN(preempt->preemptions + 1, STEADY_COUNT) : 0;
}

bool preempt_is_steady(const struct preempt *preempt)
{
    return preempt->preemptions == STEADY_COUNT;
}

bool preempt_has_spare_cpu(const struct preempt *preempt, size_t busy_threads)
{
    return preempt->has_preempted && preempt->cpu >= 0 && !preempt->status.is_real_time &&
           cpus_count_others(&preempt->allowed_cpus, preempt->cpu) >= MAX(busy_threads, 1);
}
