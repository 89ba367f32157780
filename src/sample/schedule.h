/*
 * schedule.h - decides when a thread sampler takes its samples.
 *
 * The moments are jittered, so that no loop in the program keeps step with them, and further apart
 * where samples are costly.
 */
#ifndef LUATOP_SAMPLE_SCHEDULE_H
#define LUATOP_SAMPLE_SCHEDULE_H

#include <stddef.h>
#include <stdint.h>

#include "os/procfs.h"

enum {
    SCHEDULE_ALLOWANCE_US = 60,        /* samples that cost more on average are taken less often */
    SCHEDULE_USUAL_INTERVAL_US = 2000, /* a longer interval raises the allowance in proportion */
    SCHEDULE_THREADS_AT_FULL_RATE = 8,
    SCHEDULE_IDLE_THREADS_AT_FULL_RATE = 2, /* besides those */
    SCHEDULE_LONGEST_INTERVAL_MS = 2000,
};

/* What a thread did in its last period. The threads with one kind of load share a rate. */
enum thread_load {
    LOAD_BUSY,
    LOAD_IDLE,    /* it ran for under a hundredth of the time */
    LOAD_CROWDED, /* it mostly waited for a processor, so few samples cover all that it ran */
};

/* `is_queued`: it is waiting for a processor now, which the accounts do not show yet. */
enum thread_load schedule_judge_load(struct task_account before, struct task_account after,
                                     uint64_t period_ns, bool is_queued);

/* The `threads` for schedule_advance, where `count` threads share a rate. */
size_t schedule_weigh_threads(enum thread_load load, size_t count, size_t processors);

struct schedule {
    uint64_t interval_ns; /* as asked for */
    uint64_t random;
    uint64_t due_ns;   /* of the next sample */
    uint64_t costs_ns; /* a moving average of the samples' cost, times COSTS_AVERAGED */
};

/* Sets `due_ns` after a sample that cost `cost_ns`. `threads` is how many busy ones share the rate.
 */
void schedule_advance(struct schedule *schedule, uint64_t now_ns, uint64_t cost_ns, size_t threads);

#endif
