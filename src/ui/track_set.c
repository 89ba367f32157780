#include "ui/track_set.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "profile/narrow.h"
#include "profile/snapshot_tracks.h"

bool track_set_joins(enum track_set_kind kind, const struct track_summary *one,
                     const struct track_summary *other)
{
    if (kind == TRACK_SET_STATE)
        return one->id == other->id;
    return one->pid == other->pid && one->run == other->run &&
           (kind == TRACK_SET_PROCESS || one->tid == other->tid);
}

bool track_set_has(const struct track_set *set, const struct track_summary *track)
{
    if (set->kind == TRACK_SET_FINISHED)
        return track->activity == TRACK_FINISHED;
    return set->kind == TRACK_SET_ALL || track_set_joins(set->kind, track, &set->member);
}

struct snapshot *track_set_narrow(const struct track_set *set, const struct snapshot *snapshot)
{
    bool *is_chosen = calloc(snapshot->track_count + 1, sizeof *is_chosen);
    for (size_t i = 0; is_chosen && i < snapshot->track_count; i++)
        is_chosen[i] = track_set_has(set, &snapshot->tracks[i]);
    struct snapshot *narrowed = is_chosen ? snapshot_narrow(snapshot, is_chosen) : NULL;
    free(is_chosen);
    return narrowed;
}

void track_set_follow(struct track_set *set, const struct snapshot *snapshot)
{
    if (set->kind != TRACK_SET_STATE)
        return;
    const size_t place = snapshot_find_track(snapshot, &set->member);
    if (place < snapshot->track_count)
        set->member = snapshot->tracks[place];
}

/* A folded track has 0 or an empty text where its states differ. */
static bool may_include(const struct track_summary *folded, const struct track_summary *member)
{
    return folded->count > 1 && folded->run == member->run &&
           (!folded->pid || folded->pid == member->pid) &&
           (!*folded->command || strcmp(folded->command, member->command) == 0);
}

bool track_set_has_lost_states(const struct track_set *set, const struct snapshot *snapshot)
{
    if (set->kind != TRACK_SET_PROCESS && set->kind != TRACK_SET_THREAD)
        return false;
    for (size_t i = 0; i < snapshot->track_count; i++) {
        const struct track_summary *track = &snapshot->tracks[i];
        if (may_include(track, &set->member) && !track_set_has(set, track) &&
            (!track->pid || !track->tid))
            return true;
    }
    return false;
}

struct call_stack track_stack(const struct snapshot *snapshot, const struct track_summary *track)
{
    if (!track || !track->stack_depth)
        return (struct call_stack){ 0 };
    return (struct call_stack){ &snapshot->track_stacks[track->stack_start], track->stack_depth };
}

struct track_name track_count_name(uint64_t count, const char *one, const char *several)
{
    struct track_name name;
    snprintf(name.text, sizeof name.text, "%s %s", units_format(UNIT_COUNT, count).text,
             count == 1 ? one : several);
    return name;
}

struct track_name track_set_name(const struct track_set *set)
{
    const struct track_summary *track = &set->member;
    struct track_name name = { "finished states" };
    if (set->kind == TRACK_SET_STATE && track->count > 1)
        name = track_count_name(track->count, "finished state", "finished states");
    else if (set->kind == TRACK_SET_PROCESS)
        snprintf(name.text, sizeof name.text, "process %" PRId32, track->pid);
    else if (set->kind == TRACK_SET_THREAD)
        snprintf(name.text, sizeof name.text, "thread %" PRId32 " of process %" PRId32, track->tid,
                 track->pid);
    else if (set->kind == TRACK_SET_STATE)
        snprintf(name.text, sizeof name.text, "state %" PRIu32 " of process %" PRId32, track->state,
                 track->pid);
    const size_t length = strlen(name.text);
    if (track->run && set->kind != TRACK_SET_FINISHED)
        snprintf(name.text + length, sizeof name.text - length, " in run %" PRIu32, track->run);
    return name;
}
