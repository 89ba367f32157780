/*
 * sampler.h - samples the Lua stacks of processes and their descendants into a profile.
 *
 * No process is signalled or written to, and only LuaJIT is stopped (os/thread_stop.h). So nothing
 * needs undoing however luatop ends. All functions here may be called from any thread.
 */
#ifndef LUATOP_SAMPLE_SAMPLER_H
#define LUATOP_SAMPLE_SAMPLER_H

#include <stdatomic.h>
#include <sys/types.h>

#include "profile/profile.h"
#include "sample/scope.h"
#include "vm/identify.h"

struct sampler;

struct sampler_settings {
    const pid_t *pids; /* each once; they are copied */
    size_t pid_count;
    bool is_attached; /* they were running before luatop */
    bool collecting;
    unsigned rate_hz;
    const char *command; /* clean, and outlives the snapshots */
    enum sampler_scope scope;
    /* If this is set before the sampler has found any Lua, it stops looking. It may be NULL. */
    const atomic_bool *is_needless;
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

/* Resets, unless its number of resets is this one already, and takes that number over. */
void sampler_follow_resets(struct sampler *sampler, uint32_t resets);

/* See profile_note_abort. It counts even while the sampler is paused. */
void sampler_note_abort(struct sampler *sampler, const struct abort_description *description);

void sampler_collect(struct sampler *sampler, bool collecting);

struct sampler_coverage {
    /* a Lua function; C functions run even if the script does not compile */
    bool has_seen_lua_code;
    bool has_seen_script;   /* likewise, outside the start-up chunk and the LUA_INIT that it runs */
    bool has_found_lua;     /* a state that it can read, even if no sample has been taken */
    bool has_met_forbidden; /* a process that luatop may not read */
    bool has_whole_sample;
    uint64_t attempts;  /* to take a sample, since the last reset */
    int thread_failure; /* why some thread could not be sampled: an error number, or 0 */
    /*
     * The commands of the first process whose Lua cannot be read, and of the first that
     * SAMPLER_ONLY_COUNT has counted; empty without one.
     */
    char unreadable[TRACK_COMMAND_SIZE], counted[TRACK_COMMAND_SIZE];
    enum vm_kind unreadable_kind;
};

struct sampler_coverage sampler_coverage(struct sampler *sampler);

/* Whether it has sampled Lua in a process, or counted that as missed. With 0, in any process. */
bool sampler_accounts_for(struct sampler *sampler, pid_t pid);

/* Whether it has a thread to sample now. It never waits. */
bool sampler_has_threads(const struct sampler *sampler);

#endif
