/*
 * cpuprofile.c - the Profiler.Profile of the Chrome DevTools protocol.
 *
 * A node's hitCount is its own time in microseconds, so trees built from it are exact. The samples
 * are the snapshot's timeline.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "export/json.h"
#include "export/pruned_tree.h"
#include "export/writers.h"
#include "profile/cpu_clock.h"

enum {
    START_US = 1000000,    /* DevTools takes a time of 0 for a missing one */
    MOST_CHILDREN = 50000, /* more children of one node overflow the stack of DevTools */
    NODE_BYTES = 140,      /* without the name and the file */
};

static size_t frame_bytes(const struct function *function, const struct label *label)
{
    (void)label;
    return NODE_BYTES + strlen(function->name) + strlen(function->source->file);
}

static const struct pruned_tree_budget budget = { 64 << 20, frame_bytes,
                                                  PRUNED_TREE_COSTLY_FRAMES };

struct json_writer {
    FILE *out;
    struct pruned_tree tree;
    uint32_t *sources;
    char **frames; /* each function's callFrame, from its first use on */
};

/*
 * Readers know a function by name, script, line and column, so each of several with the same name
 * and line gets its own column. Names such as "(idle)" are special to them, so those get a label.
 */
static char *encode_frame(const struct json_writer *writer, uint32_t index)
{
    const struct function *function = &writer->tree.snapshot->functions[index];
    const struct label *label = &writer->tree.labels[index];
    const bool is_lua = function->kind == FUNCTION_LUA;
    char name[JSON_TEXT_SIZE], url[JSON_TEXT_SIZE], *frame;
    const int length =
        asprintf(&frame,
                 "{\"functionName\":\"%s\",\"scriptId\":\"%" PRIu32 "\",\"url\":\"%s\","
                 "\"lineNumber\":%" PRId64 ",\"columnNumber\":%" PRId64 "}",
                 json_escape(*function->name == '(' ? label->text : function->name, name),
                 is_lua ? writer->sources[index] + 1 : 0,
                 json_escape(is_lua ? function->source->file : "", url),
                 (int64_t)labels_first_line(function) - 1, (int64_t)label->namesakes - !is_lua);
    return length < 0 ? NULL : frame;
}

static size_t id_of(size_t node)
{
    return node + 1;
}

static uint64_t in_microseconds(uint64_t ns)
{
    return (ns + NS_PER_US / 2) / NS_PER_US;
}

/* Lines count from 1 here, and their ticks add up to no more than the node's hits. */
static void write_lines(const struct json_writer *writer, uint32_t node)
{
    const struct pruned_tree *tree = &writer->tree;
    uint64_t ns = 0, given = 0;
    for (uint32_t i = tree->first_lines[node]; i < tree->first_lines[node + 1]; i++) {
        const struct path_line *line = &tree->lines[i];
        ns += line->excl_ns;
        const uint64_t due = MIN(in_microseconds(ns), tree->nodes[node].own);
        if (due > given)
            fprintf(writer->out, "%s{\"line\":%" PRIu32 ",\"ticks\":%" PRIu64 "}",
                    given ? "," : "\"positionTicks\":[", line->line, due - given);
        given = due;
    }
    if (given)
        fputs("],", writer->out);
}

/* Children past the limit go under an added (other paths) node, which has the same limit. */
static bool write_node(const struct json_writer *writer, uint32_t node)
{
    const struct pruned_tree *tree = &writer->tree;
    uint32_t function = tree->nodes[node].function;
    uint32_t child = tree->nodes[node].first_child;
    uint64_t hits = tree->nodes[node].own;
    for (size_t id = id_of(node);; function = FUNCTION_OTHER_PATHS, hits = 0) {
        if (!writer->frames[function])
            writer->frames[function] = encode_frame(writer, function);
        if (!writer->frames[function])
            return false;
        fprintf(writer->out, "%s\n{\"id\":%zu,\"callFrame\":%s,\"hitCount\":%" PRIu64 ",",
                id == id_of(TREE_ROOT) ? "" : ",", id, writer->frames[function], hits);
        if (id == id_of(node))
            write_lines(writer, node);
        fputs("\"children\":[", writer->out);
        for (size_t count = 0; child != TREE_NONE && count < MOST_CHILDREN; count++) {
            fprintf(writer->out, "%s%zu", count ? "," : "", id_of(child));
            child = tree->nodes[child].next_sibling;
        }
        if (child == TREE_NONE)
            break;
        id = id_of(tree->count + child);
        fprintf(writer->out, ",%zu]}", id);
    }
    fputs("]}", writer->out);
    return true;
}

struct sample {
    uint64_t start_us;
    uint32_t node;
};

/* A sample lasts until the next, so a closing one on the root gives the last its length. */
static size_t list_samples(struct sample *samples, const struct snapshot *snapshot,
                           const uint32_t *places)
{
    size_t count = 0;
    uint64_t now_us = 0;
    for (size_t i = 0; i < snapshot->span_count; i++) {
        const struct span *span = &snapshot->timeline[i];
        const uint64_t end_us = in_microseconds(MIN(span->end_ns, snapshot->total_ns));
        if (end_us > now_us && (count == 0 || samples[count - 1].node != places[span->node]))
            samples[count++] = (struct sample){ now_us, places[span->node] };
        now_us = end_us;
    }
    const uint64_t total_us = in_microseconds(snapshot->total_ns);
    if (count == 0 || now_us < total_us)
        samples[count++] = (struct sample){ now_us, TREE_ROOT };
    samples[count++] = (struct sample){ total_us, TREE_ROOT };
    return count;
}

static bool write_timeline(const struct json_writer *writer, const struct snapshot *snapshot)
{
    struct sample *samples = calloc(snapshot->span_count + 2, sizeof *samples);
    if (!samples)
        return false;
    const size_t count = list_samples(samples, snapshot, writer->tree.places);
    fprintf(writer->out, "\"startTime\":%d,\"endTime\":%" PRIu64 ",\n\"samples\":[", START_US,
            START_US + samples[count - 1].start_us);
    for (size_t i = 0; i < count; i++)
        fprintf(writer->out, "%s%zu", i ? "," : "", id_of(samples[i].node));
    fputs("],\n\"timeDeltas\":[0", writer->out);
    for (size_t i = 1; i < count; i++)
        fprintf(writer->out, ",%" PRIu64, samples[i].start_us - samples[i - 1].start_us);
    fputs("]}\n", writer->out);
    free(samples);
    return true;
}

static bool write_profile(const struct json_writer *writer, const struct snapshot *snapshot)
{
    struct tree_node *nodes = writer->tree.nodes;
    /* Readers divide by the number of hits. */
    if (in_microseconds(snapshot->total_ns) == 0)
        nodes[TREE_ROOT].own = 1;
    /* A node without hits is left out, unless the timeline refers to it: count that as a call. */
    for (size_t i = 0; i < snapshot->span_count; i++)
        nodes[writer->tree.places[snapshot->timeline[i].node]].calls++;
    tree_link(nodes, writer->tree.count);

    fputs("{\"nodes\":[", writer->out);
    for (uint32_t node = 0; node < writer->tree.count; node++)
        if ((node == TREE_ROOT || nodes[node].present) && !write_node(writer, node))
            return false;
    fputs("\n],\n", writer->out);
    if (snapshot->contents & CONTENT_WAITING)
        fprintf(writer->out, "\"title\":\"%s\",", clock_titles[snapshot->clock]);
    return write_timeline(writer, snapshot);
}

bool cpuprofile_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct json_writer writer = {
        .out = out,
        .sources = snapshot_number_sources(snapshot),
        .frames = calloc(snapshot->function_count, sizeof *writer.frames),
    };
    const bool written = pruned_tree_build(&writer.tree, snapshot, METRIC_EXCL, &budget) &&
                         pruned_tree_round_to_microseconds(&writer.tree) && writer.sources &&
                         writer.frames && write_profile(&writer, snapshot);

    for (size_t i = 0; writer.frames && i < snapshot->function_count; i++)
        free(writer.frames[i]);
    free(writer.frames);
    free(writer.sources);
    pruned_tree_free(&writer.tree);
    return written;
}
