#include "export/call_graph.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"

static const struct event line_events[CALL_GRAPH_LINE_EVENTS] = {
    { "Regular", "Line hits", METRIC_COUNT, offsetof(struct line, hits) },
    { "Fallback", "Metamethod fallbacks", METRIC_COUNT, offsetof(struct line, fallbacks) },
    { "VmExit", "Calls into C", METRIC_COUNT, offsetof(struct line, c_calls) },
};

static void add_event(struct call_graph *graph, enum metric metric)
{
    const struct metric_info *info = &metrics[metric];
    graph->events[graph->event_count++] =
        (struct event){ info->callgrind_name, info->callgrind_title, metric, info->in_line };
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

struct builder {
    struct call_graph *graph;
    const struct snapshot *snapshot;
    struct branch *branches;
};

static void subtract(uint64_t *from, uint64_t amount)
{
    *from -= amount < *from ? amount : *from;
}

/* One edge from (other paths) to each function that can be called. They go behind the root's. */
static bool add_untraced_edges(struct call_graph *graph, const struct snapshot *snapshot)
{
    const size_t added = snapshot->function_count - FUNCTION_OTHER_FUNCTIONS,
                 traced = graph->edge_count;
    struct edge *edges = calloc(traced + added, sizeof *edges);
    if (!edges)
        return false;
    size_t of_root = 0;
    while (of_root < traced && graph->edges[of_root].caller == FUNCTION_ROOT)
        of_root++;
    memcpy(edges, graph->edges, of_root * sizeof *edges);
    memcpy(edges + of_root + added, graph->edges + of_root, (traced - of_root) * sizeof *edges);

    struct edge *untraced = edges + of_root;
    for (uint32_t i = FUNCTION_OTHER_FUNCTIONS; i < snapshot->function_count; i++)
        untraced[i - FUNCTION_OTHER_FUNCTIONS] =
            (struct edge){ FUNCTION_OTHER_PATHS, i, snapshot->functions[i].metrics[METRIC_CALLS],
                           snapshot->functions[i].metrics[METRIC_INCL] };
    for (const struct edge *edge = graph->edges; edge < graph->edges + traced; edge++) {
        if (edge->callee >= FUNCTION_OTHER_FUNCTIONS) {
            subtract(&untraced[edge->callee - FUNCTION_OTHER_FUNCTIONS].calls, edge->calls);
            subtract(&untraced[edge->callee - FUNCTION_OTHER_FUNCTIONS].incl_ns, edge->incl_ns);
        }
    }
    free(graph->edges);
    graph->edges = edges;
    graph->edge_count += added;
    return true;
}

/* Finds the edge that leads to each node. */
static bool find_node_edges(const struct builder *builder, uint32_t *node_edges)
{
    const struct call_graph *graph = builder->graph;
    const struct node *nodes = builder->snapshot->nodes;
    struct map edges = { 0 };
    bool found = map_init(&edges);
    for (uint32_t i = 0; found && i < graph->edge_count; i++)
        found = map_put(
            &edges, hash_word(graph->edges[i].callee, (uint64_t)graph->edges[i].caller << 32), i);
    for (size_t i = 1; found && i < builder->snapshot->node_count; i++)
        node_edges[i] = map_get(
            &edges, hash_word(nodes[i].function, (uint64_t)nodes[nodes[i].parent].function << 32));
    map_free(&edges);
    return found;
}

/* Lines are counted by function alone, so each of its paths gets a share by its time. */
static uint64_t *share_out(const struct builder *builder, size_t which)
{
    const struct snapshot *snapshot = builder->snapshot;
    struct progress {
        uint64_t ns, given;
    } *progress = calloc(snapshot->function_count, sizeof *progress);
    uint64_t *shares = progress ? calloc(snapshot->node_count, sizeof *shares) : NULL;
    for (size_t i = 0; shares && i < snapshot->node_count; i++) {
        const uint32_t function = snapshot->nodes[i].function;
        const uint64_t whole =
            builder->graph->own_costs[function * builder->graph->event_count + which];
        const uint64_t whole_ns = snapshot->functions[function].metrics[METRIC_EXCL];
        struct progress *so_far = &progress[function];
        so_far->ns += snapshot->node_metrics[METRIC_EXCL][i];
        const double due = so_far->ns < whole_ns
                               ? (double)whole * (double)so_far->ns / (double)whole_ns
                               : (double)whole;
        shares[i] = (due < (double)whole ? (uint64_t)due : whole) - so_far->given;
        so_far->given += shares[i];
    }
    if (shares)
        tree_accumulate(snapshot, shares);
    free(progress);
    return shares;
}

static bool charge_edges(const struct builder *builder, const uint32_t *node_edges, size_t which)
{
    struct call_graph *graph = builder->graph;
    const enum metric metric = graph->events[which].metric;
    uint64_t *costs =
        metric != METRIC_COUNT ? tree_weigh(builder->snapshot, metric) : share_out(builder, which);
    if (!costs)
        return false;
    for (size_t i = 1; i < builder->snapshot->node_count; i++)
        if (builder->branches[i].outermost)
            graph->edge_costs[node_edges[i] * graph->event_count + which] += costs[i];
    free(costs);
    return true;
}

static bool charge_other_events(const struct builder *builder)
{
    uint32_t *node_edges = calloc(builder->snapshot->node_count, sizeof *node_edges);
    bool charged = node_edges && find_node_edges(builder, node_edges);
    for (size_t i = 1; charged && i < builder->graph->event_count; i++)
        charged = charge_edges(builder, node_edges, i);
    free(node_edges);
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

static bool cost_edges(const struct builder *builder)
{
    struct call_graph *graph = builder->graph;
    if ((builder->snapshot->notices & NOTICE_TREE_FULL) &&
        !add_untraced_edges(graph, builder->snapshot))
        return false;
    graph->edge_costs = calloc(graph->edge_count * graph->event_count + 1, sizeof(uint64_t));
    if (!graph->edge_costs)
        return false;
    for (size_t i = 0; i < graph->edge_count; i++)
        graph->edge_costs[i * graph->event_count] = graph->edges[i].incl_ns;
    if (graph->event_count > 1 && !charge_other_events(builder))
        return false;
    drop_empty_edges(graph);
    return true;
}

static bool build_edges(struct call_graph *graph, const struct snapshot *snapshot)
{
    const struct builder builder = { graph, snapshot, tree_build(snapshot) };
    if (!builder.branches)
        return false;
    graph->edges = tree_edges(snapshot, builder.branches, &graph->edge_count);
    const bool built = graph->edges && cost_edges(&builder);
    free(builder.branches);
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
    *graph = (struct call_graph){ 0 };
}
