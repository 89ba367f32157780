/*
 * approach.h - gets a reading of one thread of the process while that thread stands still.
 *
 * A stack that is read while it changes comes out wrong, and stopping a thread with ptrace or a
 * signal disturbs it. So the reading is done on the processor where the thread runs: the kernel
 * preempts the thread for that, as it would for any other program.
 *
 * A busy thread should lose as little time as can be, so the caller stays on another processor and
 * sends a deputy. Beside an idle thread the caller itself waits, which takes half the wake-ups.
 */
#ifndef LUATOP_SAMPLER_APPROACH_H
#define LUATOP_SAMPLER_APPROACH_H

#include <sched.h>

#include "sampler/course.h"
#include "sampler/deputy.h"
#include "sampler/probe.h"
#include "sampler/procfs.h"

struct approach {
    /* Of the last reading. */
    struct task_status status;
    enum walk_result result;
    uint64_t held_ns; /* the processor time of a deputy; 0 if none was sent */
    bool has_preempted;

    struct course *course;
    struct probe *probe;
    struct deputy *deputy; /* started when first needed */
    unsigned caution; /* while it is high, the thread stands still until its code is read too */
    int status_fd, turns_fd;
    int cpu; /* to which the caller is bound; -1 for none */
    cpu_set_t first_cpus;
    uint64_t turns;   /* the thread's, if the last reading holds until it gets another; else 0 */
    uint64_t repeats; /* of that reading */
};

/* Returns 0 or an error number. Call approach_close afterwards, whatever the result. */
int approach_open(struct approach *approach, struct course *course, const struct task *task);
void approach_close(struct approach *approach);

/*
 * Always from the same thread, which it may move between processors, and without the course's lock.
 * If `result` is then WALK_WHOLE, the probe has the stack's functions.
 */
void approach_read(struct approach *approach, bool is_idle);

#endif
