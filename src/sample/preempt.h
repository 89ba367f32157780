/*
 * preempt.h - keeps one thread of the process still while its stack is read.
 *
 * A stack that is read while it changes comes out wrong, and stopping a thread with ptrace or a
 * signal disturbs it. So the thread sampler sleeps on the processor where the thread runs. When its
 * timer fires, the kernel preempts the thread, as it would for any other program.
 *
 * The timer must be on that processor too. A wake-up from another one is cheaper, but a system call
 * that returns while it is under way takes it early, and so gets the time of the code before it.
 */
#ifndef LUATOP_SAMPLE_PREEMPT_H
#define LUATOP_SAMPLE_PREEMPT_H

#include "os/cpus.h"
#include "os/procfs.h"

struct preempt {
    struct task_status status; /* the thread's, at the last look */
    bool has_preempted;        /* it was then waiting for the sampler's processor */
    unsigned preempted_run;    /* at how many looks in a row */

    int status_fd, turns_fd;
    int cpu; /* to which the sampler is bound; -1 for none */
    struct cpus allowed_cpus;
};

/* False, with errno, on failure. Call preempt_close afterwards, whatever the result. */
bool preempt_open(struct preempt *preempt, pid_t tid);
void preempt_close(struct preempt *preempt);

/* Updates `status`. */
void preempt_look(struct preempt *preempt);

/* Whether the thread is running where the sampler is not, and would give way to it there. */
bool preempt_is_elsewhere(const struct preempt *preempt);

/* Moves the calling thread to the processor of the last look. Returns whether it has moved. */
bool preempt_follow(struct preempt *preempt);

/* Judges the last look, given the processor on which the sampler read the stack. */
void preempt_judge(struct preempt *preempt, int cpu);

/*
 * Whether the thread keeps running on the sampler's processor, and there is another one that none
 * of the `lua_threads` needs.
 */
bool preempt_is_steady_with_spare_cpu(const struct preempt *preempt, size_t lua_threads);

#endif
