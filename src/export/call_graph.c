#include "export/call_graph.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/portion.h"
#include "profile/clamp.h"
#include "profile/inclusive.h"

static const struct event line_events[CALL_GRAPH_LINE_EVENTS] = {
    { "Regular", "Line hits", METRIC_COUNT, offsetof(struct line, hits) },
    { "Fallback", "Metamethod fallbacks", METRIC_COUNT, offsetof(struct line, fallbacks) },
    { "VmExit", "Calls into C", METRIC_COUNT, offsetof(struct line, c_calls) },
};

static void add_event(struct call_graph *graph, enum metric metric)
{
    const struct metric_info *info = &metrics[metric];
    if (metric == METRIC_WAIT)
        graph->wait_event = graph->event_count;
    graph->events[graph->event_count++] =
        (struct event){ info->callgrind_name, info->callgrind_title, metric,
                        metric_is_divided_among_lines(metric) ? info->in_line : 0 };
}

/* Time is first, and always there. */
static void choose_events(struct call_graph *graph, unsigned contents)
{
    add_event(graph, METRIC_EXCL);
    for (size_t i = 0; (contents & CONTENT_LINES) && i < CALL_GRAPH_LINE_EVENTS; i++)
        graph->events[graph->event_count++] = line_events[i];
    for (enum metric metric = METRIC_EXCL + 1; metric < METRIC_COUNT; metric++)
        if (metrics[metric].callgrind_name && metric_is_known(metric, contents))
            add_event(graph, metric);
}

static void sort_lines(struct call_graph *graph, const struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        graph->lines[i] = (struct keyed){ (uint64_t)line->function << 32 | line->line, i };
        graph->first_lines[line->function + 1]++;
    }
    sort_keyed(graph->lines, snapshot->line_count, graph->lines + snapshot->line_count);
    for (size_t i = 0; i < snapshot->function_count; i++)
        graph->first_lines[i + 1] += graph->first_lines[i];
}

static void add_up_own_costs(struct call_graph *graph, const struct snapshot *snapshot,
                             size_t which)
{
    const struct event *event = &graph->events[which];
    uint64_t *costs = graph->own_costs + which;
    for (size_t i = 0; event->metric == METRIC_COUNT && i < snapshot->line_count; i++)
        costs[snapshot->lines[i].function * graph->event_count] +=
            event_of_line(event, &snapshot->lines[i]);
    for (size_t i = 0; i < snapshot->function_count; i++) {
        if (event->metric != METRIC_COUNT)
            costs[i * graph->event_count] = snapshot->functions[i].metrics[event->metric];
        graph->totals[which] += costs[i * graph->event_count];
    }
}

/* Makes one edge for each caller and callee, and notes the edge that leads to each node. */
static void list_edges(struct call_graph *graph, const struct snapshot *snapshot,
                       struct keyed *order, uint32_t *node_edges)
{
    const struct node *nodes = snapshot->nodes;
    size_t count = 0;
    for (uint32_t i = 1; i < snapshot->node_count; i++)
        order[count++] =
            (struct keyed){ (uint64_t)nodes[nodes[i].parent].function << 32 | nodes[i].function,
                            i };
    /* Any function may have run in (other paths), where it has no node. */
    if (snapshot->notices & NOTICE_TREE_FULL)
        for (uint32_t i = FUNCTION_OTHER_FUNCTIONS; i < snapshot->function_count; i++)
            order[count++] = (struct keyed){ (uint64_t)FUNCTION_OTHER_PATHS << 32 | i, TREE_NONE };
    sort_keyed(order, count, order + count);

    for (size_t i = 0; i < count; i++) {
        const uint64_t key = order[i].key;
        if (i == 0 || key != order[i - 1].key)
            graph->edges[graph->edge_count++] =
                (struct edge){ (uint32_t)(key >> 32), (uint32_t)key, 0 };
        node_edges[order[i].index] = (uint32_t)graph->edge_count - 1;
    }
    for (size_t i = 1; i < snapshot->node_count; i++)
        graph->edges[node_edges[i]].calls += snapshot->node_metrics[METRIC_CALLS][i];
}

/* The edge from (other paths) gets the calls and the time that a function's other edges lack. */
static bool charge_other_paths(struct call_graph *graph, const struct snapshot *snapshot)
{
    struct function *rest = array_copy(snapshot->functions, snapshot->function_count, sizeof *rest);
    if (!rest)
        return false;
    for (size_t i = 0; i < graph->edge_count; i++) {
        uint64_t *left = rest[graph->edges[i].callee].metrics;
        clamp_subtract(&left[METRIC_CALLS], graph->edges[i].calls);
        clamp_subtract(&left[METRIC_INCL], graph->edge_costs[i * graph->event_count]);
        if (graph->wait_event)
            clamp_subtract(&left[METRIC_INCL_WAIT],
                           graph->edge_costs[i * graph->event_count + graph->wait_event]);
    }
    for (size_t i = 0; i < graph->edge_count; i++) {
        struct edge *edge = &graph->edges[i];
        if (edge->caller == FUNCTION_OTHER_PATHS) {
            edge->calls += rest[edge->callee].metrics[METRIC_CALLS];
            graph->edge_costs[i * graph->event_count] += rest[edge->callee].metrics[METRIC_INCL];
            if (graph->wait_event)
                graph->edge_costs[i * graph->event_count + graph->wait_event] +=
                    rest[edge->callee].metrics[METRIC_INCL_WAIT];
        }
    }
    free(rest);
    return true;
}

/* Lines are counted by function, not by path, so each path gets a share by its time. */
static bool share_out(const struct call_graph *graph, const struct snapshot *snapshot, size_t event,
                      uint64_t *shares)
{
    struct portions *portions = calloc(snapshot->function_count, sizeof *portions);
    if (!portions)
        return false;
    for (size_t i = 0; i < snapshot->function_count; i++)
        portions[i] = (struct portions){ .amount = graph->own_costs[i * graph->event_count + event],
                                         .whole = snapshot->functions[i].metrics[METRIC_EXCL] };
    for (size_t i = 0; i < snapshot->node_count; i++)
        shares[i] = portions_next(&portions[snapshot->nodes[i].function],
                                  snapshot->node_metrics[METRIC_EXCL][i]);
    free(portions);
    return true;
}

static bool charge_edges(struct call_graph *graph, const struct snapshot *snapshot,
                         const uint32_t *node_edges)
{
    struct inclusive costs;
    bool charged = inclusive_build(&costs, snapshot, graph->events[0].metric);
    for (size_t event = 0; charged && event < graph->event_count; event++) {
        const enum metric metric = graph->events[event].metric;
        if (event > 0) { /* the totals of one event make way for the next one's */
            if (metric == METRIC_COUNT)
                charged = share_out(graph, snapshot, event, costs.totals);
            else
                memcpy(costs.totals, snapshot->node_metrics[metric],
                       snapshot->node_count * sizeof *costs.totals);
            inclusive_accumulate(snapshot, costs.totals);
        }
        for (size_t i = 1; i < snapshot->node_count; i++)
            graph->edge_costs[node_edges[i] * graph->event_count + event] +=
                inclusive_cost(&costs, i);
    }
    inclusive_free(&costs);
    return charged;
}

static void drop_empty_edges(struct call_graph *graph)
{
    static const uint64_t nothing[CALL_GRAPH_MOST_EVENTS];
    const size_t size = graph->event_count * sizeof *graph->edge_costs;
    size_t kept = 0;
    for (size_t i = 0; i < graph->edge_count; i++) {
        const uint64_t *costs = &graph->edge_costs[i * graph->event_count];
        if (graph->edges[i].calls || memcmp(costs, nothing, size) != 0) {
            memmove(&graph->edge_costs[kept * graph->event_count], costs, size);
            graph->edges[kept++] = graph->edges[i];
        }
    }
    graph->edge_count = kept;
}

static bool build_edges(struct call_graph *graph, const struct snapshot *snapshot)
{
    const size_t most = snapshot->node_count + snapshot->function_count;
    struct keyed *order = sort_allocate(most);
    uint32_t *node_edges = calloc(snapshot->node_count, sizeof *node_edges);
    graph->edges = calloc(most, sizeof *graph->edges);
    const bool allocated = order && node_edges && graph->edges;
    if (allocated) {
        list_edges(graph, snapshot, order, node_edges);
        graph->edge_costs = calloc(graph->edge_count * graph->event_count + 1, sizeof(uint64_t));
    }
    free(order);
    const bool built =
        allocated && graph->edge_costs && charge_edges(graph, snapshot, node_edges) &&
        (!(snapshot->notices & NOTICE_TREE_FULL) || charge_other_paths(graph, snapshot));
    free(node_edges);
    if (built)
        drop_empty_edges(graph);
    return built;
}

bool call_graph_build(struct call_graph *graph, const struct snapshot *snapshot)
{
    *graph = (struct call_graph){ 0 };
    choose_events(graph, snapshot->contents);
    graph->own_costs = calloc(snapshot->function_count, graph->event_count * sizeof(uint64_t));
    graph->lines = sort_allocate(snapshot->line_count);
    graph->first_lines = calloc(snapshot->function_count + 1, sizeof *graph->first_lines);
    if (!graph->own_costs || !graph->lines || !graph->first_lines)
        return false;
    sort_lines(graph, snapshot);
    for (size_t i = 0; i < graph->event_count; i++)
        add_up_own_costs(graph, snapshot, i);
    return build_edges(graph, snapshot);
}

void call_graph_free(struct call_graph *graph)
{
    free(graph->own_costs);
    free(graph->edges);
    free(graph->edge_costs);
    free(graph->lines);
    free(graph->first_lines);
}
