/* sampling.h - what the threads of one sampler share, and how they wait for it to change. */
#ifndef LUATOP_SAMPLE_SAMPLING_H
#define LUATOP_SAMPLE_SAMPLING_H

#include <pthread.h>
#include <stdatomic.h>

#include "os/futex.h"
#include "profile/profile.h"
#include "sample/scope.h"
#include "vm/identify.h"

struct sampling {
    enum sampler_scope scope;
    const atomic_bool *is_needless; /* see struct sampler_settings */
    uint64_t interval_ns;           /* between samples, on average */
    bool is_attached;               /* the first processes were running before luatop */
    atomic_uint changes;            /* a futex word; see sampling_announce */
    atomic_bool collecting, ending;
    atomic_bool has_one_process; /* the run has no other now, with Lua or without */
    /* The sampled threads that have lately used a processor, and those that have hardly done so. */
    atomic_size_t busy_threads, idle_threads;
    atomic_bool may_have_ended; /* an attached run's last sampled thread has just gone */
    /* See struct sampler_coverage. */
    atomic_int thread_failure;
    atomic_bool has_found_lua, has_met_forbidden;

    pthread_mutex_t lock; /* guards the rest */
    uint64_t since_ns;    /* the start, or the last reset, pause or resumption */
    bool has_seen_state;  /* some sample has found a Lua state running */
    /* See struct sampler_coverage. */
    bool has_seen_lua_code, has_seen_script, has_whole_sample;
    uint64_t attempts;
    char unreadable[TRACK_COMMAND_SIZE], counted[TRACK_COMMAND_SIZE];
    enum vm_kind unreadable_kind;
    struct map accounted_pids; /* see sampler_accounts_for; empty with SAMPLER_ALL */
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

/* Whether the collector may yet take a state of this Lua. It traces LuaJIT only on request. */
static inline bool sampling_may_be_traced(const struct sampling *sampling, bool is_luajit)
{
    return !is_luajit || sampling->scope == SAMPLER_ONLY_COUNT;
}

/* The rest need the lock. */

/* Whether the sampler is to stop looking for Lua. */
static inline bool sampling_is_needless(const struct sampling *sampling)
{
    return sampling->is_needless && *sampling->is_needless && sampling->accounted_pids.count == 0;
}

/* Notes that a process is in the profile, or among those that it has missed. */
void sampling_account_for(struct sampling *sampling, pid_t pid);

/* Counts a process as missed. `kind` is that of its Lua, if known. `command` is clean. */
void sampling_note_missed(struct sampling *sampling, pid_t pid, enum vm_kind kind,
                          const char *command);

/* Sets NOTICE_UNSUPPORTED_LUA, and keeps the command if it is the first. */
void sampling_note_unreadable(struct sampling *sampling, const char *command, enum vm_kind kind);

#endif
