/*
 * lane.h - a thread of luatop that samples one thread of the process.
 *
 * A stack that is read while it changes comes out wrong, and stopping a thread with ptrace or a
 * signal disturbs it. So the lane sleeps on the processor where the thread runs. When it wakes, the
 * kernel preempts the thread, as it would for any other program, until the lane sleeps again.
 */
#ifndef LUATOP_SAMPLER_LANE_H
#define LUATOP_SAMPLER_LANE_H

#include <pthread.h>
#include <stdatomic.h>

#include "sampler/probe.h"

/* What the lanes of one sampler share. */
struct course {
    pid_t pid;
    uint64_t interval_ns; /* between samples, on average */
    atomic_uint changes;  /* a futex word; see course_announce */
    atomic_bool collecting, ending;
    atomic_size_t lua_lanes; /* how many of the living lanes have seen Lua run */

    pthread_mutex_t lock; /* guards the rest */
    uint64_t since_ns;    /* no sample stands for any time before this */
    bool has_seen_lua_code;
    struct samples samples;
    struct roster roster;
};

uint64_t course_clock_ns(clockid_t clock);

/* Wakes all who sleep in course_sleep, having read `changes` before this call. */
void course_announce(struct course *course);
void course_sleep(struct course *course, unsigned changes, uint64_t until_ns);

struct lane {
    struct course *course;
    struct task task;
    pthread_t thread;
    atomic_bool ending;
    /* Under the course's lock: the state that ran last, and its heap then. */
    uintptr_t main_thread;
    uint64_t heap_bytes;
};

/* Its thread blocks all signals. NULL, with errno, on failure. */
struct lane *lane_start(struct course *course, const struct task *task);

/* Ends and frees it. The caller must not hold the course's lock. */
void lane_finish(struct lane *lane);

#endif
