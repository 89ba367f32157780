/*
 * preempt.h - keeps a thread of the process from running while its stack is read.
 *
 * A stack that is read while it changes comes out wrong, and stopping a thread with ptrace or a
 * signal disturbs it. So the thread sampler binds itself to the processor on which the sampled
 * thread runs, and sleeps there. When its timer fires, the kernel preempts the sampled thread to
 * run it.
 *
 * The sampler must be woken by a timer on that same processor. A wake-up sent from another
 * processor costs less, but takes a while to arrive. If the thread returns from a system call
 * meanwhile, the kernel switches at that return, so samples would fall on system calls too often.
 *
 * The kernel may let the thread finish its slice first. A thread that works in short bursts would
 * then be seen only asleep, so the sampler "stands aside": it reads from another processor. It
 * does the same on a crowded processor, where it would find the thread wherever others preempted
 * it.
 */
#ifndef LUATOP_SAMPLE_PREEMPT_H
#define LUATOP_SAMPLE_PREEMPT_H

#include "os/cpus.h"
#include "os/procfs.h"

struct preempt {
    struct task_status status; /* of the sampled thread, as last read */
    bool has_preempted;   /* the thread was then runnable, on the processor that the sampler held */
    unsigned preemptions; /* consecutive times that this was so, up to a limit */

    unsigned miss_score; /* raised when the sampler had to wait for a thread that sleeps */
    bool stands_aside;
    bool is_needless; /* set by the caller while it stops the thread by other means */

    int status_fd, schedstat_fd, switches_fd; /* the thread's files in /proc */
    int cpu;                                  /* to which the sampler is bound; -1 for none */
    struct cpus allowed_cpus;
};

/* False, with errno, on failure. Call preempt_close afterwards, whatever the result. */
bool preempt_open(struct preempt *preempt, pid_t tid);
void preempt_close(struct preempt *preempt);

void preempt_read_status(struct preempt *preempt);

/* Binds the calling thread to the processor in `status`, or keeps it off if it stands aside. */
void preempt_follow(struct preempt *preempt);

/* Decides whether to stand aside, given whether either waited to run, and the thread slept. */
void preempt_note_timing(struct preempt *preempt, bool was_delayed, bool has_slept);

/* Sets `has_preempted` from `status`, given the processor on which the sampler read the stack. */
void preempt_note_result(struct preempt *preempt, int cpu);

/* Whether the last several samples all preempted the thread. */
bool preempt_is_steady(const struct preempt *preempt);

/* Whether the last one did, and luatop may use more processors than the `busy_threads` need. */
bool preempt_has_spare_cpu(const struct preempt *preempt, size_t busy_threads);

#endif
