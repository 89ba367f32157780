/*
 * cpuprofile.c - the Profiler.Profile of the Chrome DevTools protocol.
 *
 * A node's hitCount is its own time in microseconds, so trees built from it are exact. The samples
 * are the snapshot's timeline.
 */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/pruned_tree.h"
#include "base/clock.h"
#include "export/sources.h"
#include "export/writers.h"

enum {
    START_US = 1000000,    /* to DevTools, a time of 0 is no time */
    MOST_CHILDREN = 50000, /* it passes a node's children as arguments, and overflows its stack */
    NODE_BYTES = 140,      /* without the name and the file */
};

static size_t frame_bytes(const struct function *function, const struct label *label)
{
    (void)label;
    return NODE_BYTES + strlen(function->name) + strlen(function->source->file);
}

static const struct pruned_tree_budget budget = { 64 << 20, frame_bytes,
                                                  PRUNED_TREE_WEIGHTY_FRAMES };

struct writer {
    FILE *out;
    struct pruned_tree pruned_tree;
    uint32_t *sources;
    uint64_t *hits;
    uint64_t *uses; /* hits and spans at or below each node; one with none is left out */
    char **frames;  /* each function's callFrame, from its first use on */
};

static char *quote(const char *text)
{
    json_t *string = json_string(text);
    char *quoted = string ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    json_decref(string);
    return quoted;
}

/*
 * Readers know a function by name, script, line and column, so namesakes get columns of their own.
 * They also give a meaning to names such as "(idle)", which a Lua function must not have.
 */
static char *encode_frame(const struct writer *writer, uint32_t index)
{
    const struct function *function = &writer->pruned_tree.tree.functions[index];
    const struct label *label = &writer->pruned_tree.labels[index];
    const bool is_lua = function->kind == FUNCTION_LUA;
    char *name = quote(*function->name == '(' ? label->text : function->name);
    char *url = quote(is_lua ? function->source->file : "");
    char *frame;
    if (!name || !url ||
        asprintf(&frame,
                 "{\"functionName\":%s,\"scriptId\":\"%" PRIu32 "\",\"url\":%s,"
                 "\"lineNumber\":%" PRId64 ",\"columnNumber\":%" PRId64 "}",
                 name, is_lua ? writer->sources[index] + 1 : 0, url,
                 (int64_t)labels_first_line(function) - 1, (int64_t)label->namesakes - !is_lua) < 0)
        frame = NULL;
    free(name);
    free(url);
    return frame;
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
static void write_lines(const struct writer *writer, uint32_t node)
{
    const struct pruned_tree *pruned_tree = &writer->pruned_tree;
    uint64_t ns = 0, given = 0;
    for (uint32_t i = pruned_tree->first_lines[node]; i < pruned_tree->first_lines[node + 1]; i++) {
        const struct path_line *line = &pruned_tree->tree.path_lines[i];
        ns += line->excl_ns;
        const uint64_t due =
            in_microseconds(ns) < writer->hits[node] ? in_microseconds(ns) : writer->hits[node];
        if (due > given)
            fprintf(writer->out, "%s{\"line\":%" PRIu32 ",\"ticks\":%" PRIu64 "}",
                    given ? "," : "\"positionTicks\":[", line->line, due - given);
        given = due;
    }
    if (given)
        fputs("],", writer->out);
}

/* The first of a node and its later siblings that is written. */
static uint32_t first_used(const struct writer *writer, uint32_t node)
{
    while (node != TREE_NONE && !writer->uses[node])
        node = writer->pruned_tree.branches[node].next_sibling;
    return node;
}

/* Children past the limit go under an (other paths) node, and so on. */
static bool write_node(const struct writer *writer, uint32_t node)
{
    const struct pruned_tree *pruned_tree = &writer->pruned_tree;
    uint32_t function = pruned_tree->tree.nodes[node].function;
    uint32_t child = first_used(writer, pruned_tree->branches[node].first_child);
    uint64_t hits = writer->hits[node];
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
            child = first_used(writer, pruned_tree->branches[child].next_sibling);
        }
        if (child == TREE_NONE)
            break;
        id = id_of(pruned_tree->tree.node_count + child);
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
        const uint64_t end_us =
            in_microseconds(span->end_ns < snapshot->total_ns ? span->end_ns : snapshot->total_ns);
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

static bool write_timeline(const struct writer *writer, const struct snapshot *snapshot)
{
    struct sample *samples = calloc(snapshot->span_count + 2, sizeof *samples);
    if (!samples)
        return false;
    const size_t count = list_samples(samples, snapshot, writer->pruned_tree.places);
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

static bool write_profile(const struct writer *writer, const struct snapshot *snapshot)
{
    /* Readers divide by the number of hits. */
    if (in_microseconds(snapshot->total_ns) == 0)
        writer->hits[TREE_ROOT] = 1;
    memcpy(writer->uses, writer->hits, writer->pruned_tree.tree.node_count * sizeof *writer->uses);
    for (size_t i = 0; i < snapshot->span_count; i++)
        writer->uses[writer->pruned_tree.places[snapshot->timeline[i].node]]++;
    tree_accumulate(&writer->pruned_tree.tree, writer->uses);

    fputs("{\"nodes\":[", writer->out);
    for (uint32_t node = 0; node < writer->pruned_tree.tree.node_count; node++)
        if (writer->uses[node] && !write_node(writer, node))
            return false;
    fputs("\n],\n", writer->out);
    return write_timeline(writer, snapshot);
}

bool cpuprofile_write(FILE *out, const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct writer writer = {
        .out = out,
        .sources = sources_number(snapshot),
        .frames = calloc(snapshot->function_count, sizeof *writer.frames),
    };
    if (pruned_tree_build(&writer.pruned_tree, snapshot, &columns[COLUMN_EXCL], &budget))
        writer.hits = pruned_tree_microseconds(&writer.pruned_tree, METRIC_EXCL);
    if (writer.hits)
        writer.uses = calloc(writer.pruned_tree.tree.node_count, sizeof *writer.uses);
    const bool written = writer.sources && writer.frames && writer.hits && writer.uses &&
                         write_profile(&writer, snapshot);

    for (size_t i = 0; writer.frames && i < snapshot->function_count; i++)
        free(writer.frames[i]);
    free(writer.frames);
    free(writer.hits);
    free(writer.uses);
    free(writer.sources);
    pruned_tree_free(&writer.pruned_tree);
    return written;
}
