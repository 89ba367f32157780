/*
 * preempt.h - gets a reading of one thread of the process while that thread stands still.
 *
 * A stack that is read while it changes comes out wrong, and stopping a thread with ptrace or a
 * signal disturbs it. So the reader sleeps on the processor where the thread runs. When its timer
 * fires, the kernel preempts the thread, as it would for any other program.
 *
 * The timer must be on that processor too. A wake-up from another one is cheaper, but a system call
 * that returns while it is under way takes it early, and so gets the time of the code before it.
 */
#ifndef LUATOP_SAMPLE_PREEMPT_H
#define LUATOP_SAMPLE_PREEMPT_H

#include <sched.h>

#include "os/procfs.h"
#include "sample/sampling.h"
#include "sample/stack_reader.h"

struct preempt {
    /* Of the last reading. If it is whole, the stack reader has the stack's functions. */
    struct task_status status;
    enum walk_result result;
    bool has_preempted;

    struct sampling *sampling;
    struct stack_reader *reader;
    int status_fd, turns_fd;
    int cpu; /* to which the reader is bound; -1 for none */
    cpu_set_t first_cpus;
    uint64_t turns;   /* the thread's, if the last reading holds until it gets another; else 0 */
    uint64_t repeats; /* of that reading */
    unsigned unrest;  /* for so many more readings, the thread is not known to keep running here */
    unsigned caution; /* while it is high, a glance reads the code as well as the frames */
};

/* Returns 0 or an error number. Call preempt_close afterwards, whatever the result. */
int preempt_open(struct preempt *preempt, struct sampling *sampling, const struct task *task);
void preempt_close(struct preempt *preempt);

/* All that follow are called without the course's lock. */

/* A whole reading. The reader is always the same thread, which this moves between processors. */
void preempt_read(struct preempt *preempt);

/*
 * A reading in two parts, of which the second can be done on another processor while the thread
 * runs on. Whether that is worth it depends on earlier readings alone, so it favours no moment.
 */
bool preempt_may_glance(const struct preempt *preempt);
void preempt_glance(struct preempt *preempt);
void preempt_complete(struct preempt *preempt);

#endif
