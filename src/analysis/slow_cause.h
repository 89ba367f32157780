/*
 * slow_cause.h - the one function to blame for a slow call.
 *
 * It is the row that grew most against a usual call. Every caller of that row has grown by as much,
 * so the search goes down the call's tree for as long as one callee explains most of the growth.
 * A call that is no slower than usual, or has no usual call, is explained by where its time went.
 */
#ifndef LUATOP_ANALYSIS_SLOW_CAUSE_H
#define LUATOP_ANALYSIS_SLOW_CAUSE_H

#include "analysis/usual_call.h"

struct slow_cause {
    uint32_t path;     /* in the call's tree */
    uint32_t function; /* of that path */
    bool is_preempted; /* the system is to blame, and `path` is only the best of the rest */
};

struct slow_cause slow_cause_of(const struct compared_call *compared,
                                const struct snapshot *snapshot);

/* The same for a call that is not yet compared. False when memory runs out. */
bool slow_cause_find(struct slow_cause *out, const struct usual_index *index,
                     const struct slow_call *call);

/* The function's name, or "(preempted)". */
const char *slow_cause_name(struct slow_cause cause, const struct snapshot *snapshot);

/*
 * The frame that says what a suspended coroutine waits for. All waits end in the same few
 * functions of a scheduler, so it is the program's last before the libraries.
 */
const struct suspended_frame *slow_cause_of_suspension(const struct snapshot *snapshot,
                                                       const struct suspension *suspension);

#endif
