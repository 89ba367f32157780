/* sampling.h - what the threads of one sampler share, and how they wait for it to change. */
#ifndef LUATOP_SAMPLE_SAMPLING_H
#define LUATOP_SAMPLE_SAMPLING_H

#include <pthread.h>
#include <stdatomic.h>

#include "sample/function_ids.h"

struct course {
    pid_t pid;            /* it changes only while there is no lane */
    uint64_t interval_ns; /* between samples, on average */
    atomic_uint changes;  /* a futex word; see course_announce */
    atomic_bool collecting, ending;
    atomic_size_t lanes, lua_lanes; /* those that are alive, and have also seen Lua run */

    pthread_mutex_t lock; /* guards the rest */
    uint64_t since_ns;    /* no sample stands for any time before this */
    bool has_seen_lua_code;
    struct samples samples;
    struct roster roster;
};

/* Wakes all who sleep in course_sleep, having read `changes` before this call. */
void course_announce(struct course *course);
void course_sleep(struct course *course, unsigned changes, uint64_t until_ns);

#endif
