/* sampling.h - what the threads of one sampler share, and how they wait for it to change. */
#ifndef LUATOP_SAMPLE_SAMPLING_H
#define LUATOP_SAMPLE_SAMPLING_H

#include <pthread.h>
#include <stdatomic.h>

#include "os/futex.h"
#include "profile/profile.h"

struct sampling {
    uint64_t interval_ns; /* between samples, on average */
    bool is_attached;     /* the first processes were running before luatop */
    atomic_uint changes;  /* a futex word; see sampling_announce */
    atomic_bool collecting, ending;
    atomic_bool has_one_process; /* the run has no other now, with Lua or without */
    /* The sampled threads that have lately used a processor, and those that have hardly done so. */
    atomic_size_t busy_threads, idle_threads;
    atomic_bool may_have_ended; /* an attached run's last sampled thread has just gone */
    atomic_int thread_failure;  /* see struct sampler_coverage */

    pthread_mutex_t lock; /* guards the rest */
    uint64_t since_ns;    /* the start, or the last reset, pause or resumption */
    bool has_seen_state;  /* some sample has found a Lua state running */
    /* See struct sampler_coverage. */
    bool has_seen_lua_code, has_seen_script, has_whole_sample;
    uint64_t attempts;
    /* The release that was looked up last, and the `origin` of the mapping with its code. */
    char release[TRACK_LUA_SIZE];
    uint64_t release_origin;
    struct profile profile;
};

/* Wakes every thread that waits on `changes` with a value that it read before this call. */
static inline void sampling_announce(struct sampling *sampling)
{
    sampling->changes++;
    futex_wake(&sampling->changes);
}

#endif
