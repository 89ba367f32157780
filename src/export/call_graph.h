/* call_graph.h - a snapshot as callgrind sees it: functions and calls, with a cost per event. */
#ifndef LUATOP_EXPORT_CALL_GRAPH_H
#define LUATOP_EXPORT_CALL_GRAPH_H

#include "base/sort.h"
#include "profile/snapshot.h"

/* A figure that functions and call paths have, or lines, or both. */
struct event {
    const char *name, *title;
    enum metric metric; /* METRIC_COUNT if only lines have it */
    size_t in_line;     /* its offset in struct line; 0 if lines do not have it */
};

enum {
    CALL_GRAPH_LINE_EVENTS = 3,
    CALL_GRAPH_MOST_EVENTS = METRIC_COUNT + CALL_GRAPH_LINE_EVENTS
};

static inline uint64_t event_of_line(const struct event *event, const struct line *line)
{
    return event->in_line ? *(const uint64_t *)((const char *)line + event->in_line) : 0;
}

/*
 * All calls from one function to another. Its costs count only calls into the callee's outermost
 * frame, so the edges into a function add up to its inclusive cost, recursion or not.
 */
struct edge {
    uint32_t caller, callee;
    uint64_t calls;
};

/* Costs come in runs of `event_count`, one run per function or edge. */
struct call_graph {
    struct event events[CALL_GRAPH_MOST_EVENTS];
    size_t event_count;
    size_t wait_event; /* the index of METRIC_WAIT, or 0; that of the time is 0 */
    uint64_t totals[CALL_GRAPH_MOST_EVENTS];
    uint64_t *own_costs;

    /* Sorted by caller. Calls that a full tree has no paths for come from (other paths). */
    struct edge *edges;
    uint64_t *edge_costs;
    size_t edge_count;

    struct keyed *lines;   /* indexes of the snapshot's lines, by function and then line */
    uint32_t *first_lines; /* function n has those from [n] to [n + 1] */
};

/* False when memory runs out; free the graph either way. */
bool call_graph_build(struct call_graph *graph, const struct snapshot *snapshot);

void call_graph_free(struct call_graph *graph);

#endif
