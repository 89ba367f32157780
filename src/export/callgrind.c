/* callgrind.c - costs and call edges, for KCachegrind and callgrind_annotate. */
#include <inttypes.h>
#include <stdlib.h>

#include "export/labels.h"
#include "export/sources.h"
#include "export/writers.h"
#include "profile/tree.h"

/* One figure per event, in the order of the `events:` line. */
struct cost {
    uint64_t ns;
};

struct writer {
    FILE *out;
    const struct snapshot *snapshot;
    struct label *labels;
    uint32_t *sources;
    bool *function_named, *source_named; /* a name is written once, and its id from then on */
    struct edge *edges;
    size_t edge_count;
    struct edge *untraced; /* by callee: what the table has of it and a full tree has not */
};

static void write_cost(FILE *out, struct cost cost)
{
    fprintf(out, " %" PRIu64 "\n", cost.ns);
}

static void write_name(FILE *out, const char *key, uint32_t number, bool *named, const char *name)
{
    fprintf(out, "%s=(%" PRIu32 ")", key, number + 1);
    if (!named[number]) {
        named[number] = true;
        /* Readers drop leading spaces, which may be all there is. */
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
static void write_edge(const struct writer *writer, const struct edge *edge)
{
    const struct function *functions = writer->snapshot->functions;
    if (!edge->calls && !edge->incl_ns)
        return;
    write_function(writer, "cfi", "cfn", edge->callee);
    fprintf(writer->out, "calls=%" PRIu64 " %" PRIu32 "\n%" PRIu32, edge->calls ? edge->calls : 1,
            labels_first_line(&functions[edge->callee]),
            labels_first_line(&functions[edge->caller]));
    write_cost(writer->out, (struct cost){ edge->incl_ns });
}

static void write_header(const struct writer *writer)
{
    FILE *out = writer->out;
    const struct snapshot *snapshot = writer->snapshot;
    fprintf(out, "# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\ncmd: %s\n",
            snapshot->command);
    for (unsigned notice = 1; notice < NOTICE_END; notice <<= 1)
        if (snapshot->notices & notice)
            fprintf(out, "desc: Note: %s\n", snapshot_notice_text(notice));
    for (size_t i = 0; i < writer->edge_count; i++) {
        if (!writer->edges[i].calls && writer->edges[i].incl_ns) {
            fputs("desc: Note: a call that was only continued, as by a coroutine's next resumer, "
                  "counts as 1 there\n",
                  out);
            break;
        }
    }
    fputs("positions: line\nevent: ns : Wall time (ns)\nevents: ns\nsummary:", out);
    write_cost(out, (struct cost){ snapshot->total_ns });
}

/* The root is written too: readers add up incoming edges, so every function needs a caller. */
static void write_body(const struct writer *writer)
{
    const struct snapshot *snapshot = writer->snapshot;
    const struct edge *edge = writer->edges, *end = edge + writer->edge_count;
    for (uint32_t i = 0; i < snapshot->function_count; i++) {
        const struct function *function = &snapshot->functions[i];
        const bool calls_untraced =
            i == FUNCTION_OTHER_PATHS && (snapshot->notices & NOTICE_TREE_FULL);
        if (!function_has_row(function) && !calls_untraced && !(edge < end && edge->caller == i))
            continue;
        putc('\n', writer->out);
        write_function(writer, "fl", "fn", i);
        fprintf(writer->out, "%" PRIu32, labels_first_line(function));
        write_cost(writer->out, (struct cost){ function->excl_ns });
        for (; edge < end && edge->caller == i; edge++)
            write_edge(writer, edge);
        for (size_t j = FUNCTION_OTHER_FUNCTIONS; calls_untraced && j < snapshot->function_count;
             j++)
            write_edge(writer, &writer->untraced[j]);
    }
    fputs("\ntotals:", writer->out);
    write_cost(writer->out, (struct cost){ snapshot->total_ns });
}

static void subtract(uint64_t *from, uint64_t amount)
{
    *from -= amount < *from ? amount : *from;
}

static void find_untraced(const struct writer *writer)
{
    for (uint32_t i = 0; i < writer->snapshot->function_count; i++) {
        const struct function *function = &writer->snapshot->functions[i];
        writer->untraced[i] =
            (struct edge){ FUNCTION_OTHER_PATHS, i, function->calls, function->incl_ns };
    }
    for (size_t i = 0; i < writer->edge_count; i++) {
        const struct edge *edge = &writer->edges[i];
        subtract(&writer->untraced[edge->callee].calls, edge->calls);
        subtract(&writer->untraced[edge->callee].incl_ns, edge->incl_ns);
    }
}

bool callgrind_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct writer writer = {
        .out = out,
        .snapshot = snapshot,
        .labels = labels_build(snapshot),
        .sources = sources_number(snapshot),
        .function_named = calloc(snapshot->function_count, sizeof *writer.function_named),
        .source_named = calloc(snapshot->function_count, sizeof *writer.source_named),
        .untraced = calloc(snapshot->function_count, sizeof *writer.untraced),
    };
    struct branch *branches = tree_build(snapshot);
    writer.edges = branches ? tree_edges(snapshot, branches, &writer.edge_count) : NULL;
    free(branches);

    const bool ready = writer.labels && writer.sources && writer.function_named &&
                       writer.source_named && writer.untraced && writer.edges;
    if (ready) {
        find_untraced(&writer);
        write_header(&writer);
        write_body(&writer);
    }
    labels_free(writer.labels);
    free(writer.sources);
    free(writer.function_named);
    free(writer.source_named);
    free(writer.untraced);
    free(writer.edges);
    return ready;
}
