#include "session/job.h"

#include "base/clock.h"
#include "os/ready_flag.h"
#include "os/thread.h"

static void *work(void *argument)
{
    struct job *job = argument;
    job->run(job->context);
    job->is_done = true;
    ready_flag_raise(job->done_fd);
    return NULL;
}

void job_start(struct job *job, void (*run)(void *context), void *context, int done_fd)
{
    *job = (struct job){ .is_started = true, .done_fd = done_fd, .run = run, .context = context };
    job->has_thread = thread_start(&job->thread, work, job) == 0;
    if (!job->has_thread)
        work(job);
}

uint64_t job_cpu_ns(const struct job *job)
{
    clockid_t clock;
    struct timespec used = { 0 };
    if (pthread_getcpuclockid(job->thread, &clock) == 0)
        clock_gettime(clock, &used);
    return clock_timespec_ns(used);
}

void job_finish(struct job *job)
{
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    *job = (struct job){ 0 };
}
