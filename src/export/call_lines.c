#include "export/call_lines.h"

#include <stdlib.h>

#include "base/map.h"

/* A line's own time on the CPU clock is an estimate, so sums may be off by this fraction. */
enum {
    TOLERANCE = 100
};

/* The edges or the lines of one caller that are still unlinked. */
struct remainder {
    size_t count;
    uint32_t last;
    uint64_t ns;
};

/* 0 for the gc, which no line calls, unless lines have their own times and so include its time. */
static uint64_t edge_time(const struct call_graph *graph, const struct snapshot *snapshot,
                          size_t edge)
{
    const bool is_on_lines = graph->edges[edge].callee != snapshot->gc_function ||
                             contents_have_line_times(snapshot->contents);
    return is_on_lines ? graph->edge_costs[edge * graph->event_count] : 0;
}

/* Links each edge to the line whose calls took the very same time, if exactly one did. */
static bool link_equal_times(struct call_lines *found, const struct call_graph *graph,
                             const struct snapshot *snapshot)
{
    struct map lines; /* by function and time: the index plus one, or CALL_LINES_SEVERAL */
    bool fits = map_init(&lines);
    for (uint32_t i = 0; fits && i < snapshot->line_count; i++) {
        const struct line *line = &snapshot->lines[i];
        const uint64_t key = hash_word(hash_word(0, line->function), call_lines_time(line));
        found->is_left_over[i] = call_lines_time(line) > 0;
        if (found->is_left_over[i])
            fits = map_put(&lines, key, map_get(&lines, key) ? CALL_LINES_SEVERAL : i + 1);
    }
    for (size_t i = 0; fits && i < graph->edge_count; i++) {
        const uint32_t number = map_get(
            &lines, hash_word(hash_word(0, graph->edges[i].caller), edge_time(graph, snapshot, i)));
        found->of_edges[i] = CALL_LINES_UNKNOWN;
        if (number && number != CALL_LINES_SEVERAL && found->is_left_over[number - 1]) {
            found->of_edges[i] = number - 1;
            found->is_left_over[number - 1] = false;
        }
    }
    map_free(&lines);
    return fits;
}

/* One line that is left makes all the calls that are left; so do several, if those are one edge. */
static void link_remainders(struct call_lines *found, const struct call_graph *graph,
                            const struct snapshot *snapshot, size_t first, size_t end)
{
    const uint32_t caller = graph->edges[first].caller;
    struct remainder edges = { 0 }, lines = { 0 };
    for (size_t i = first; i < end; i++)
        if (found->of_edges[i] == CALL_LINES_UNKNOWN && edge_time(graph, snapshot, i))
            edges = (struct remainder){ edges.count + 1, (uint32_t)i,
                                        edges.ns + edge_time(graph, snapshot, i) };
    for (uint32_t i = graph->first_lines[caller]; i < graph->first_lines[caller + 1]; i++) {
        const uint32_t line = graph->lines[i].index;
        if (found->is_left_over[line])
            lines = (struct remainder){ lines.count + 1, line,
                                        lines.ns + call_lines_time(&snapshot->lines[line]) };
    }
    if (edges.count == 0 || lines.ns < edges.ns - edges.ns / TOLERANCE ||
        lines.ns > edges.ns + edges.ns / TOLERANCE)
        return;
    if (lines.count > 1 && edges.count == 1)
        found->of_edges[edges.last] = CALL_LINES_SEVERAL;
    for (size_t i = first; lines.count == 1 && i < end; i++)
        if (found->of_edges[i] == CALL_LINES_UNKNOWN && edge_time(graph, snapshot, i))
            found->of_edges[i] = lines.last;
}

bool call_lines_find(struct call_lines *found, const struct call_graph *graph,
                     const struct snapshot *snapshot)
{
    found->of_edges = calloc(graph->edge_count + 1, sizeof *found->of_edges);
    found->is_left_over = calloc(snapshot->line_count + 1, sizeof *found->is_left_over);
    if (!found->of_edges || !found->is_left_over || !link_equal_times(found, graph, snapshot))
        return false;
    for (size_t first = 0, end = 0; first < graph->edge_count; first = end) {
        while (end < graph->edge_count && graph->edges[end].caller == graph->edges[first].caller)
            end++;
        link_remainders(found, graph, snapshot, first, end);
    }
    return true;
}

void call_lines_free(struct call_lines *found)
{
    free(found->of_edges);
    free(found->is_left_over);
}
