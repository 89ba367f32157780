/*
 * sampler.h - samples the Lua stacks of processes and their descendants into a profile.
 *
 * It only reads: no process is ever signalled, traced or written to, so nothing needs undoing
 * however luatop ends. All functions here may be called from any thread.
 */
#ifndef LUATOP_SAMPLE_SAMPLER_H
#define LUATOP_SAMPLE_SAMPLER_H

#include <sys/types.h>

#include "profile/snapshot.h"

struct sampler;

struct sampler_settings {
    const pid_t *pids; /* each once; they are copied */
    size_t pid_count;
    bool is_attached; /* they were running before luatop */
    bool collecting;
    unsigned rate_hz;
    const char *command; /* clean, and outlives the snapshots */
};

/* Its threads block all signals. NULL, with errno, on failure. */
struct sampler *sampler_start(const struct sampler_settings *settings);

/* If it is attached, a descriptor that becomes readable when no process is left; else -1. */
int sampler_end_fd(const struct sampler *sampler);

/* Ends the threads. Snapshots can still be taken. */
void sampler_finish(struct sampler *sampler);

/* After sampler_finish. It invalidates the snapshots. */
void sampler_destroy(struct sampler *sampler);

/* NULL when memory runs out. */
struct snapshot *sampler_snapshot(struct sampler *sampler);

void sampler_reset(struct sampler *sampler);
void sampler_collect(struct sampler *sampler, bool collecting);

struct sampler_coverage {
    /* a Lua function; C functions run even if the script does not compile */
    bool has_seen_lua_code;
    bool has_seen_script; /* likewise, outside the start-up chunk and the LUA_INIT that it runs */
    bool has_seen_other_lua;
    bool has_whole_sample;
    uint64_t attempts;  /* to take a sample, since the last reset */
    int thread_failure; /* why some thread could not be sampled: an error number, or 0 */
};

struct sampler_coverage sampler_coverage(struct sampler *sampler);

#endif
