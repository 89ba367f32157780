/*
 * call_lines.h - works out from which of its lines a function made each call of the call graph.
 *
 * A profile has the time of each line's calls and the time of each edge, but not the link between
 * them. Both are sums of the same charges, so the link follows where the sums leave no choice.
 */
#ifndef LUATOP_EXPORT_CALL_LINES_H
#define LUATOP_EXPORT_CALL_LINES_H

#include "export/call_graph.h"

/* An edge that has no one line. */
#define CALL_LINES_UNKNOWN UINT32_MAX
#define CALL_LINES_SEVERAL (UINT32_MAX - 1) /* all of its caller's lines that are left over */

struct call_lines {
    uint32_t *of_edges; /* indexes of the snapshot's lines, or one of the two above */
    bool *is_left_over; /* by line: it makes calls, and no edge has its time */
};

static inline uint64_t call_lines_time(const struct line *line)
{
    return line->incl_ns > line->excl_ns ? line->incl_ns - line->excl_ns : 0;
}

/* False when memory runs out; free the result either way. */
bool call_lines_find(struct call_lines *found, const struct call_graph *graph,
                     const struct snapshot *snapshot);

void call_lines_free(struct call_lines *found);

#endif
