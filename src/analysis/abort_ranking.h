/* abort_ranking.h - a snapshot's aborted traces, with those first that are likely to matter. */
#ifndef LUATOP_ANALYSIS_ABORT_RANKING_H
#define LUATOP_ANALYSIS_ABORT_RANKING_H

#include "profile/snapshot.h"

struct ranked_abort {
    const struct trace_abort *abort;
    const struct function *function; /* that the line is in; NULL if the profile lacks it */
    uint64_t interpreted_ns;         /* of that function */
};

/*
 * One row for each of the snapshot's aborts, by interpreted time and then by count. A count alone
 * says little, since LuaJIT stops trying. The caller frees the rows; NULL when memory runs out.
 */
struct ranked_abort *abort_ranking_build(const struct snapshot *snapshot);

#endif
