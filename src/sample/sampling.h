/* sampling.h - what the threads of one sampler share, and how they wait for it to change. */
#ifndef LUATOP_SAMPLE_SAMPLING_H
#define LUATOP_SAMPLE_SAMPLING_H

#include <pthread.h>
#include <stdatomic.h>

#include "os/futex.h"
#include "sample/function_ids.h"

struct sampling {
    pid_t pid;            /* it changes only while there is no thread sampler */
    uint64_t interval_ns; /* between samples, on average */
    atomic_uint changes;  /* a futex word; see sampling_announce */
    atomic_bool collecting, ending;
    atomic_size_t threads, lua_threads; /* live thread samplers; those that have seen Lua run */

    pthread_mutex_t lock; /* guards the rest */
    uint64_t since_ns;    /* the last reset, pause or resumption; no earlier time is charged */
    bool has_seen_lua_code, has_seen_script; /* see struct sampler_coverage */
    struct function_ids ids;
    struct profile profile;
};

/* Wakes every thread that waits on `changes` with a value that it read before this call. */
static inline void sampling_announce(struct sampling *sampling)
{
    sampling->changes++;
    futex_wake(&sampling->changes);
}

#endif
