/*
 * line_heat.h - the figure by which lines are ranked as hottest.
 *
 * A line's heat is the time for which no line deeper in the stack can be blamed: its own, and that
 * of the C functions that it calls. Without CONTENT_LINES a Lua function's own time is on none of
 * its lines, unless LuaJIT said which was running. It then goes to the lines that call it, as an
 * estimate.
 */
#ifndef LUATOP_ANALYSIS_LINE_HEAT_H
#define LUATOP_ANALYSIS_LINE_HEAT_H

#include "profile/snapshot.h"

/*
 * Nanoseconds for each of the snapshot's lines, in their order; break ties by `incl_ns`. This may
 * pass over all call paths, so keep the result. The caller frees it; NULL when memory runs out.
 */
uint64_t *line_heat_find(const struct snapshot *snapshot);

/* The same, but a figure of memory, or the time in a kind of LuaJIT's code, is itself the heat. */
uint64_t *line_heat_find_by(const struct snapshot *snapshot, enum metric metric);

#endif
