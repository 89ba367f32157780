/* job.h - work that may take long or block, done on a thread while its owner polls. */
#ifndef LUATOP_SESSION_JOB_H
#define LUATOP_SESSION_JOB_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The reason to give for a write whose job was blocked and had to be abandoned. */
#define JOB_ABANDONED "nothing was reading it when luatop was told to end"

/* All zeros is a job that has not started. */
struct job {
    bool is_started; /* until job_finish */
    bool has_thread;
    atomic_bool is_done;
    int done_fd;
    pthread_t thread;
    void (*run)(void *context);
    void *context;
};

/*
 * `done_fd` is a ready flag that is raised once `is_done` is set; several jobs may share one. If
 * no thread can be started, the work is done before this returns.
 */
void job_start(struct job *job, void (*run)(void *context), void *context, int done_fd);

static inline bool job_is_busy(const struct job *job)
{
    return job->is_started && !job->is_done;
}

/* The processor time that a busy job has used, which stands still while it is blocked. */
uint64_t job_cpu_ns(const struct job *job);

/* Waits for the job, if it has started. It can then be started again. */
void job_finish(struct job *job);

#endif
