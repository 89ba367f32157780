/* callgrind.c - costs and call edges, for KCachegrind and callgrind_annotate. */
#include <inttypes.h>
#include <stdlib.h>

#include "export/call_graph.h"
#include "export/labels.h"
#include "export/writers.h"

struct writer {
    FILE *out;
    const struct snapshot *snapshot;
    struct call_graph graph;
    struct label *labels;
    uint32_t *sources;
    bool *function_named, *source_named; /* a name is written once, and its id from then on */
};

/* Ends a line with one figure per event. */
static void write_costs(const struct writer *writer, const uint64_t *costs)
{
    for (size_t i = 0; i < writer->graph.event_count; i++)
        fprintf(writer->out, " %" PRIu64, costs[i]);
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

/* After `calls=0`, callgrind_annotate would take the edge's cost for the caller's own. */
static void write_edge(const struct writer *writer, size_t index)
{
    const struct function *functions = writer->snapshot->functions;
    const struct edge *edge = &writer->graph.edges[index];
    write_function(writer, "cfi", "cfn", edge->callee);
    fprintf(writer->out, "calls=%" PRIu64 " %" PRIu32 "\n%" PRIu32, edge->calls ? edge->calls : 1,
            labels_first_line(&functions[edge->callee]),
            labels_first_line(&functions[edge->caller]));
    write_costs(writer, &writer->graph.edge_costs[index * writer->graph.event_count]);
}

static void write_notes(const struct writer *writer)
{
    FILE *out = writer->out;
    const struct snapshot *snapshot = writer->snapshot;
    for (unsigned notice = 1; notice < NOTICE_END; notice <<= 1)
        if (snapshot->notices & notice)
            fprintf(out, "desc: Note: %s\n", snapshot_notice_text(notice));
    bool has_uncounted_edge = false;
    for (size_t i = 0; i < writer->graph.edge_count; i++)
        has_uncounted_edge |= writer->graph.edges[i].calls == 0;
    if (snapshot->contents & CONTENT_SAMPLES)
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

static void write_header(const struct writer *writer)
{
    FILE *out = writer->out;
    const struct call_graph *graph = &writer->graph;
    fprintf(out, "# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\ncmd: %s\n",
            writer->snapshot->command);
    write_notes(writer);
    fputs("positions: line\n", out);
    for (size_t i = 0; i < graph->event_count; i++)
        fprintf(out, "event: %s : %s\n", graph->events[i].name, graph->events[i].title);
    fputs("events:", out);
    for (size_t i = 0; i < graph->event_count; i++)
        fprintf(out, " %s", graph->events[i].name);
    fputs("\nsummary:", out);
    write_costs(writer, graph->totals);
}

/* What a function's lines do not account for goes to its first line. */
static void write_own_costs(const struct writer *writer, uint32_t index)
{
    const struct call_graph *graph = &writer->graph;
    const struct line *lines = writer->snapshot->lines;
    const struct keyed *first = graph->lines + graph->first_lines[index];
    const struct keyed *end = graph->lines + graph->first_lines[index + 1];
    uint64_t costs[CALL_GRAPH_MOST_EVENTS] = { 0 };
    for (size_t i = 0; i < graph->event_count; i++) {
        costs[i] = graph->own_costs[index * graph->event_count + i];
        for (const struct keyed *line = first; line < end; line++)
            costs[i] -= event_of_line(&graph->events[i], &lines[line->index]);
    }
    fprintf(writer->out, "%" PRIu32, labels_first_line(&writer->snapshot->functions[index]));
    write_costs(writer, costs);

    for (const struct keyed *line = first; line < end; line++) {
        for (size_t i = 0; i < graph->event_count; i++)
            costs[i] = event_of_line(&graph->events[i], &lines[line->index]);
        fprintf(writer->out, "%" PRIu32, lines[line->index].line);
        write_costs(writer, costs);
    }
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
                       writer.source_named && call_graph_build(&writer.graph, snapshot);
    if (ready) {
        write_header(&writer);
        write_body(&writer);
    }
    call_graph_free(&writer.graph);
    labels_free(writer.labels);
    free(writer.sources);
    free(writer.function_named);
    free(writer.source_named);
    return ready;
}
