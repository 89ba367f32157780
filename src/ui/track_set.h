/*
 * track_set.h - a process, a thread or a state, as a rule that picks tracks.
 *
 * The rule outlives any one snapshot, so a process or a thread takes in its later states too.
 */
#ifndef LUATOP_UI_TRACK_SET_H
#define LUATOP_UI_TRACK_SET_H

#include "profile/snapshot.h"

enum track_set_kind {
    TRACK_SET_ALL,
    TRACK_SET_FINISHED,
    TRACK_SET_PROCESS,
    TRACK_SET_THREAD,
    TRACK_SET_STATE, /* one track, which may stand for many finished states */
};

/* All zeros is the set of all tracks. */
struct track_set {
    enum track_set_kind kind;
    struct track_summary member; /* a track that it has had, whose pid, tid or id defines it */
};

/* Whether a process, a thread or a state has both tracks. Added-up runs may share pids. */
bool track_set_joins(enum track_set_kind kind, const struct track_summary *one,
                     const struct track_summary *other);

bool track_set_has(const struct track_set *set, const struct track_summary *track);

/* The part of a snapshot that is in the set. NULL when memory runs out. */
struct snapshot *track_set_narrow(const struct track_set *set, const struct snapshot *snapshot);

/* A state that has been folded into another track since becomes that track. */
void track_set_follow(struct track_set *set, const struct snapshot *snapshot);

/* Whether some of its states may have been folded together with those of others. */
bool track_set_has_lost_states(const struct track_set *set, const struct snapshot *snapshot);

/* Running functions, outermost first. */
struct call_stack {
    const uint32_t *functions;
    size_t depth;
};

/* Empty for NULL. */
struct call_stack track_stack(const struct snapshot *snapshot, const struct track_summary *track);

struct track_name {
    char text[96];
};

/* "process 12", "thread 14 of process 12", "state 2 of process 12" or "30 finished states", and its
 * run if any. */
struct track_name track_set_name(const struct track_set *set);

/* "1 state" or "1,200 states". */
struct track_name track_count_name(uint64_t count, const char *one, const char *several);

#endif
