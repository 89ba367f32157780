/*
 * graph.h - reads the stream of vm/heap_walk.h into a graph of objects and references.
 *
 * The stream is untrusted. Whatever it holds, the graph's memory is in proportion to its length.
 */
#ifndef LUATOP_HOLDERS_GRAPH_H
#define LUATOP_HOLDERS_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct graph;

/* Is called once for each block, and returns its origin: any number that says who allocated it. */
typedef uint64_t graph_block_function(void *context, uint64_t address, uint64_t size);

enum graph_status {
    GRAPH_INCOMPLETE, /* more chunks are to come */
    GRAPH_COMPLETE,
    GRAPH_DAMAGED,
    GRAPH_NO_MEMORY, /* the blocks are still reported, and this comes in place of GRAPH_COMPLETE */
};

/* For one walk, with references or without. NULL when memory runs out. */
struct graph *graph_new(void);
void graph_free(struct graph *graph);

/* Takes the walk's next chunk. After any status but GRAPH_INCOMPLETE, a chunk is damage. */
enum graph_status graph_add(struct graph *graph, const uint32_t *words, size_t count,
                            graph_block_function *on_block, void *context);

/* Whether the walk sends references. Without them the graph stays empty, and gives no tree. */
bool graph_has_references(const struct graph *graph);

uint64_t graph_object_count(const struct graph *graph);

#endif
