/*
 * state_tracks.h - the tracks of the Lua states in one process, and the ids of its functions.
 *
 * A state is known by the address of its main thread. So states that follow each other at one
 * address, faster than luatop looks, share a track. Everything here is under the sampling's lock.
 */
#ifndef LUATOP_SAMPLE_STATE_TRACKS_H
#define LUATOP_SAMPLE_STATE_TRACKS_H

#include "sample/function_ids.h"
#include "sample/sampling.h"

struct state_track {
    uintptr_t main_thread; /* 0 for the track of a host in which no Lua has been seen to run */
    struct track *track;
    struct vm_layout layout;
};

struct state_tracks {
    struct sampling *sampling;
    pid_t pid;
    struct function_ids ids;
    struct state_track *items;
    size_t count, capacity;
    uint32_t last_number;
    char command[TRACK_COMMAND_SIZE], release[TRACK_LUA_SIZE];
    bool has_release; /* it has been looked for */
};

/*
 * A fork may run code that was loaded up to `inherited_ns` before it began. NULL when memory runs
 * out.
 */
struct state_tracks *state_tracks_create(struct sampling *sampling, pid_t pid,
                                         uint64_t inherited_ns);

/* It leaves the tracks as they are. NULL is ignored. */
void state_tracks_destroy(struct state_tracks *states);

/*
 * The track of the state of a Lua thread that thread `tid` runs, or for NULL the host's. It is
 * added if it is new. The first state takes over the host's track. NULL when memory runs out.
 */
struct track *state_tracks_find(struct state_tracks *states, pid_t tid,
                                const struct lua_thread *thread);

/* Gives the tracks their Lua's release, as soon as a sample has shown where Lua's code is. */
void state_tracks_name_release(struct state_tracks *states, pid_t tid, enum vm_version version);

/* No batch may refer to the track any more. The last item takes its place. */
void state_tracks_finish(struct state_tracks *states, size_t index);

#endif
