/* callgrind.c - costs and call edges, for KCachegrind and callgrind_annotate. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/portion.h"
#include "export/call_lines.h"
#include "export/labels.h"
#include "export/writers.h"
#include "profile/cpu_clock.h"

struct writer {
    FILE *out;
    const struct snapshot *snapshot;
    struct call_graph graph;
    struct call_lines call_lines;
    struct label *labels;
    uint32_t *sources;
    bool *function_named, *source_named; /* a name is written once, and its id from then on */
};

/* A million edges have several figures each, and fprintf would take most of the time. */
static void write_number(FILE *out, char before, uint64_t number)
{
    char text[24], *start = text + sizeof text;
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    *--start = before;
    fwrite(start, 1, (size_t)(text + sizeof text - start), out);
}

static const struct {
    const char *name, *title;
} clock_events[PROFILE_CLOCK_COUNT] = { { "Wall", "Wall time (ns)" }, { "Cpu", "CPU time (ns)" } };

static enum profile_clock other_clock(const struct writer *writer)
{
    return writer->snapshot->clock == PROFILE_CLOCK_WALL ? PROFILE_CLOCK_CPU : PROFILE_CLOCK_WALL;
}

/* Ends a line with one figure per event. The time on the other clock follows from the wait. */
static void write_costs(const struct writer *writer, const uint64_t *costs)
{
    const struct call_graph *graph = &writer->graph;
    for (size_t i = 0; i < graph->event_count; i++)
        write_number(writer->out, ' ', costs[i]);
    if (graph->wait_event)
        write_number(writer->out, ' ',
                     time_on_clock(writer->snapshot, other_clock(writer), costs[0],
                                   costs[graph->wait_event]));
    putc('\n', writer->out);
}

static void write_name(FILE *out, const char *key, uint32_t number, bool *named, const char *name)
{
    fprintf(out, "%s=(%" PRIu32 ")", key, number + 1);
    if (!named[number]) {
        named[number] = true;
        /* Readers drop leading spaces, and a name may consist of nothing else. */
        fputs(*name == ' ' ? " \\x20" : " ", out);
        /*
         * callgrind_annotate strips its working directory from some paths and not from others, and
         * then lists their functions twice. It does not recognise the directory behind "/.".
         */
        if (*name == '/')
            fputs("/.", out);
        fputs(name + (*name == ' '), out);
    }
    putc('\n', out);
}

static void write_function(const struct writer *writer, const char *file_key, const char *name_key,
                           uint32_t function)
{
    write_name(writer->out, file_key, writer->sources[function], writer->source_named,
               writer->snapshot->functions[function].source->file);
    write_name(writer->out, name_key, function, writer->function_named,
               writer->labels[function].text);
}

static bool is_wait(const struct call_graph *graph, size_t event)
{
    return graph->events[event].metric == METRIC_WAIT;
}

/* After `calls=0`, callgrind_annotate would take the edge's cost for the caller's own. */
static void write_call(const struct writer *writer, uint32_t callee, uint64_t calls, uint32_t line,
                       const uint64_t *costs)
{
    write_function(writer, "cfi", "cfn", callee);
    fprintf(writer->out, "calls=%" PRIu64 " %" PRIu32 "\n%" PRIu32, calls ? calls : 1,
            labels_first_line(&writer->snapshot->functions[callee]), line);
    write_costs(writer, costs);
}

/*
 * Shares an edge out among its caller's left-over lines: the wait by theirs, the calls evenly, and
 * all else by their times. False if it has fewer calls than there are lines.
 */
static bool write_split_edge(const struct writer *writer, const struct edge *edge,
                             const uint64_t *costs)
{
    const struct call_graph *graph = &writer->graph;
    const struct line *lines = writer->snapshot->lines;
    const struct keyed *first = graph->lines + graph->first_lines[edge->caller];
    const struct keyed *end = graph->lines + graph->first_lines[edge->caller + 1];
    struct portions calls = { .amount = edge->calls }, events[CALL_GRAPH_MOST_EVENTS];
    uint64_t whole_ns = 0, whole_wait_ns = 0;
    for (const struct keyed *line = first; line < end; line++) {
        if (writer->call_lines.is_left_over[line->index]) {
            calls.whole++;
            whole_ns += call_lines_time(&lines[line->index]);
            whole_wait_ns += lines[line->index].incl_wait_ns;
        }
    }
    if (edge->calls > 0 && edge->calls < calls.whole)
        return false;
    for (size_t i = 0; i < graph->event_count; i++)
        events[i] = (struct portions){ .amount = costs[i],
                                       .whole = is_wait(graph, i) ? whole_wait_ns : whole_ns };

    for (const struct keyed *item = first; item < end; item++) {
        const struct line *line = &lines[item->index];
        uint64_t part[CALL_GRAPH_MOST_EVENTS] = { 0 };
        if (!writer->call_lines.is_left_over[item->index])
            continue;
        for (size_t i = 0; i < graph->event_count; i++)
            part[i] = portions_next(&events[i],
                                    is_wait(graph, i) ? line->incl_wait_ns : call_lines_time(line));
        write_call(writer, edge->callee, portions_next(&calls, 1), line->line, part);
    }
    return true;
}

/* A call from a line that is not known is shown at its caller's first line. */
static void write_edge(const struct writer *writer, size_t index)
{
    const struct snapshot *snapshot = writer->snapshot;
    const struct edge *edge = &writer->graph.edges[index];
    const uint64_t *costs = &writer->graph.edge_costs[index * writer->graph.event_count];
    const uint32_t line = writer->call_lines.of_edges[index];
    if (line == CALL_LINES_SEVERAL && write_split_edge(writer, edge, costs))
        return;
    write_call(writer, edge->callee, edge->calls,
               line < snapshot->line_count ? snapshot->lines[line].line
                                           : labels_first_line(&snapshot->functions[edge->caller]),
               costs);
}

static void write_notes(const struct writer *writer)
{
    FILE *out = writer->out;
    const struct snapshot *snapshot = writer->snapshot;
    char buffer[SNAPSHOT_NOTICE_SIZE];
    const char *notice;
    for (unsigned place = 0; (notice = snapshot_next_notice(snapshot, &place, buffer));)
        fprintf(out, "desc: Note: %s\n", notice);
    bool has_uncounted_edge = false, has_gc_edge = false, has_split_edge = false;
    for (size_t i = 0; i < writer->graph.edge_count; i++) {
        const struct edge *edge = &writer->graph.edges[i];
        *(snapshot->functions[edge->callee].is_uncounted ? &has_gc_edge : &has_uncounted_edge) |=
            edge->calls == 0;
        has_split_edge |= edge->calls && writer->call_lines.of_edges[i] == CALL_LINES_SEVERAL;
    }
    if (has_gc_edge)
        fputs("desc: Note: calls of the garbage collector and in finalizers are not counted, and "
              "are given as 1\n",
              out);
    if (has_split_edge)
        fputs("desc: Note: the calls that several lines make to one function are shared out evenly "
              "among them\n",
              out);
    if (snapshot->contents & CONTENT_MIXED)
        fputs("desc: Note: only traced calls are counted, and a call with none of those is given "
              "as 1\n",
              out);
    else if (snapshot->contents & CONTENT_SAMPLES)
        fputs("desc: Note: sampling does not count calls, so each is given as 1\n", out);
    else if (has_uncounted_edge)
        fputs("desc: Note: a call that was only continued, as by a coroutine's next resumer, "
              "counts as 1 there\n",
              out);
    if (snapshot->contents & CONTENT_LINES)
        fputs("desc: Note: Regular, Fallback and VmExit are exact on lines, and are shared out to "
              "callers by time\n",
              out);
}

/* A file has one part, so it names a process or a thread only if that is the only one. */
static void write_ids(FILE *out, const struct snapshot *snapshot)
{
    if (snapshot->track_count == 0)
        return;
    struct track_summary all = snapshot->tracks[0];
    for (size_t i = 1; i < snapshot->track_count; i++)
        track_summary_add(&all, &snapshot->tracks[i]);
    const bool is_one_run = all.run == snapshot->tracks[0].run;
    if (is_one_run && all.pid)
        fprintf(out, "pid: %" PRId32 "\n", all.pid);
    if (is_one_run && all.pid && all.tid)
        fprintf(out, "thread: %" PRId32 "\n", all.tid);
}

static void write_header(const struct writer *writer)
{
    FILE *out = writer->out;
    const struct call_graph *graph = &writer->graph;
    fprintf(out, "# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\ncmd: %s\n",
            writer->snapshot->command);
    write_ids(out, writer->snapshot);
    write_notes(writer);
    fputs("positions: line\n", out);
    for (size_t i = 0; i < graph->event_count; i++)
        fprintf(out, "event: %s : %s\n", graph->events[i].name,
                i == 0 ? clock_events[writer->snapshot->clock].title : graph->events[i].title);
    if (graph->wait_event)
        fprintf(out, "event: %s : %s\n", clock_events[other_clock(writer)].name,
                clock_events[other_clock(writer)].title);
    fputs("events:", out);
    for (size_t i = 0; i < graph->event_count; i++)
        fprintf(out, " %s", graph->events[i].name);
    if (graph->wait_event)
        fprintf(out, " %s", clock_events[other_clock(writer)].name);
    fputs("\nsummary:", out);
    write_costs(writer, graph->totals);
}

/*
 * Lines share the function's wait by their times. What they do not account for goes to its first
 * line.
 */
static void write_own_costs(const struct writer *writer, uint32_t index)
{
    const struct call_graph *graph = &writer->graph;
    const struct line *lines = writer->snapshot->lines;
    const struct keyed *first = graph->lines + graph->first_lines[index];
    const struct keyed *end = graph->lines + graph->first_lines[index + 1];
    const uint64_t *figures = writer->snapshot->functions[index].metrics;
    struct portions waits = { .amount = figures[METRIC_WAIT], .whole = figures[METRIC_EXCL] };
    uint64_t rest[CALL_GRAPH_MOST_EVENTS] = { 0 }, costs[CALL_GRAPH_MOST_EVENTS] = { 0 };
    memcpy(rest, &graph->own_costs[index * graph->event_count], graph->event_count * sizeof *rest);
    for (const struct keyed *item = first; item < end; item++) {
        const struct line *line = &lines[item->index];
        for (size_t i = 0; i < graph->event_count; i++) {
            costs[i] = is_wait(graph, i) && line->excl_ns ? portions_next(&waits, line->excl_ns)
                                                          : event_of_line(&graph->events[i], line);
            rest[i] -= costs[i];
        }
        fprintf(writer->out, "%" PRIu32, line->line);
        write_costs(writer, costs);
    }
    fprintf(writer->out, "%" PRIu32, labels_first_line(&writer->snapshot->functions[index]));
    write_costs(writer, rest);
}

/* The root is written too: readers add up incoming edges, so every function needs a caller. */
static void write_body(const struct writer *writer)
{
    const struct call_graph *graph = &writer->graph;
    size_t edge = 0;
    for (uint32_t i = 0; i < writer->snapshot->function_count; i++) {
        const size_t first_edge = edge;
        while (edge < graph->edge_count && graph->edges[edge].caller == i)
            edge++;
        if (!function_has_row(&writer->snapshot->functions[i]) && edge == first_edge &&
            graph->first_lines[i] == graph->first_lines[i + 1])
            continue;
        putc('\n', writer->out);
        write_function(writer, "fl", "fn", i);
        write_own_costs(writer, i);
        for (size_t j = first_edge; j < edge; j++)
            write_edge(writer, j);
    }
    fputs("\ntotals:", writer->out);
    write_costs(writer, graph->totals);
}

bool callgrind_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct writer writer = {
        .out = out,
        .snapshot = snapshot,
        .labels = labels_build(snapshot),
        .sources = snapshot_number_sources(snapshot),
        .function_named = calloc(snapshot->function_count, sizeof *writer.function_named),
        .source_named = calloc(snapshot->function_count, sizeof *writer.source_named),
    };
    const bool ready = writer.labels && writer.sources && writer.function_named &&
                       writer.source_named && call_graph_build(&writer.graph, snapshot) &&
                       call_lines_find(&writer.call_lines, &writer.graph, snapshot);
    if (ready) {
        write_header(&writer);
        write_body(&writer);
    }
    call_lines_free(&writer.call_lines);
    call_graph_free(&writer.graph);
    labels_free(writer.labels);
    free(writer.sources);
    free(writer.function_named);
    free(writer.source_named);
    return ready;
}
