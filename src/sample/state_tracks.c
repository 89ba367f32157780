#include "sample/state_tracks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "vm/identify.h"
#include "vm/state_facts.h"

struct state_tracks *state_tracks_create(struct sampling *sampling, pid_t pid,
                                         uint64_t inherited_ns)
{
    struct state_tracks *states = malloc(sizeof *states);
    if (!states)
        return NULL;
    *states = (struct state_tracks){ .sampling = sampling, .pid = pid };
    if (!function_ids_init(&states->ids, &sampling->profile, sampling->is_attached)) {
        state_tracks_destroy(states);
        return NULL;
    }
    function_ids_begin_process(&states->ids, pid);
    states->ids.started_ns -= inherited_ns;
    procfs_command(pid, states->command, sizeof states->command);
    return states;
}

void state_tracks_destroy(struct state_tracks *states)
{
    if (!states)
        return;
    function_ids_free(&states->ids);
    free(states->items);
    free(states);
}

static struct state_track *item_of(const struct state_tracks *states, uintptr_t main_thread)
{
    for (size_t i = 0; i < states->count; i++)
        if (states->items[i].main_thread == main_thread)
            return &states->items[i];
    return NULL;
}

static struct state_track *add_item(struct state_tracks *states, pid_t tid)
{
    struct track *track = array_reserve(states->items, states->capacity, states->count + 1)
                              ? profile_add_track(&states->sampling->profile)
                              : NULL;
    if (!track)
        return NULL;
    track->summary.pid = states->pid;
    track->summary.tid = tid;
    track->summary.mode = CONTENT_SAMPLES;
    /* A worker may have set its title by now. A process that has ended has none. */
    procfs_command(tid, track->summary.command, sizeof track->summary.command);
    if (!*track->summary.command)
        memcpy(track->summary.command, states->command, sizeof states->command);
    states->items[states->count] = (struct state_track){ .track = track };
    return &states->items[states->count++];
}

/* The release of the process's first Lua says nothing of another version in it. */
static void name_lua(const struct state_tracks *states, const struct state_track *item)
{
    const char *version = vm_version_name(item->layout.version);
    const bool is_release = strncmp(states->release, version, strlen(version)) == 0;
    snprintf(item->track->summary.lua, TRACK_LUA_SIZE, "%s",
             is_release ? states->release : version);
}

struct track *state_tracks_find(struct state_tracks *states, pid_t tid,
                                const struct lua_thread *thread)
{
    const uintptr_t main_thread = thread ? thread->main_thread : 0;
    struct state_track *item = item_of(states, main_thread);
    if (!item)
        item = item_of(states, 0);
    if (!item)
        item = add_item(states, tid);
    if (!item) {
        states->sampling->profile.notices |= NOTICE_NO_MEMORY;
        return NULL;
    }
    if (thread && item->main_thread != main_thread) {
        item->main_thread = main_thread;
        item->track->summary.state = ++states->last_number;
        item->layout = *thread->layout;
        name_lua(states, item);
    }
    return item->track;
}

/* The mapping with most of the standard functions; a host may have replaced some. */
static struct mapping find_lua_code(const struct state_tracks *states, pid_t tid)
{
    const struct map *functions = &states->ids.libraries.by_function;
    struct mapping *mappings, best = { 0 };
    size_t count, most = 0;
    procfs_mappings(tid, MAPPING_CODE, &mappings, &count);
    for (size_t i = 0; i < count; i++) {
        size_t held = 0;
        for (size_t slot = 0; slot <= functions->mask; slot++)
            held += range_holds(mappings[i].range, functions->entries[slot].key);
        best = held > most ? mappings[i] : best;
        most = held > most ? held : most;
    }
    free(mappings);
    return best;
}

void state_tracks_name_release(struct state_tracks *states, pid_t tid, enum vm_version version)
{
    struct sampling *sampling = states->sampling;
    if (states->has_release || states->ids.libraries.count == 0)
        return;
    states->has_release = true;
    const struct mapping code = find_lua_code(states, tid);
    if (!code.origin)
        return;
    if (code.origin != sampling->release_origin) {
        char release[TRACK_LUA_SIZE] = "";
        if (!vm_find_release(tid, code.range, version, release, sizeof release) &&
            remote_try(tid) != 0)
            return;
        memcpy(sampling->release, release, sizeof release);
        sampling->release_origin = code.origin;
    }
    memcpy(states->release, sampling->release, sizeof states->release);
    for (size_t i = 0; i < states->count; i++)
        if (states->items[i].main_thread)
            name_lua(states, &states->items[i]);
}

void state_tracks_finish(struct state_tracks *states, size_t index)
{
    profile_finish_track(&states->sampling->profile, states->items[index].track);
    states->items[index] = states->items[--states->count];
}
