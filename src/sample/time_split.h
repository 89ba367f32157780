/*
 * time_split.h - splits a thread's time into running, waiting and preempted.
 *
 * The kernel accounts for running, and for delay in the run queue. The rest is waiting if the
 * thread sleeps. If it does not, the rest is a delay that has not ended yet, or was stolen by a
 * hypervisor. Time whose kind is not known yet is held back, so none is ever given out twice.
 */
#ifndef LUATOP_SAMPLE_TIME_SPLIT_H
#define LUATOP_SAMPLE_TIME_SPLIT_H

#include "os/procfs.h"

/* What a thread was doing at the moment of a reading. */
enum activity {
    ACTIVITY_RUNNING, /* it ran until the sampler took its processor */
    ACTIVITY_MOVING,  /* it ran on, so the kernel's account of it lags */
    ACTIVITY_QUEUED,  /* it was waiting for a processor */
    ACTIVITY_WOKEN,   /* likewise, and still in the call that it slept in */
    ACTIVITY_ASLEEP,
    ACTIVITY_STOPPED, /* by job control or a debugger */
};

struct observation {
    enum activity activity;
    struct task_account account;
    /* Since the previous observation. */
    bool has_slept;
    uint64_t
        held_up_ns; /* luatop has kept it stopped for at most so long, which counts as preempted */
};

struct time_parts {
    uint64_t running_ns, waiting_ns, preempted_ns, stopped_ns;
};

/* Zeroed, with `last` set to the thread's present account, it is ready. */
struct time_split {
    struct task_account last;
    uint64_t held_ns;      /* of a kind that is not known yet */
    uint64_t early_ns;     /* given out as preempted before the kernel reported it as a delay */
    unsigned awake_streak; /* observations since the last sleep, up to a limit */
    bool was_stopped;
};

/* Whether the thread has not slept for many observations. */
bool time_split_is_awake(const struct time_split *split);

/* `wall_ns` is the time to split: that since the previous observation, or a part of it. */
struct time_parts time_split_advance(struct time_split *split, const struct observation *seen,
                                     uint64_t wall_ns);

#endif
